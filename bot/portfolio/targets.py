"""The portfolio stage. `execute`, `plan` and the dashboard all call this one function."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bot.core.decision import Decisions
from bot.core.errors import InputError
from bot.core.forecast import BookForecast
from bot.core.outlook import Conditions, Holdings, Signals
from bot.core.settings import Settings
from bot.core.trade import Trade
from bot.portfolio.draft import Draft
from bot.portfolio.independent import independent
from bot.portfolio.joint import joint, reweighed
from bot.portfolio.user_sizer import UserSizer


class Targets(NamedTuple):
    held: Decisions  # a reason for each held trade
    watched: Decisions  # and for each watched pair without one
    trades: dict[int, Trade]  # those that are new or have changed, by id
    waiting: frozenset[str]  # entries whose obstacle may be gone within minutes
    book: BookForecast | None  # from the joint portfolio
    failure: InputError | None  # of a user's sizer


class NetOrder(NamedTuple):
    symbol: str
    shares: int  # negative sells
    price: float
    pairs: list[str]


def choose_targets(
    signals: Signals, holdings: Holdings, conditions: Conditions, settings: Settings
) -> Targets:
    draft = Draft(signals, holdings, conditions, settings)
    draft.apply_stops()
    sizer = UserSizer(draft) if settings.sizing.sizer else None
    if sizer:
        sizer.close()
    model, book = signals.reset and signals.reset.model, None
    if model and signals.forecast:
        book = joint(draft, model, signals.forecast)
    if not (book and signals.reset and signals.reset.is_joint):
        independent(draft)  # without signals of its own it opens nothing, but gives each a reason
    if sizer:
        sizer.open()
        if book and model and signals.forecast:
            book = reweighed(book, draft, model, signals.forecast)
    failure = sizer.failure if sizer else None
    return Targets(
        draft.held, draft.watched, draft.changed, frozenset(draft.waiting), book, failure
    )


def sendable(orders: Iterable[NetOrder], holdings: Holdings) -> list[NetOrder]:
    """Those that execution will not hold back."""
    blocked = {symbol for symbol, block in holdings.blocks.items() if block.stops_exits}
    return [] if holdings.state.intruder else [o for o in orders if o.symbol not in blocked]


def net_orders(trades: Iterable[Trade], prices: Mapping[str, float]) -> list[NetOrder]:
    """What must be traded in each symbol to bring these trades to their targets."""
    wanting = defaultdict[str, list[Trade]](list)
    for trade in trades:
        for lot in trade.lots:
            if lot.gap:
                wanting[lot.symbol].append(trade)
    orders = []
    for symbol, group in sorted(wanting.items()):
        lots = [own for trade in group if (own := trade.lot(symbol))]
        if shares := sum(lot.gap for lot in lots):
            names = [trade.pair.name for trade in group]
            orders.append(NetOrder(symbol, shares, prices.get(symbol, lots[0].price), names))
    return orders
