"""What the portfolio works from on one morning: signals, the book, and conditions at the broker."""

from collections.abc import Mapping
from datetime import date, datetime

from msgspec import field

from bot.core.broker import Asset, Block, CorporateAction
from bot.core.decision import Choice, Decisions
from bot.core.forecast import Forecast
from bot.core.pair import Reset
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.records import BotState
from bot.core.trade import Trade


class Signals(Record, frozen=True):
    """What prices up to the day before say of each pair. They know nothing of the account."""

    day: date
    reset: Reset | None  # None until one has succeeded
    held: Decisions  # a row for each held trade
    watched: Decisions  # a row for each pair of the reset, best first
    # The splits, spin-offs and mergers around the day; None if they could not be had.
    actions: list[CorporateAction] | None = None
    lacking: frozenset[str] = frozenset()  # what was missing, and may yet come today
    forecast: Forecast | None = None  # for the stocks of the reset's model

    def entry_symbols(self) -> frozenset[str]:
        """Those in which a trade may open."""
        if self.reset and self.reset.is_joint:
            return self.reset.traded_symbols
        rows = self.watched.rows_of(Choice.ENTER)
        return frozenset(symbol for row in rows for symbol in self.watched.pairs[row].key)

    def closes(self) -> dict[str, float]:
        """The last session's, which stand in for quotes until there are some."""
        prices = dict[str, float]()
        for row in (*self.held.rows(), *self.watched.rows()):
            if row.close_y and row.close_x and row.reason is not Reason.STALE_PRICE:
                prices |= {row.y: row.close_y, row.x: row.close_x}
        return prices


class Funds(Record, frozen=True):
    """In dollars."""

    equity: float
    buying_power: float
    can_open: bool = True  # the account may trade, and may sell short


class Conditions(Record, frozen=True):
    """What the market and the broker say when the orders are about to go."""

    now: datetime
    deadline: datetime  # for entries
    prices: dict[str, float] = field(default_factory=dict)  # fresh enough to size on
    funds: Funds | None = None  # None if anything that an entry needs went unanswered
    restricted: dict[str, Asset] = field(default_factory=dict)  # cannot be traded both ways


class Outlook(Record, frozen=True):
    """The latest signals. `plan` puts them through the portfolio, as `execute` will."""

    signals: Signals
    conditions: Conditions | None = None  # as expected, on the last closes
    is_executed: bool = False
    waiting: frozenset[str] = frozenset()  # the entries that still lack a quote, or an answer
    deferred: frozenset[int] = frozenset()  # trades that a suspect price put off today


class Holdings(Record, frozen=True):
    """The book, as far as the portfolio needs it."""

    trades: Mapping[int, Trade]  # the unfinished ones
    blocks: Mapping[str, Block]
    state: BotState
    next_id: int
    equity: float  # by the book, at its last marks
    tried: frozenset[tuple[str, str]] = frozenset()  # pairs that have had their turn earlier today
    is_retry: bool = False  # for waiting entries: these signals have had their pass at the exits
