"""The three things that differ between the daemon, the demo and a replay.

Any call on a broker or on market data may raise `Unavailable`.
"""

from collections.abc import Collection
from datetime import date, datetime
from typing import TYPE_CHECKING, Protocol

from bot.core.broker import Account, Asset, CorporateAction, Quote, RawBar
from bot.core.money import Money
from bot.core.order import Report, Ticket
from bot.core.session import Session

if TYPE_CHECKING:
    from bot.market.history import History

# Slept after the operator has acted, so that even on a simulated clock the next job is later.
AN_INSTANT = 1e-6


class Clock(Protocol):
    def now(self) -> datetime:
        """The time, in UTC."""

    def sleep(self, seconds: float) -> None: ...

    def skip_to(self, moment: datetime) -> None:
        """Nothing is due before `moment`. A simulated clock jumps there; a real one ignores it."""


class MarketData(Protocol):
    def candidates(self, day: date) -> Collection[str]:
        """The symbols that a reset on `day` may choose from."""

    def history(self, symbols: Collection[str], day: date, length: int) -> "History":
        """The last `length` sessions before `day`, adjusted as they are known now.

        It has a row for each session, bars or not. It may hold more symbols, or lack unknown ones.
        """

    def quotes(self, symbols: Collection[str]) -> dict[str, Quote]:
        """The latest quotes, of whatever quality. A symbol may be left out."""

    def midpoints(self, symbols: Collection[str]) -> dict[str, float]:
        """`Quote.price` of those symbols that have one."""

    def closes(self, symbols: Collection[str], day: date) -> dict[str, float]:
        """A finished session's closes, unadjusted. A symbol without one is left out."""

    def raw_bars(self, symbol: str, start: date) -> list[RawBar]:
        """The unadjusted bars of finished sessions from `start` on, oldest first."""

    def benchmark_return(self, day: date) -> float | None:
        """The benchmark's total return over a finished session."""

    def actions(self, symbols: Collection[str], start: date, end: date) -> list[CorporateAction]:
        """The corporate actions known now with an ex-date from `start` to `end`.

        There is at most one of a kind for a symbol and a day. Each is a claim, and may be false.
        Raises `ActionsIncomplete` if only some can be learned.
        """


class Broker(Protocol):
    def account(self) -> Account: ...

    def next_session(self, after: date) -> Session | None:
        """The first session on a later day. None where the calendar ends."""

    def asset(self, symbol: str) -> Asset: ...

    def restricted(self, symbols: Collection[str]) -> dict[str, Asset]:
        """Those of the symbols that cannot be both bought and sold short."""

    def fallbacks(self) -> dict[str, str]:
        """What it is making do without, by subject, in words for the operator."""

    def positions(self) -> dict[str, float]:
        """Shares by symbol; negative is short."""

    def carry(self, since: date) -> Money:
        """Dividends less borrow fees that the account itself has booked."""

    def submit(self, ticket: Ticket) -> Report:
        """Send an order once. Raises `Refused`, `DuplicateOrder` or `Unavailable`."""

    def look_up(self, order_id: str) -> Report | None:
        """An order by its client id. None only if the broker says that there is none."""

    def cancel(self, report: Report) -> None:
        """Ask for a cancel. The order may still fill, or be past cancelling: look it up."""

    def orders(self, since: datetime) -> list[Report]:
        """Everyone's orders in the account: all open ones, and all submitted since then."""
