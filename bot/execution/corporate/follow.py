"""Finding the corporate actions on our symbols, and booking each once."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, timedelta

from bot.core.broker import ActionsIncomplete, CorporateAction
from bot.core.errors import Unavailable
from bot.core.money import money
from bot.core.session import exchange_date
from bot.core.trade import Fill
from bot.execution.corporate.bookings import book_action, ended, holders_of
from bot.execution.corporate.checks import DAY, ActionChecks
from bot.execution.corporate.price_gaps import MISDATED_BY

LOOK_BACK = timedelta(days=30)  # records can be late
STAY_OUT_BEFORE = timedelta(days=14)
STAY_OUT_AFTER = timedelta(days=3)


class CorporateActions(ActionChecks):
    def around(self, symbols: Collection[str], day: date) -> list[CorporateAction]:
        """The splits, spin-offs and mergers near enough to that day to keep a trade out."""
        actions = self.market.actions(symbols, day - STAY_OUT_AFTER, day + STAY_OUT_BEFORE)
        return [action for action in actions if action.kind not in ("dividend", "rename")]

    def follow(self, day: date) -> None:
        """Book, once each, the actions up to `day` on symbols that we held when they took effect.

        If a call fails, what can be learned without it is booked, and then `Unavailable` raised.
        """
        if not (symbols := self.store.book.symbols_since(day - LOOK_BACK)):
            return
        renames = self._renames_into(symbols)
        failure: Unavailable | None = None
        try:
            actions = self.market.actions(
                symbols.union(r.symbol for r in renames), day - LOOK_BACK, day
            )
        except ActionsIncomplete as error:
            actions, failure = error.known, error
        is_complete = failure is None
        for rename in renames:
            try:
                actions = [*actions, *self._under_new_name(rename, actions)]
            except Unavailable as error:
                failure = failure or error
        for action in sorted(actions, key=lambda action: (action.day, action.kind != "split")):
            try:
                self._follow(action, is_complete)
            except Unavailable as error:
                failure = failure or error
        if failure:
            raise failure

    def follow_broker_split(self, symbol: str, position: float) -> bool:
        """If this position is ours after a split, the broker has applied it: follow suit."""
        book, day = self.store.book, exchange_date(self.clock.now())
        if position and book.held()[symbol] not in (0, position - book.outside(symbol)):
            with suppress(Unavailable):  # the position may be what a record was waiting for
                self._follow_splits(symbol, day)
        holders = book.holders(symbol)
        exact = [round(lot.shares * lot.scale, 6) for _, lot in holders]
        if all(lot.scale == 1 for _, lot in holders) or abs(position - sum(exact)) >= 1:
            return False
        whole = [int(shares) for shares in exact]
        whole[0] += int(position) - sum(whole)
        with self.store.transaction():
            for (trade, lot), before, after in zip(holders, exact, whole, strict=True):
                in_lieu = money((before - after) * lot.mark)
                book.save(
                    trade.with_lot(lot.replace(shares=after, scale=1.0, cash=lot.cash + in_lieu))
                )
                book.add_fill(Fill(trade.id, symbol, day, after - lot.shares, in_lieu))
        return True

    def _renames_into(self, symbols: set[str]) -> list[CorporateAction]:
        """The booked renames that led to these symbols, oldest first."""
        found: list[CorporateAction] = []
        for rename in reversed(self.store.book.renames()):
            if rename.new_symbol in symbols or any(rename.new_symbol == r.symbol for r in found):
                found.insert(0, rename)
        return found

    def _under_new_name(
        self, rename: CorporateAction, actions: Sequence[CorporateAction]
    ) -> list[CorporateAction]:
        """The actions that are listed only under a stock's old symbol."""
        old, new = rename.symbol, rename.new_symbol or ""
        listed = {action.key for action in actions}
        return [
            action.replace(symbol=new)
            for action in actions
            if action.symbol == old
            and action.kind not in ("rename", "merger")
            and (new, action.kind, action.day) not in listed
            # An old symbol that trades again is another company's.
            and (action.day < rename.day or not self.market.raw_bars(old, rename.day + DAY))
        ]

    def _follow(self, claim: CorporateAction, is_complete: bool) -> None:
        book = self.store.book
        booked = next(
            (a for a in book.booked_actions(claim.symbol) if is_same_action(claim, a)), None
        )
        # A second dividend of the day, or the exact amount, can come after the first was booked.
        if booked and not (claim.kind == "dividend" and is_complete and claim.cash != booked.cash):
            return
        holders = holders_of(book, claim, MISDATED_BY if claim.kind == "split" else timedelta(0))
        if not holders or any(o.symbol == claim.symbol for o in self.store.orders.live().values()):
            return
        if claim.kind in ("split", "spin_off"):
            book.save(*(ended(trade) for trade, _ in holders if trade.is_held))
        if not (action := self.check(claim)):
            return
        holders = holders_of(book, action)
        due = action.replace(cash=(action.cash or 0) - (booked.cash or 0)) if booked else action
        with self.store.transaction():
            book_action(self.store, self.clock.now(), due, holders)
            book.add_action(action)
            if holders and action.kind != "dividend":
                names = ", ".join(trade.pair.name for trade, _ in holders)
                message = f"{action.kind} of {action.symbol} on {action.day} booked for {names}"
                self.notifier.tell("warning", "corporate_action", action.symbol, message)

    def _follow_splits(self, symbol: str, day: date) -> None:
        try:
            actions = self.market.actions([symbol], day - LOOK_BACK, day)
        except ActionsIncomplete as error:
            actions = error.known
        for action in actions:
            if action.kind == "split":
                self._follow(action, is_complete=False)


def is_same_action(one: CorporateAction, other: CorporateAction) -> bool:
    """A split or spin-off first seen in prices, across a halt, has another day than its record."""
    leeway = LOOK_BACK if one.kind in ("split", "spin_off") else timedelta(0)
    is_near = abs(one.day - other.day) <= leeway
    return is_near and (one.symbol, one.kind) == (other.symbol, other.kind)
