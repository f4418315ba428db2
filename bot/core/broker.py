"""What brokers and market data tell us, and what we conclude about symbols in the account."""

from datetime import date, datetime, timedelta
from typing import Literal

from bot.core.errors import Unavailable
from bot.core.money import Money
from bot.core.record import Record

MIN_EQUITY_TO_SHORT = 2000  # dollars
MAX_QUOTE_AGE = timedelta(minutes=2)
MAX_TRADE_AGE = timedelta(minutes=30)
MAX_QUOTE_WIDTH = 0.01


class Account(Record, frozen=True):
    id: str
    equity: Money
    buying_power: Money  # for positions held overnight
    can_trade: bool = True
    can_short: bool = True
    is_invested: bool = False  # its equity is known not to be all cash


class Asset(Record, frozen=True):
    tradable: bool = True
    shortable: bool = True


class Quote(Record, frozen=True):
    """The best bid and ask and the last trade, unadjusted. Zero means that there is none."""

    bid: float = 0.0
    ask: float = 0.0
    quoted: datetime | None = None
    last: float = 0.0
    traded: datetime | None = None

    def is_usable(self, now: datetime) -> bool:
        return (
            self.quoted is not None
            and now - self.quoted <= MAX_QUOTE_AGE
            and 0 < self.bid <= self.ask <= self.bid * (1 + MAX_QUOTE_WIDTH)
        )

    def touch(self, shares: int, now: datetime) -> float | None:
        """What an order for these shares would pay or get."""
        if self.is_usable(now):
            return self.ask if shares > 0 else self.bid
        return self.price(now)

    def price(self, now: datetime) -> float | None:
        """A price fresh enough to size on."""
        if self.is_usable(now):
            return (self.bid + self.ask) / 2
        if self.last > 0 and self.traded is not None and now - self.traded <= MAX_TRADE_AGE:
            return self.last
        return None


class CorporateAction(Record, frozen=True):
    symbol: str
    kind: Literal["dividend", "split", "spin_off", "merger", "rename"]  # delistings are mergers
    day: date  # the ex-date: the first session on the new terms
    ratio: float = 1.0  # split: new shares for each old one
    cash: float | None = None  # value for each share; None where it is not known
    new_symbol: str | None = None

    @property
    def key(self) -> tuple[str, str, date]:
        return self.symbol, self.kind, self.day


class ActionsIncomplete(Unavailable):
    """One source of corporate actions failed. `known` is what the other gave."""

    def __init__(self, cause: str, known: list[CorporateAction]) -> None:
        super().__init__(cause)
        self.known = known


class RawBar(Record, frozen=True):
    """A session's prices as they traded. The open may be NaN."""

    day: date
    open: float
    close: float


class Block(Record, frozen=True):
    """Why a symbol is not traded freely."""

    symbol: str
    kind: Literal["outside_shares", "outside_order", "mismatch"]
    outside: float  # the account's shares that are known not to be ours
    detail: str

    @classmethod
    def of_outside_shares(cls, symbol: str, shares: float) -> "Block":
        detail = f"the account has {shares:g} shares that are not the bot's"
        return cls(symbol, "outside_shares", shares, detail)

    @property
    def stops_exits(self) -> bool:
        return self.kind != "outside_shares"
