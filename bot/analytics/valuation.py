"""What open trades are shown to be worth between two closes. The book's own marks stay."""

from collections.abc import Mapping
from datetime import datetime

from bot.core.prints import is_jump
from bot.core.record import Record
from bot.core.session import exchange_date
from bot.core.trade import Lot, Trade
from bot.store.store import Store


class RecentPrices(Record, frozen=True):
    """Of the held symbols, during a session. They are only shown: no decision reads them."""

    at: datetime
    prices: dict[str, float]

    def is_newer_than_the_book(self, store: Store) -> bool:
        return exchange_date(self.at) > store.journal.state().closed_through


def revalued(trade: Trade, prices: Mapping[str, float]) -> Trade:
    """At these prices. Without one, a lot that has seen no close is worth what it was sized on."""

    def marked(lot: Lot) -> Lot:
        if is_quoted(lot, prices):
            return lot.replace(mark=prices[lot.symbol], believed=None)
        return lot if lot.marked else lot.replace(mark=lot.quote)

    y, x = trade.lots
    return trade.replace(lots=(marked(y), marked(x)))


def is_quoted(lot: Lot, prices: Mapping[str, float]) -> bool:
    return lot.symbol in prices and not is_jump(prices[lot.symbol], lot.price)
