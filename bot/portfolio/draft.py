"""A morning's targets while they are being chosen. No method opens or closes a trade but here."""

from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bot.core.decision import CODES, NO_DECISION, OUTCOMES, Choice
from bot.core.money import DOLLAR
from bot.core.outlook import Conditions, Funds, Holdings, Signals
from bot.core.prints import is_jump
from bot.core.reasons import Reason
from bot.core.settings import Settings
from bot.core.trade import Lot, Trade
from bot.portfolio.exits import must_wait, review
from bot.portfolio.limits import Exposure
from bot.portfolio.sizing import leg_ratio, match_shares, signed

LEAVE_BEFORE = timedelta(days=5)  # a split, spin-off or merger; enough for a long weekend
# These may be gone within minutes, so the entry is tried again while its window lasts.
PASSING = (Reason.NO_QUOTE, Reason.UNAVAILABLE, Reason.SUSPECT_PRICE)
TURNING = {CODES[Choice.EXIT, Reason.CONVERGED], CODES[Choice.EXIT, Reason.RESET]}


class Proposal(NamedTuple):
    leg_value: float
    counts: tuple[int, int] | None


class Draft:
    def __init__(
        self, signals: Signals, holdings: Holdings, conditions: Conditions, settings: Settings
    ) -> None:
        self.signals, self.holdings, self.conditions = signals, holdings, conditions
        self.settings = settings
        self.held, self.watched = signals.held.copy(), signals.watched.copy()
        self.trades = dict(holdings.trades)  # as they will be
        self.changed: dict[int, Trade] = {}
        self.waiting: set[str] = set()  # pairs whose obstacle is one of PASSING
        self.proposed: dict[int, Proposal] = {}  # for a sizer, by the row of `watched`
        self.upset = {action.symbol for action in signals.actions or ()}
        self._next_id = holdings.next_id

    def apply_stops(self) -> None:
        """Review each held trade: its signal, its stops, a reset, and corporate actions."""
        held, day, reset = self.held, self.signals.day, self.signals.reset
        if not held.pairs:
            return
        prices, pnls = self.conditions.prices, []
        unmarked, closed_through = self.holdings.state.unmarked, self.holdings.state.closed_through
        is_reset_day = reset is not None and reset.day == day
        chosen = {pair.key for pair in reset.pairs} if reset and is_reset_day else set()
        soon = day + LEAVE_BEFORE
        imminent = {a.symbol for a in self.signals.actions or () if day < a.day <= soon}
        ages, stale, jumps = (held.numbers[n].tolist() for n in ("age", "stale_days", "jumped"))
        rows = zip(held.trade_ids.tolist(), held.codes.tolist(), ages, stale, jumps, strict=True)
        for row, (trade_id, code, age, stale_days, jumped) in enumerate(rows):
            trade = self.trades.get(trade_id)
            if trade is None or not trade.is_held:  # it was flattened, or left earlier today
                held.codes[row] = NO_DECISION
                pnls.append(0.0)
                continue
            y, x = trade.lots
            pnl = trade.pnl_at(y.mark, x.mark)
            if unmarked and not stale_days and not (y.marked == x.marked == closed_through):
                # The book has not had the last closes, but this morning's history has.
                close_y, close_x = held.number("close_y", row), held.number("close_x", row)
                pnl = trade.pnl_at(close_y or y.mark, close_x or x.mark)
            pnls.append(pnl / DOLLAR)
            signalled = OUTCOMES[code - 1]
            choice, reason = outcome = review(
                trade, signalled, pnl, prices, age=age, is_stale=stale_days, has_jumped=jumped
            )
            if imminent and not imminent.isdisjoint(trade.pair.key):
                choice, reason = Choice.EXIT, Reason.CORPORATE_ACTION
            elif is_reset_day and choice is Choice.HOLD:
                closes = trade.parameters.selection.close_at_reset
                if closes == "all" or (closes == "dropped" and trade.pair.key not in chosen):
                    choice, reason = Choice.EXIT, Reason.RESET
            if choice is Choice.EXIT:
                self.close(row, reason)
            elif outcome != signalled or trade.deferred or reason is Reason.SUSPECT_PRICE:
                self._hold(row, reason)
        held.note_all(pnl=np.array(pnls))

    def close(self, row: int, reason: Reason) -> bool:
        """Close the trade in that row of `held`, unless its quotes are in doubt."""
        trade = self.holdings.trades[self.held.trade_ids.item(row)]
        if reason is not Reason.CORPORATE_ACTION and must_wait(trade, self.conditions.prices):
            self._hold(row, Reason.SUSPECT_PRICE)
            return False
        self.held.decide(row, Choice.EXIT, reason)
        self.change(trade.closing(reason))
        return True

    def drop_taken_pairs(self) -> None:
        """A pair with a trade has that trade's decision, unless it may turn around today."""
        rows = self.signals.reset.ranks if self.signals.reset else {}
        is_idle = self.watched.chose(Choice.WAIT)
        dropped = [rows[key] for key in self.holdings.tried if key in rows]
        for pair, code in zip(self.held.pairs, self.held.codes.tolist(), strict=True):
            row = rows.get((pair.y, pair.x)) if code else None
            if row is not None and (is_idle[row] or code not in TURNING):
                dropped.append(row)
        self.watched.codes[dropped] = NO_DECISION

    def is_free(self, row: int) -> bool:
        """Whether nothing stands in the way of that row of `watched`. What does is recorded."""
        if obstacle := self._obstacle(row):
            self.watched.decide(row, Choice.SKIP, obstacle)
            if obstacle in PASSING:
                self.waiting.add(self.watched.pairs[row].name)
        return obstacle is None

    def open(self, row: int, leg_value: float, counts: tuple[int, int] | None = None) -> bool:
        """What a method calls. A user's sizer has the last word, so with one it only proposes."""
        if not self.settings.sizing.sizer:
            return self.place(row, leg_value, counts) is not None
        # The joint method builds on each entry, so it must learn of one that a limit forbids.
        if self.settings.parameters.is_joint and not self.place(row, leg_value, counts):
            return False
        self.proposed[row] = Proposal(leg_value, counts)
        return True

    def withdraw_proposals(self) -> None:
        for trade_id in range(self.holdings.next_id, self._next_id):
            del self.trades[trade_id], self.changed[trade_id]
        self.watched.trade_ids[list(self.proposed)] = 0
        self._next_id = self.holdings.next_id
        vars(self).pop("exposure", None)

    def place(self, row: int, leg_value: float, counts: tuple[int, int] | None) -> Trade | None:
        """Open a free pair in whole shares, if the limits allow. If not, the reason is recorded."""
        watched, pair, sizing = self.watched, self.watched.pairs[row], self.settings.sizing
        if ratio := watched.number("hedge_ratio", row):
            pair = pair.replace(hedge_ratio=ratio)
        price_y, price_x = self.conditions.prices[pair.y], self.conditions.prices[pair.x]
        watched.note(row, leg_value=leg_value, price_y=price_y, price_x=price_x)
        counts = counts or match_shares(leg_value, price_y, price_x, leg_ratio(pair, sizing))
        if counts is None:
            watched.decide(row, Choice.SKIP, Reason.UNMATCHED)
            return None
        side, max_days = watched.sides.item(row), watched.number("max_days", row)
        target_y, target_x = signed(side, counts)
        legs = {pair.y: target_y * price_y, pair.x: target_x * price_x}
        if objection := self.exposure.objection(legs):
            watched.decide(row, Choice.SKIP, objection)
            return None
        self.exposure.add(legs)
        if self.settings.parameters.is_joint:
            max_days = self.settings.signal.max_days
        trade = Trade(
            id=self._next_id,
            pair=pair,
            parameters=self.settings.parameters,
            side=side,
            entered=self.signals.day,
            entry_z=watched.number("z", row),
            max_days=None if max_days is None else int(max_days),
            lots=(
                Lot(
                    pair.y, target_y, quote=price_y, mark=watched.number("close_y", row) or price_y
                ),
                Lot(
                    pair.x, target_x, quote=price_x, mark=watched.number("close_x", row) or price_x
                ),
            ),
            deadline=self.conditions.deadline,
        )
        watched.trade_ids[row] = trade.id
        self._next_id += 1
        self.change(trade)
        return trade

    def change(self, trade: Trade) -> None:
        self.trades[trade.id] = self.changed[trade.id] = trade

    @cached_property
    def entry_block(self) -> Reason | None:
        """Why nothing at all may open, if that is so."""
        conditions, reset = self.conditions, self.signals.reset
        if conditions.now >= conditions.deadline:
            return Reason.TOO_LATE
        # A trade would run on the new kind of spread, with a band measured on the old.
        if reset and reset.fingerprint != self.settings.fingerprint:
            return Reason.SETTINGS_CHANGED
        if blocks := self.holdings.state.entry_blocks:
            return blocks[0]
        if conditions.funds is None or self.signals.actions is None:
            return Reason.UNAVAILABLE
        return None if conditions.funds.can_open else Reason.ACCOUNT_BLOCKED

    @property
    def funds(self) -> Funds:
        """Known unless there is an `entry_block`."""
        assert self.conditions.funds is not None
        return self.conditions.funds

    @cached_property
    def exposure(self) -> Exposure:
        """First asked for by the first entry, which comes after every exit."""
        return Exposure(self.trades.values(), self.conditions.prices, self.funds, self.settings)

    @cached_property
    def _busy(self) -> set[tuple[str, str]]:
        """Pairs with a trade that is not one of this morning's exits."""
        before = self.holdings.trades
        leaving = {n for n, t in self.changed.items() if not t.is_held and before[n].is_held}
        return {(t.pair.y, t.pair.x) for n, t in before.items() if n not in leaving}

    def _hold(self, row: int, reason: Reason) -> None:
        trade = self.holdings.trades[self.held.trade_ids.item(row)]
        self.held.decide(row, Choice.HOLD, reason)
        if trade.deferred != (is_deferred := reason is Reason.SUSPECT_PRICE):
            self.change(trade.replace(deferred=is_deferred))

    def _obstacle(self, row: int) -> Reason | None:
        pair, holdings, prices = self.watched.pairs[row], self.holdings, self.conditions.prices
        if veto := holdings.state.veto(pair.y, pair.x):
            return veto
        if pair.name in holdings.state.resting:
            return Reason.RESTING
        if pair.key in self._busy:
            return Reason.STILL_CLOSING
        if pair.y in self.upset or pair.x in self.upset:
            return Reason.CORPORATE_ACTION
        if self.entry_block:
            return self.entry_block
        if pair.y in holdings.blocks or pair.x in holdings.blocks:
            return Reason.SYMBOL_BLOCKED
        if restricted := self.conditions.restricted:
            if any(symbol in restricted and not restricted[symbol].tradable for symbol in pair.key):
                return Reason.NOT_TRADABLE
            if (pair.x if self.watched.sides[row] > 0 else pair.y) in restricted:
                return Reason.NOT_SHORTABLE
        if pair.y not in prices or pair.x not in prices:
            return Reason.NO_QUOTE
        for symbol, name in ((pair.y, "close_y"), (pair.x, "close_x")):
            if (close := self.watched.number(name, row)) and is_jump(prices[symbol], close):
                return Reason.SUSPECT_PRICE
        return None
