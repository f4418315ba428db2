"""A trade: two signed lots in our own book. The broker sees only each symbol's sum."""

from datetime import date, datetime
from enum import StrEnum
from typing import Self

from bot.core.money import DOLLAR, Money
from bot.core.pair import Pair
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.sections import TradeParameters


class Stage(StrEnum):
    """A trade's state. The methods of `Trade` are the only ways from one to the next.

    opening --> open <--> resizing
       |          '---------'--> closing --> closed
       '--> unwinding --> abandoned

    A fill that comes after the end puts it back on its way out.
    """

    OPENING = "opening"
    OPEN = "open"
    RESIZING = "resizing"
    CLOSING = "closing"
    CLOSED = "closed"
    UNWINDING = "unwinding"
    ABANDONED = "abandoned"


_HELD = frozenset({Stage.OPENING, Stage.OPEN, Stage.RESIZING})
_NEVER_OPEN = frozenset({Stage.OPENING, Stage.UNWINDING, Stage.ABANDONED})


class Lot(Record, frozen=True):
    symbol: str
    target: int  # shares wanted; negative is short
    quote: float  # the price it was sized on
    mark: float  # its latest price
    marked: date | None = None  # the session whose close that is
    shares: int = 0  # booked fills
    cash: Money = 0  # what those fills paid (negative) or brought in
    cost: Money = 0  # how much worse than the quotes' midpoints they were; part of `cash`
    entry_value: Money = 0  # their size while the trade first opened
    scale: float = 1.0  # true shares for each share held, after a split the broker did not apply
    believed: float | None = None  # while `mark` is a jump that is in doubt: the price before it

    @property
    def gap(self) -> int:
        return self.target - self.shares

    @property
    def is_adding(self) -> bool:
        return abs(self.target) > abs(self.shares)

    @property
    def price(self) -> float:
        return self.believed or self.mark

    @property
    def value(self) -> Money:
        return round(self.shares * self.scale * (self.believed or self.mark) * DOLLAR)


class Trade(Record, frozen=True):
    id: int
    pair: Pair
    parameters: TradeParameters  # the settings it opened under, and runs under
    side: int  # +1 is long y and short x
    entered: date
    entry_z: float | None
    max_days: int | None
    lots: tuple[Lot, Lot]  # y, then x
    stage: Stage = Stage.OPENING
    deadline: datetime | None = None  # after it, no more shares are added
    admitted: bool = False  # it has left the queue: orders go out for its present targets
    exited: date | None = None
    exit_reason: Reason | None = None
    borrow: Money = 0
    dividends: Money = 0  # spin-offs too
    split_cash: Money = 0  # what the shares missing after an unapplied split would have fetched
    deferred: bool = False  # its last decision was put off by a suspect price
    suspect: bool = False  # its P&L rests on a suspect price

    @property
    def pnl(self) -> Money:
        y, x = self.lots
        return self.pnl_at(y.believed or y.mark, x.believed or x.mark)

    @property
    def cost(self) -> Money:
        return self.lots[0].cost + self.lots[1].cost

    @property
    def leg_value(self) -> Money:
        """One leg's value at entry: the mean of the two."""
        return (self.lots[0].entry_value + self.lots[1].entry_value) // 2

    @property
    def long_and_short(self) -> tuple[Lot, Lot]:
        y, x = self.lots
        return (y, x) if self.side > 0 else (x, y)

    @property
    def is_held(self) -> bool:
        """Meant to be in the book, as opposed to on its way out."""
        return self.stage in _HELD

    @property
    def opened(self) -> bool:
        """It has been open, with matching legs."""
        return self.stage not in _NEVER_OPEN

    @property
    def is_at_target(self) -> bool:
        y, x = self.lots
        return y.shares == y.target and x.shares == x.target

    def pnl_at(self, price_y: float, price_x: float) -> Money:
        y, x = self.lots
        values = round(y.shares * y.scale * price_y * DOLLAR)
        values += round(x.shares * x.scale * price_x * DOLLAR)
        return values + y.cash + x.cash + self.dividends - self.borrow + self.split_cash

    def lot(self, symbol: str) -> Lot | None:
        y, x = self.lots
        return y if y.symbol == symbol else x if x.symbol == symbol else None

    def with_lot(self, lot: Lot) -> Self:
        y, x = self.lots
        return self.replace(lots=(lot, x) if y.symbol == lot.symbol else (y, lot))

    def with_targets(self, target_y: int, target_x: int) -> Self:
        y, x = self.lots
        return self.replace(lots=(y.replace(target=target_y), x.replace(target=target_x)))

    def resizing(self, deadline: datetime | None) -> Self:
        """Open, but off its targets. Without a deadline it may only shed shares, and at once."""
        return self.replace(stage=Stage.RESIZING, deadline=deadline, admitted=deadline is None)

    def closing(self, reason: Reason) -> Self:
        """On its way out. The first reason given is the one kept."""
        return self.with_targets(0, 0).replace(
            stage=Stage.CLOSING if self.opened else Stage.UNWINDING,
            exit_reason=self.exit_reason or reason,
            exited=None,
            admitted=self.admitted and not self.opened,  # a lone leg does not wait its turn
        )

    def settled(self, day: date) -> Self:
        """At its targets, with no order outstanding."""
        if self.is_held:
            return self.replace(stage=Stage.OPEN, admitted=False)
        return self.replace(stage=Stage.CLOSED if self.opened else Stage.ABANDONED, exited=day)


class Fill(Record, frozen=True):
    """Shares and cash given to one lot: by an order, by crossing, or by a corporate action."""

    trade_id: int
    symbol: str
    day: date
    shares: int
    cash: Money
    cost: Money = 0
    order_id: str | None = None
