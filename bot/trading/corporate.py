"""Corporate actions: step aside from those that we see coming, and book those that happened.

A paper account pays no dividends and may ignore a split. The book counts both regardless.
A record is only a claim: it may close a trade, but is booked only if prices or the position agree.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta

from bot.core.broker import ActionsIncomplete, CorporateAction, RawBar
from bot.core.decision import Choice, Decision
from bot.core.errors import Unavailable
from bot.core.money import money
from bot.core.session import exchange_date, next_weekday
from bot.core.trade import Fill, Lot, Trade
from bot.trading.desk import Desk
from bot.trading.fills import write_off
from bot.trading.price_gaps import BARS_BEFORE, MISDATED_BY, borne_out, gap_at

DAY = timedelta(days=1)
LOOK_BACK = timedelta(days=30)  # records can be late
LEAVE_BEFORE = timedelta(days=5)  # enough for a long weekend
STAY_OUT_BEFORE = timedelta(days=14)
STAY_OUT_AFTER = timedelta(days=3)
LARGEST_PREMIUM = 2.0  # a merger's payout over the last price, or the other way round

Holders = Sequence[tuple[Trade, Lot]]


def avoid_actions(desk: Desk, day: date, decisions: Sequence[Decision]) -> list[Decision]:
    """Close trades before a split, spin-off or merger, and open none into one."""
    symbols = {symbol for d in decisions if d.choice is not Choice.WAIT for symbol in d[:2]}
    actions = desk.market.actions(symbols, day - STAY_OUT_AFTER, day + STAY_OUT_BEFORE)
    upsets = [action for action in actions if action.kind not in ("dividend", "rename")]
    if not upsets:
        return list(decisions)
    near = {action.symbol for action in upsets}
    imminent = {action.symbol for action in upsets if day < action.day <= day + LEAVE_BEFORE}

    def avoid(decision: Decision) -> Decision:
        if decision.choice is Choice.ENTER and near.intersection(decision[:2]):
            return decision.overruled(Choice.SKIP, "corporate_action")
        if decision.choice in (Choice.HOLD, Choice.EXIT) and imminent.intersection(decision[:2]):
            return decision.overruled(Choice.EXIT, "corporate_action")
        return decision

    return list(map(avoid, decisions))


def follow_actions(desk: Desk, day: date) -> None:
    """Book, once each, the actions up to `day` on symbols that we held when they took effect.

    If a call fails, all that can be learned without it is booked before `Unavailable` is raised.
    """
    if not (symbols := desk.store.book.symbols_since(day - LOOK_BACK)):
        return
    renames = _renames_into(desk, symbols)
    failure: Unavailable | None = None
    try:
        actions = desk.market.actions(
            symbols.union(r.symbol for r in renames), day - LOOK_BACK, day
        )
    except ActionsIncomplete as error:
        actions, failure = error.known, error
    is_complete = failure is None
    for rename in renames:
        try:
            actions = [*actions, *_under_new_name(desk, rename, actions)]
        except Unavailable as error:
            failure = failure or error
    for action in sorted(actions, key=lambda action: (action.day, action.kind != "split")):
        try:
            _follow(desk, action, is_complete)
        except Unavailable as error:
            failure = failure or error
    if failure:
        raise failure


def _renames_into(desk: Desk, symbols: set[str]) -> list[CorporateAction]:
    """The booked renames that led to these symbols, oldest first."""
    rows = desk.store.db.rows("SELECT * FROM corporate_actions WHERE kind = 'rename' ORDER BY day")
    found: list[CorporateAction] = []
    for rename in (CorporateAction(*row) for row in reversed(rows)):
        if rename.new_symbol in symbols or any(rename.new_symbol == r.symbol for r in found):
            found.insert(0, rename)
    return found


def _under_new_name(
    desk: Desk, rename: CorporateAction, actions: Sequence[CorporateAction]
) -> list[CorporateAction]:
    """The actions that are listed only under a stock's old symbol."""
    old, new, listed = rename.symbol, rename.new_symbol or "", {action[:3] for action in actions}
    return [
        action._replace(symbol=new)
        for action in actions
        if action.symbol == old
        and action.kind not in ("rename", "merger")
        and (new, action.kind, action.day) not in listed
        # An old symbol that trades again is another company's.
        and (action.day < rename.day or not desk.market.raw_bars(old, rename.day + DAY))
    ]


def _follow(desk: Desk, claim: CorporateAction, is_complete: bool) -> None:
    book = desk.store.book
    booked = next((a for a in book.booked_actions(claim.symbol) if is_same_action(claim, a)), None)
    # A second dividend of the day, or the exact amount, can come after the first was booked.
    if booked and not (claim.kind == "dividend" and is_complete and claim.cash != booked.cash):
        return
    holders = _holders(desk, claim, MISDATED_BY if claim.kind == "split" else timedelta(0))
    if not holders or any(o.symbol == claim.symbol for o in desk.store.orders.live().values()):
        return
    if claim.kind in ("split", "spin_off"):
        book.save(*(_ended(trade) for trade, _ in holders if trade.is_held))
    if not (action := _CHECKS[claim.kind](desk, claim)):
        return
    holders = _holders(desk, action)
    due = action._replace(cash=(action.cash or 0) - (booked.cash or 0)) if booked else action
    with desk.store.transaction():
        _BOOKINGS[action.kind](desk, due, holders)
        book.add_action(action)
        if holders and action.kind != "dividend":
            names = ", ".join(trade.pair.name for trade, _ in holders)
            message = f"{action.kind} of {action.symbol} on {action.day} booked for {names}"
            desk.tell("warning", "corporate_action", action.symbol, message)


def _holders(desk: Desk, action: CorporateAction, leeway: timedelta = timedelta(0)) -> Holders:
    book = desk.store.book
    return [
        (trade, lot)
        for trade in [*book.exited_since(action.day - leeway), *book.active().values()]
        if trade.entered < action.day and (lot := trade.lot(action.symbol))
    ]


def _check_split(desk: Desk, claim: CorporateAction) -> CorporateAction | None:
    try:
        bars = _prices_around(desk, claim)
    except Unavailable:
        if _is_in_position(claim.ratio, _position_change(desk, claim)):
            return claim
        raise
    if split := borne_out(claim, bars):
        return split
    if change := _position_change(desk, claim):
        if _is_in_position(claim.ratio, change):
            # If past sessions did not show it, it is this morning's, whatever the record says.
            today = exchange_date(desk.clock.now())
            return claim._replace(day=today) if _is_misdated(claim, bars, today) else claim
        # The record's ratio is wrong, but the position and the prices may agree on another.
        ratio = change[1] / change[0]
        if ratio > 0 and (split := borne_out(claim._replace(ratio=ratio), bars)):
            return split
    _doubt_if_traded(desk, claim, bars, f"prices do not show its ratio of {claim.ratio:g}")
    return None


def _is_misdated(split: CorporateAction, bars: Sequence[RawBar], today: date) -> bool:
    gap = gap_at(split, bars)
    if gap is None or not gap.after or bars[-1].day == today:
        return False
    return gap.misfit(split._replace(ratio=1)) < gap.misfit(split)


def _position_change(desk: Desk, claim: CorporateAction) -> tuple[float, float] | None:
    """The holders' shares in the book and in the account, if those differ."""
    book, symbol = desk.store.book, claim.symbol
    lots = [lot for _, lot in _holders(desk, claim)]
    if not (shares := sum(lot.shares for lot in lots)):
        return None
    surplus = desk.broker.positions().get(symbol, 0) - book.held()[symbol] - _outside(desk, symbol)
    true_shares = sum(lot.shares * lot.scale for lot in lots)
    # A position that is gone may have been sold by hand, or left out of a reply.
    return (true_shares, shares + surplus) if surplus and true_shares and shares + surplus else None


def _is_in_position(ratio: float, change: tuple[float, float] | None) -> bool:
    return change is not None and abs(change[0] * ratio - change[1]) < 1


def _outside(desk: Desk, symbol: str) -> float:
    block = desk.store.book.blocks().get(symbol)
    return block.outside if block else 0


def _check_payout(desk: Desk, claim: CorporateAction) -> CorporateAction | None:
    bars = _prices_around(desk, claim)
    if claim.cash is None:
        _doubt_if_traded(desk, claim, bars, "what it gives has no price")
    elif borne_out(claim, bars):
        return claim
    else:
        _doubt_if_traded(desk, claim, bars, f"prices do not show its {claim.cash:g} USD a share")
    return None


def _check_merger(desk: Desk, claim: CorporateAction) -> CorporateAction | None:
    """Shares that can still be sold stay in the book. An absurd payout gives way to the mark."""
    lots = [lot for _, lot in _holders(desk, claim) if lot.shares]
    if not lots:
        return None
    symbol, mark = claim.symbol, lots[0].mark
    if symbol in desk.broker.positions():
        is_there = True
    else:  # lots that net to nothing have no position to lose, so prices must tell
        is_there = not desk.store.book.held()[symbol] and bool(
            desk.market.raw_bars(symbol, claim.day - MISDATED_BY)
        )
    if is_there and desk.market.raw_bars(symbol, claim.day + DAY):
        _doubt(desk, claim, "is not booked: the stock goes on trading")
        return None
    if is_there and desk.broker.asset(symbol).tradable:
        return None
    if claim.cash and not 1 / LARGEST_PREMIUM <= claim.cash / mark <= LARGEST_PREMIUM:
        _doubt(desk, claim, f"is booked at the last price, {mark:g}, not at {claim.cash:g} USD")
        return claim._replace(cash=None)
    return claim


def _check_rename(desk: Desk, claim: CorporateAction) -> CorporateAction | None:
    """The record may be ahead of the account."""
    return None if claim.symbol in desk.broker.positions() else claim


def _prices_around(desk: Desk, claim: CorporateAction) -> list[RawBar]:
    """Raw bars. A fresh quote stands in for the ex-date's until that exists."""
    bars = desk.market.raw_bars(claim.symbol, claim.day - BARS_BEFORE)
    gap = gap_at(claim, bars)
    if gap and not gap.after and not gap.hides(claim):
        quote, now = desk.market.quotes([claim.symbol]).get(claim.symbol), desk.clock.now()
        if quote and (price := quote.price(now)):
            bars.append(RawBar(exchange_date(now), math.nan, price))
    return bars


def _doubt_if_traded(desk: Desk, claim: CorporateAction, bars: Sequence[RawBar], why: str) -> None:
    if bars and bars[-1].day >= claim.day and _holders(desk, claim):
        _doubt(desk, claim, f"is not booked: {why}")


def _doubt(desk: Desk, claim: CorporateAction, outcome: str) -> None:
    """Told once, though the claim is looked at again for as long as it is listed."""
    subject = f"{claim.kind} of {claim.symbol} on {claim.day}"
    age = (exchange_date(desk.clock.now()) - claim.day).days
    days = (claim.day + timedelta(days=n) for n in range(age + 1))
    if not any(desk.store.journal.has_event(day, "corporate_action", subject) for day in days):
        desk.tell("warning", "corporate_action", subject, f"{subject} {outcome}")


def is_same_action(one: CorporateAction, other: CorporateAction) -> bool:
    """A split or spin-off first seen in prices, across a halt, has another day than its record."""
    leeway = LOOK_BACK if one.kind in ("split", "spin_off") else timedelta(0)
    return one[:2] == other[:2] and abs(one.day - other.day) <= leeway


def as_booked(desk: Desk, symbol: str, close: float, day: date) -> float:
    """The close of a past `day`, on the terms of the later actions that are booked already."""
    later = (action for action in desk.store.book.booked_actions(symbol) if action.day > day)
    for action in sorted(later, key=lambda action: (action.day, action.kind != "split")):
        if action.kind == "split":
            close /= action.ratio
        elif action.kind != "merger" and action.cash and action.cash < close:
            close -= action.cash
    return close


def follow_broker_split(desk: Desk, symbol: str, position: float) -> bool:
    """If this position is ours after a split, the broker has applied it: follow suit."""
    book, day = desk.store.book, exchange_date(desk.clock.now())
    if position and book.held()[symbol] not in (0, position - _outside(desk, symbol)):
        with suppress(Unavailable):  # the position may be what a record was waiting for
            _follow_splits(desk, symbol, day)
    holders = [(t, lot) for t in book.active().values() if (lot := t.lot(symbol)) and lot.shares]
    exact = [round(lot.shares * lot.scale, 6) for _, lot in holders]
    if all(lot.scale == 1 for _, lot in holders) or abs(position - sum(exact)) >= 1:
        return False
    whole = [int(shares) for shares in exact]
    whole[0] += int(position) - sum(whole)
    with desk.store.transaction():
        for (trade, lot), before, after in zip(holders, exact, whole, strict=True):
            in_lieu = money((before - after) * lot.mark)
            book.save(
                trade.with_lot(lot._replace(shares=after, scale=1.0, cash=lot.cash + in_lieu))
            )
            book.add_fills([Fill(trade.id, symbol, day, after - lot.shares, in_lieu)])
    return True


def _follow_splits(desk: Desk, symbol: str, day: date) -> None:
    try:
        actions = desk.market.actions([symbol], day - LOOK_BACK, day)
    except ActionsIncomplete as error:
        actions = error.known
    for action in actions:
        if action.kind == "split":
            _follow(desk, action, is_complete=False)


def _pay_out(desk: Desk, action: CorporateAction, holders: Holders) -> None:
    for trade, lot in holders:
        shares = _true_shares(desk, trade, lot, action.day)
        cash = action.cash or 0.0
        if _is_marked_before(lot, action) and cash < lot.mark:
            trade = trade.with_lot(lot._replace(mark=lot.mark - cash))
        trade = trade._replace(dividends=trade.dividends + money(shares * cash))
        desk.store.book.save(trade if action.kind == "dividend" else _ended(trade))


def _split(desk: Desk, action: CorporateAction, holders: Holders) -> None:
    """Book it as if the broker ignored it. `follow_broker_split` notices if it did not."""
    for trade, lot in holders:
        traded_since = sum(fill.cash for fill in _fills(desk, trade, lot) if fill.day >= action.day)
        mark = lot.mark / action.ratio if _is_marked_before(lot, action) else lot.mark
        trade = trade.with_lot(lot._replace(scale=lot.scale * action.ratio, mark=mark))
        split_cash = trade.split_cash + round(traded_since * (action.ratio - 1))
        if traded_since and trade.suspect:  # its exit looked like a jump, which is now explained
            days = desk.store.journal.days()
            trade = trade._replace(suspect=any(d.suspect for d in days if d.day >= trade.entered))
        desk.store.book.save(_ended(trade._replace(split_cash=split_cash)))


def _merge(desk: Desk, action: CorporateAction, holders: Holders) -> None:
    holding = [(trade, lot) for trade, lot in holders if lot.shares]
    if holding:
        desk.store.book.save(*(trade.closing("delisted") for trade, _ in holding))
        price = holding[0][1].mark if action.cash is None else action.cash
        claims = [(trade.id, -lot.shares) for trade, lot in holding]
        day = max(action.day, next_weekday(desk.store.journal.standing().closed_through))
        write_off(desk, day, action.symbol, claims, price, "merger")


def _rename(desk: Desk, action: CorporateAction, holders: Holders) -> None:
    old, new = action.symbol, action.new_symbol or action.symbol
    for trade, _ in holders:
        y, x = (lot._replace(symbol=new) if lot.symbol == old else lot for lot in trade.lots)
        pair = trade.pair._replace(y=y.symbol, x=x.symbol)
        desk.store.book.save(trade._replace(pair=pair, lots=(y, x)))
        desk.store.book.rename_fills(trade.id, old, new)
    # The new name inherits the old one's history, where these would show up as news.
    for booked in desk.store.book.booked_actions(old):
        if booked.kind != "rename":
            desk.store.book.add_action(booked._replace(symbol=new))


def _true_shares(desk: Desk, trade: Trade, lot: Lot, day: date) -> float:
    """What a lot held on the eve of `day`, with the shares that an unapplied split left out."""
    shares = sum(fill.shares for fill in _fills(desk, trade, lot) if fill.day < day)
    if lot.scale == 1:
        return shares
    later = (a for a in desk.store.book.booked_actions(lot.symbol) if a.day >= day)
    return shares * lot.scale / math.prod(a.ratio for a in later if a.kind == "split")


def _fills(desk: Desk, trade: Trade, lot: Lot) -> list[Fill]:
    return [fill for fill in desk.store.book.fills(trade.id) if fill.symbol == lot.symbol]


def _is_marked_before(lot: Lot, action: CorporateAction) -> bool:
    return lot.marked is None or lot.marked < action.day


def _ended(trade: Trade) -> Trade:
    return trade.closing("corporate_action") if trade.is_held else trade


_CHECKS: dict[str, Callable[[Desk, CorporateAction], CorporateAction | None]] = {
    "dividend": _check_payout,
    "spin_off": _check_payout,
    "split": _check_split,
    "merger": _check_merger,
    "rename": _check_rename,
}
_BOOKINGS: dict[str, Callable[[Desk, CorporateAction, Holders], None]] = {
    "dividend": _pay_out,
    "spin_off": _pay_out,
    "split": _split,
    "merger": _merge,
    "rename": _rename,
}
