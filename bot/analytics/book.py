"""The open book at a glance: what is held, what changed today, and what is near a stop."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime

from bot.analytics.status import OpenTrade, Status
from bot.analytics.steps import loss_limit
from bot.core.money import dollars
from bot.core.prints import is_jump
from bot.core.record import Record
from bot.core.records import Job
from bot.core.session import exchange_date
from bot.core.trade import Lot, Trade
from bot.core.words import counted, usd
from bot.store import queries
from bot.store.store import Store

NEAR_LOSS = 0.25  # of the loss that is allowed
NEAR_Z = 1.0
NEAR_DAYS = 3


class RecentPrices(Record, frozen=True):
    """Of the held symbols, during a session. They are only shown: no decision reads them."""

    at: datetime
    prices: dict[str, float]

    def is_newer_than_the_book(self, store: Store) -> bool:
        return exchange_date(self.at) > store.journal.state().closed_through


class Position(Record, frozen=True):
    """The lots of one stock or one cluster, in dollars."""

    symbols: list[str]
    cluster: int | None
    long: float
    short: float  # positive
    trades: int

    @property
    def net(self) -> float:
        return self.long - self.short


class NearStop(Record, frozen=True):
    trade: OpenTrade
    why: str


class Glance(Record, frozen=True):
    """Money is in dollars."""

    quoted_at: datetime | None  # None: it is valued at the last close
    unquoted: int  # stocks that are valued at their last close all the same
    equity: float
    pnl: float
    session_pnl: float | None  # since the last close, while a session is under way
    long: float
    short: float
    risk: float | None  # the joint portfolio's forecast of yearly volatility
    risk_target: float | None
    trades: list[OpenTrade]
    stocks: list[Position]  # the largest net first
    clusters: list[Position]
    near_stops: list[NearStop]
    day: date | None  # the latest session with any trading
    opened: list[Trade]
    closed: list[Trade]


def glance(store: Store, status: Status, recent: RecentPrices | None) -> Glance:
    if recent and not recent.is_newer_than_the_book(store):
        recent = None
    prices, booked = recent.prices if recent else {}, store.book.active()
    active = {key: revalued(trade, prices) for key, trade in booked.items()}
    moved = dollars(sum(trade.pnl - booked[key].pnl for key, trade in active.items()))
    shown = [_with_pnl(trade, active[trade.id]) for trade in status.open_trades]
    lots = [(trade.id, lot) for trade in active.values() for lot in trade.lots if lot.shares]
    labels = queries.latest_clusters(store)
    stocks = _positions(lots, {lot.symbol: lot.symbol for _, lot in lots}, labels)

    run, last = queries.last_settled(store, Job.EXECUTE), store.journal.last_day()
    ended = store.book.exited_since(run.day) if run else []
    is_in_session = run is not None and run.day > store.journal.state().closed_through
    pnl, settings = status.pnl + moved, store.journal.state().settings
    forecasts = store.plans.forecasts(1) if settings.get("portfolio.method") == "joint" else []
    return Glance(
        quoted_at=recent.at if recent else None,
        unquoted=sum(
            not _is_quoted(lot, prices) for lot in {o.symbol: o for _, o in lots}.values()
        ),
        equity=status.equity + moved,
        pnl=pnl,
        session_pnl=pnl - dollars(last.pnl if last else 0) if is_in_session else None,
        long=sum(stock.long for stock in stocks),
        short=sum(stock.short for stock in stocks),
        risk=forecasts[0].volatility if forecasts else None,
        risk_target=settings["portfolio.risk"] if forecasts else None,
        trades=shown,
        stocks=stocks,
        clusters=_positions(lots, labels, labels) if len(set(labels.values())) > 1 else [],
        near_stops=[NearStop(t, why) for t in shown if (why := _near_stop(t, active[t.id]))],
        day=run.day if run else None,
        opened=[t for t in (*active.values(), *ended) if run and t.entered >= run.day],
        closed=ended,
    )


def revalued(trade: Trade, prices: Mapping[str, float]) -> Trade:
    """At these prices. Without one, a lot that has seen no close is worth what it was sized on."""

    def marked(lot: Lot) -> Lot:
        if _is_quoted(lot, prices):
            return lot.replace(mark=prices[lot.symbol], believed=None)
        return lot if lot.marked else lot.replace(mark=lot.quote)

    y, x = trade.lots
    return trade.replace(lots=(marked(y), marked(x)))


def _is_quoted(lot: Lot, prices: Mapping[str, float]) -> bool:
    return lot.symbol in prices and not is_jump(prices[lot.symbol], lot.price)


def _with_pnl(shown: OpenTrade, trade: Trade) -> OpenTrade:
    pnl, room = dollars(trade.pnl), shown.to_loss_stop
    return shown.replace(pnl=pnl, to_loss_stop=None if room is None else room + pnl - shown.pnl)


def _positions(
    lots: Iterable[tuple[int, Lot]], groups: Mapping[str, object], labels: Mapping[str, int]
) -> list[Position]:
    grouped = defaultdict[object, list[tuple[int, Lot]]](list)
    for trade_id, lot in lots:
        grouped[groups.get(lot.symbol)].append((trade_id, lot))
    positions = []
    for own in grouped.values():
        symbols, values = sorted({o.symbol for _, o in own}), [dollars(o.value) for _, o in own]
        long, short = sum(v for v in values if v > 0), -sum(v for v in values if v < 0)
        positions.append(Position(symbols, labels.get(symbols[0]), long, short, len(dict(own))))
    return sorted(positions, key=lambda position: -abs(position.net))


def _near_stop(shown: OpenTrade, trade: Trade) -> str:
    if shown.exit_reason:
        return ""
    reasons, room = [], shown.to_loss_stop
    if room is not None and room <= NEAR_LOSS * (loss_limit(trade) or 0):
        reasons.append(f"{usd(abs(room))} {'from' if room > 0 else 'past'} its loss stop")
    if shown.to_stop is not None and shown.to_stop <= NEAR_Z:
        side = "from" if shown.to_stop > 0 else "past"
        reasons.append(f"{abs(shown.to_stop):.2f} deviations {side} its retest")
    if shown.max_days and (left := shown.max_days - (shown.age or 0)) <= NEAR_DAYS:
        reasons.append(f"{counted(left, 'session')} from its time limit")
    return "; ".join(reasons)
