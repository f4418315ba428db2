"""Asking a user's sizer. It sees copies and answers in numbers, which `Draft` then acts on."""

import math
from collections.abc import Collection, Iterable

from bot.core.decision import Choice
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.reasons import Reason
from bot.core.sizer import SIZERS, Book, Entry, Position, Sizer
from bot.core.symbols import some
from bot.portfolio.draft import Draft

# Whole shares of more than this many times the equity are not worth looking for.
ABSURD_LEG = 100


class UserSizer:
    """If it fails, nothing opens. The other exits do not depend on it."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.settings = draft, draft.settings.sizing
        self.failure: InputError | None = None

    def close(self) -> None:
        draft, book = self.draft, self._book()
        try:
            names = set(self._sizer().close(book))
            self._refuse_unknown("close", names, book.positions, "positions")
        except InputError as error:
            self.failure = error
            return
        for row in draft.held.rows_of(Choice.HOLD):
            if draft.held.pairs[row].name in names:
                draft.close(row, Reason.SIZER_CLOSED)

    def open(self) -> None:
        draft, watched = self.draft, self.draft.watched
        draft.withdraw_proposals()
        rows = {watched.pairs[row].name: row for row in draft.proposed}
        sizes = self._sizes([self._entry(row) for row in draft.proposed])
        unsized = Reason.SIZER_FAILED if self.failure else Reason.SIZER_DECLINED
        for name, row in rows.items():
            if not sizes.get(name):
                watched.decide(row, Choice.SKIP, unsized)
        for name, value in sizes.items():
            proposal = draft.proposed[rows[name]]
            if value > ABSURD_LEG * draft.funds.equity:
                watched.decide(rows[name], Choice.SKIP, Reason.GROSS_LIMIT)
            elif value:
                counts = proposal.counts if value == proposal.leg_value else None
                draft.place(rows[name], value, counts)

    def _sizes(self, entries: list[Entry]) -> dict[str, float]:
        if self.failure or not entries:
            return {}
        try:
            sizes = dict(self._sizer().size(list(entries), self._book()))
            self._refuse_unknown("size", sizes, entries, "entries")
        except InputError as error:
            self.failure = error
            return {}
        return sizes

    def _sizer(self) -> Sizer:
        return SIZERS.make(self.settings)

    def _entry(self, row: int) -> Entry:
        watched, pair = self.draft.watched, self.draft.watched.pairs[row]
        z, volatility = (watched.number(name, row) for name in ("z", "volatility"))
        return Entry(
            name=pair.name,
            y=pair.y,
            x=pair.x,
            side=watched.sides.item(row),
            z=math.nan if z is None else z,
            volatility=math.nan if volatility is None else volatility,
            dollars=self.draft.proposed[row].leg_value,
        )

    def _book(self) -> Book:
        positions = (
            Position(
                name=trade.pair.name,
                y=trade.pair.y,
                x=trade.pair.x,
                side=trade.side,
                entered=trade.entered,
                dollars=sum(abs(lot.target) * lot.scale * lot.price for lot in trade.lots) / 2,
                pnl=dollars(trade.pnl),
            )
            for trade in self.draft.trades.values()
            if trade.is_held
        )
        return Book(self.draft.signals.day, self.draft.holdings.equity, tuple(positions))

    def _refuse_unknown(
        self, method: str, names: Collection[str], shown: Iterable[Entry | Position], kind: str
    ) -> None:
        if unknown := sorted(set(names) - {one.name for one in shown}):
            fault = f"{method}() names {some(unknown)!r:.200}, which is not among the {kind}"
            raise SIZERS.error(self.settings, fault)
