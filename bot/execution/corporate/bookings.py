"""What each kind of corporate action does to the book."""

import math
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from bot.core.broker import CorporateAction
from bot.core.money import money
from bot.core.order import Allocation
from bot.core.reasons import Reason
from bot.core.session import next_weekday
from bot.core.trade import Fill, Lot, Trade
from bot.execution.ledger import write_off
from bot.store.book import Book
from bot.store.store import Store

Holders = Sequence[tuple[Trade, Lot]]


def book_action(store: Store, now: datetime, action: CorporateAction, holders: Holders) -> None:
    match action.kind:
        case "split":
            _split(store, action, holders)
        case "merger":
            _merge(store, now, action, holders)
        case "rename":
            _rename(store.book, action, holders)
        case _:
            _pay_out(store.book, action, holders)
    if action.kind != "dividend" and (owed := store.journal.state().unmarked):
        # Those days valued the old shares at an old price, which was right.
        kept = (item for item in owed if item.symbol != action.symbol or item.day < action.day)
        store.journal.update(unmarked=tuple(kept))


def holders_of(book: Book, action: CorporateAction, leeway: timedelta = timedelta(0)) -> Holders:
    return [
        (trade, lot)
        for trade in [*book.exited_since(action.day - leeway), *book.active().values()]
        if trade.entered < action.day and (lot := trade.lot(action.symbol))
    ]


def as_booked(book: Book, symbol: str, close: float, day: date) -> float:
    """The close of a past `day`, on the terms of the later actions that are booked already."""
    later = (action for action in book.booked_actions(symbol) if action.day > day)
    for action in sorted(later, key=lambda action: (action.day, action.kind != "split")):
        if action.kind == "split":
            close /= action.ratio
        elif action.kind != "merger" and action.cash and action.cash < close:
            close -= action.cash
    return close


def ended(trade: Trade) -> Trade:
    return trade.closing(Reason.CORPORATE_ACTION) if trade.is_held else trade


def _pay_out(book: Book, action: CorporateAction, holders: Holders) -> None:
    for trade, lot in holders:
        shares = _true_shares(book, trade, lot, action.day)
        cash = action.cash or 0.0
        if _is_marked_before(lot, action) and cash < lot.mark:
            trade = trade.with_lot(lot.replace(mark=lot.mark - cash))
        elif lot.believed and cash < lot.believed:  # the jump in its close is explained
            trade = trade.with_lot(lot.replace(believed=lot.believed - cash))
        trade = trade.replace(dividends=trade.dividends + money(shares * cash))
        book.save(trade if action.kind == "dividend" else ended(trade))


def _split(store: Store, action: CorporateAction, holders: Holders) -> None:
    """Book it as if the broker ignored it. `follow_broker_split` notices if it did not."""
    book = store.book
    for trade, lot in holders:
        traded_since = sum(fill.cash for fill in _fills(book, trade, lot) if fill.day >= action.day)
        mark = lot.mark / action.ratio if _is_marked_before(lot, action) else lot.mark
        trade = trade.with_lot(
            lot.replace(scale=lot.scale * action.ratio, mark=mark, believed=None)
        )
        split_cash = trade.split_cash + round(traded_since * (action.ratio - 1))
        if traded_since and trade.suspect:  # its exit looked like a jump, which is now explained
            days = store.journal.days()
            trade = trade.replace(suspect=any(d.suspect for d in days if d.day >= trade.entered))
        book.save(ended(trade.replace(split_cash=split_cash)))


def _merge(store: Store, now: datetime, action: CorporateAction, holders: Holders) -> None:
    book = store.book
    holding = [(trade, lot) for trade, lot in holders if lot.shares]
    if holding:
        book.save(*(trade.closing(Reason.DELISTED) for trade, _ in holding))
        price = holding[0][1].mark if action.cash is None else action.cash
        allocations = [Allocation(trade.id, -lot.shares) for trade, lot in holding]
        day = max(action.day, next_weekday(store.journal.state().closed_through))
        write_off(store, now, day, action.symbol, allocations, price, "merger")


def _rename(book: Book, action: CorporateAction, holders: Holders) -> None:
    old, new = action.symbol, action.new_symbol or action.symbol
    for trade, _ in holders:
        y, x = (lot.replace(symbol=new) if lot.symbol == old else lot for lot in trade.lots)
        pair = trade.pair.replace(y=y.symbol, x=x.symbol)
        book.save(trade.replace(pair=pair, lots=(y, x)))
        book.rename_fills(trade.id, old, new)
    # The new name inherits the old one's history, where these would show up as news.
    for booked in book.booked_actions(old):
        if booked.kind != "rename":
            book.add_action(booked.replace(symbol=new))


def _true_shares(book: Book, trade: Trade, lot: Lot, day: date) -> float:
    """What a lot held on the eve of `day`, with the shares that an unapplied split left out."""
    shares = sum(fill.shares for fill in _fills(book, trade, lot) if fill.day < day)
    if lot.scale == 1:
        return shares
    later = (a for a in book.booked_actions(lot.symbol) if a.day >= day)
    return shares * lot.scale / math.prod(a.ratio for a in later if a.kind == "split")


def _fills(book: Book, trade: Trade, lot: Lot) -> list[Fill]:
    return [fill for fill in book.fills(trade.id) if fill.symbol == lot.symbol]


def _is_marked_before(lot: Lot, action: CorporateAction) -> bool:
    return lot.marked is None or lot.marked < action.day
