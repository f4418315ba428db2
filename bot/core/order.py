"""An order as we record it, and as the broker reports it."""

from datetime import date, datetime
from enum import StrEnum
from typing import NamedTuple

from bot.core.record import Record

# Starts the client id of every order that any pairsbot sends.
ORDER_TAG = "pairsbot-"


class Intent(StrEnum):
    BUY_TO_OPEN = "buy_to_open"
    BUY_TO_CLOSE = "buy_to_close"
    SELL_TO_OPEN = "sell_to_open"
    SELL_TO_CLOSE = "sell_to_close"

    @staticmethod
    def of(shares: float, position: float) -> "Intent":
        return _INTENTS[shares > 0, shares * position >= 0]

    @property
    def opens(self) -> bool:
        return self.endswith("open")


_INTENTS = {(intent.startswith("buy"), intent.opens): intent for intent in Intent}


class Status(StrEnum):
    """unconfirmed -> working -> done. The broker's word revives an order from any end."""

    UNCONFIRMED = "unconfirmed"  # saved; the broker may or may not have it
    WORKING = "working"  # the broker has shown that it has it
    DONE = "done"  # ended at the broker: filled in whole, in part or not at all
    UNPRICED = "unpriced"  # done, and booked at its limit until the broker gives a usable price
    REFUSED = "refused"
    VOID = "void"  # never seen at the broker, and no longer sent
    TAKEN = "taken"  # another sender had used its id
    BOOKED = "booked"  # no order: shares that left by a merger or a write-off


_LIVE = frozenset({Status.UNCONFIRMED, Status.WORKING})


class Allocation(NamedTuple):
    """The shares of an order that are for one trade."""

    trade_id: int
    shares: int


class Ticket(Record, frozen=True):
    """A day limit order, as sent."""

    id: str
    symbol: str
    shares: int  # negative sells
    limit: float
    intent: Intent


class Order(Record, frozen=True):
    id: str
    day: date
    symbol: str
    shares: int
    limit: float
    intent: Intent
    reference: float  # the quote's midpoint, or the last price, when it was made
    allocations: list[Allocation]  # in the order that fills are given out
    created: datetime
    sent: datetime  # most recently
    status: Status = Status.UNCONFIRMED
    filled: int = 0  # booked so far; signed like `shares`
    price: float | None = None  # their average
    not_found: int = 0  # look-ups in vain since it was last sent
    message: str | None = None

    @property
    def ticket(self) -> Ticket:
        return Ticket(self.id, self.symbol, self.shares, self.limit, self.intent)

    @property
    def is_live(self) -> bool:
        return self.status in _LIVE


class Report(Record, frozen=True):
    """What the broker says of an order, ours or not."""

    id: str  # the client id
    broker_id: str
    symbol: str
    shares: int  # negative sells
    filled: int  # signed like `shares`
    price: float | None  # the average over its fills; None if it has none, or cannot be read
    is_done: bool  # the broker expects no more fills
    status: str  # the broker's own word
    submitted: datetime
    # An edit ends an order and starts another. These are the broker's ids of the two.
    replaces: str | None = None
    replaced_by: str | None = None
