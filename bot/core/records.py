"""The bot's own records: its state, each day's close, its jobs and what happened."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any, Literal

from bot.core.money import Money
from bot.core.reasons import Reason
from bot.core.record import Record

Mode = Literal["paper", "demo", "replay"]
Level = Literal["info", "notice", "warning"]  # info is only logged; warning needs attention


class Unmarked(Record, frozen=True):
    """A lot whose close was missing or in doubt when its day was booked."""

    day: date
    symbol: str
    shares: float
    price: float  # at which it was valued instead
    trade_id: int = 0


class BotState(Record, frozen=True):
    """What the bot must remember that is neither a trade nor an order."""

    mode: Mode
    account_id: str
    prefix: str  # of this database's client order ids
    created: datetime
    capital: Money  # equity before any P&L; it follows deposits and withdrawals
    closed_through: date  # the last day whose close is booked
    orders_checked: datetime  # the broker's orders before this have been compared with ours
    rivals_since: datetime  # another pairsbot's orders before this are dealt with
    settings: dict[str, Any]  # dotted names; no secrets
    source: dict[str, str]  # where prices, universe and benchmark come from, in words
    resting: tuple[str, ...] = ()  # pairs that may not open until the next reset
    peak_pnl: Money = 0
    carry: Money = 0  # dividends less borrow that the account itself had booked, when last asked
    unmarked: tuple[Unmarked, ...] = ()
    unbenchmarked: tuple[date, ...] = ()  # days whose benchmark return is still owed
    paused: bool = False
    paused_names: tuple[str, ...] = ()  # stocks, and pairs as A/B in alphabetical order
    halted: bool = False  # by the drawdown limit
    rival: bool = False  # a pairsbot with another book has traded the account
    intruder: bool = False  # a copy of this book has traded the account: nothing is sent

    @property
    def name(self) -> str:
        return str(self.settings.get("account.name", "pairsbot"))

    def veto(self, y: str, x: str) -> Reason | None:
        """Why the operator will not have this pair opened, if that is so."""
        excluded, paused = self.settings.get("universe.exclude", ()), self.paused_names
        if y in excluded or x in excluded:
            return Reason.EXCLUDED
        if paused and not {y, x, f"{y}/{x}", f"{x}/{y}"}.isdisjoint(paused):
            return Reason.PAIR_PAUSED
        return None

    @property
    def entry_blocks(self) -> list[Reason]:
        """The reasons in force for which nothing may open, the gravest first."""
        blocks = (Reason.INTRUDER, Reason.RIVAL, Reason.PAUSED, Reason.HALTED)
        return [reason for reason in blocks if getattr(self, reason)]


class PastSettings(Record, frozen=True):
    """Settings that a restart replaced."""

    until: datetime
    settings: dict[str, Any]


class Totals(Record, frozen=True):
    """Sums over trades since the start. The other four are parts of `pnl`."""

    pnl: Money = 0
    cost: Money = 0
    borrow: Money = 0
    dividends: Money = 0
    splits: Money = 0  # the value of shares that the broker failed to add in a split

    def unbooked(self, carry: Money) -> Money:
        """The dividends, borrow and splits that our book counts and the account does not."""
        return self.dividends - self.borrow + self.splits - carry


class Day(Record, frozen=True):
    """The book at one session's close. Money is cumulative, as in `Totals`."""

    day: date
    equity: Money  # capital + pnl
    pnl: Money
    cost: Money
    borrow: Money
    dividends: Money
    unbooked: Money  # the part of `pnl` that the broker's account does not show
    account_equity: Money | None  # None if the account could not be read that day
    long_value: Money
    short_value: Money  # positive
    open_trades: int
    drawdown: float  # from the peak that the halt watches
    benchmark_return: float | None
    suspect: bool  # a held symbol's close jumped


class Job(StrEnum):
    PREPARE = "prepare"
    EXECUTE = "execute"
    TEND = "tend"
    CLOSE = "close"
    CATCH_UP = "catch_up"


class Outcome(StrEnum):
    RUNNING = "running"
    DONE = "done"
    PARTIAL = "partial"  # it did what it could: the day goes on, and it is tried again
    MISSED = "missed"
    FAILED = "failed"


class Run(Record, frozen=True):
    """The latest attempt at one of a day's jobs."""

    day: date
    job: Job
    outcome: Outcome
    at: datetime
    error: str | None = None


class Event(Record, frozen=True):
    """Something worth telling. Those that are alerts wait in the outbox until they are sent."""

    at: datetime
    day: date
    kind: str
    subject: str  # a pair, a symbol or a job
    message: str
    level: Level
    trade_id: int | None = None
    order_id: str | None = None


class Step(StrEnum):
    """What can fail without stopping the day. The value is the kind of its trouble."""

    ACCOUNT = "account"
    ACTIONS = "corporate_actions"
    ACTIVITIES = "activities"
    ASSETS = "assets"
    BENCHMARK = "benchmark"
    CLOSES = "closes"
    HISTORY = "history"
    LOOK_UP = "look_up"
    PORTFOLIO = "portfolio"
    QUOTES = "quotes"
    RECONCILE = "reconcile"
    RESET = "reset_failed"
    RULE = "rule"
    SIZER = "sizer"


# The kinds of trouble: those of the steps, and these conditions.
TROUBLES = frozenset(
    {
        *Step,
        "account_blocked",
        "exit_stuck",
        "fallback",
        "mismatch",
        "no_entries",
        "old_prices",
        "order_stuck",
    }
)


class Trouble(Record, frozen=True):
    """Something that is wrong now. It is told once, and shown for as long as it lasts."""

    kind: str
    subject: str
    message: str
    cause: str  # the error behind it, if any; troubles that share one are told together
    since: datetime
    stops_exits: bool  # then the bot is not healthy
    is_told: bool  # a brief one ends before it is


class Request(Record, frozen=True):
    """An operator's command, waiting for whoever holds the lock."""

    id: int
    action: str
    argument: str | None
    answer: str | None  # None until it has been taken up
    ok: bool
