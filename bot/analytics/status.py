"""`pairsbot status`: is it alive, what does it hold, and does anything need attention?

The dashboard's first page and /metrics show these same values.
"""

from datetime import date

import numpy as np

from bot.analytics.bias import bias_warnings_of
from bot.analytics.morning import NOT_STARTED, Morning, latest_morning
from bot.analytics.returns import daily_returns
from bot.analytics.significance import Significance, significance
from bot.analytics.steps import loss_limit, nearest_first
from bot.analytics.valuation import revalued
from bot.core.decision import Choice, Decision
from bot.core.health import Health
from bot.core.money import dollars
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.records import TROUBLES, Mode
from bot.core.trade import Stage, Trade
from bot.core.words import counted
from bot.store import queries
from bot.store.store import Store
from bot.strategy.funnel import why_empty

# Warnings of these kinds describe a state. It is shown for as long as it lasts, and no longer.
_LASTING = {"halt", "intruder", "rival", "no_pairs", "job_failed", *TROUBLES}


class Leg(Record, frozen=True):
    symbol: str
    shares: int


class OpenTrade(Record, frozen=True):
    id: int
    pair: str
    stage: Stage
    long: Leg
    short: Leg
    entry_date: date
    entry_z: float | None
    z: float | None
    pnl: float
    age: int | None  # in sessions
    max_days: int | None
    to_exit: float | None  # in deviations
    to_stop: float | None
    to_loss_stop: float | None  # in dollars
    exit_reason: Reason | None
    margin: float | None  # as `Decision.margin`


class WatchedPair(Record, frozen=True):
    pair: str
    z: float | None
    choice: Choice
    reason: Reason
    margin: float | None


class Exposure(Record, frozen=True):
    long: float
    short: float
    gross: float | None  # as a share of equity


class Unstarted(Record, frozen=True):
    """The status of a bot that has not finished its first start."""

    health: Health
    attention: list[str]
    name: str = "pairsbot"
    mode: None = None
    config_notice: None = None
    open_trades: tuple[OpenTrade, ...] = ()
    watched: tuple[WatchedPair, ...] = ()


class Status(Significance, frozen=True):
    """Money is in dollars."""

    name: str
    mode: Mode
    source: dict[str, str]
    health: Health
    paused: bool
    paused_names: tuple[str, ...]  # pairs and stocks
    halted: bool
    last_close: date | None
    equity: float
    pnl: float
    day_pnl: float | None
    costs: float
    borrow: float
    drawdown: float
    exposure: Exposure
    days: int
    decided_for: date | None
    open_trades: list[OpenTrade]
    watched: list[WatchedPair]  # the nearest to an entry first
    live_orders: int
    blocked_symbols: list[str]
    unsent_alerts: int
    attention: list[str]
    config_notice: str | None  # the config file differs from what is running
    notes: list[str]


def status(store: Store, health: Health) -> Status | Unstarted:
    if store.journal.is_new():
        return Unstarted(health, [line for line in (health.problem, NOT_STARTED) if line])

    state, ahead, totals = store.journal.state(), latest_morning(store), store.book.totals()
    last, booked = store.journal.last_day(), store.book.active()
    active = [revalued(trade, {}) for trade in booked.values()]
    totals = totals.replace(pnl=totals.pnl + sum(t.pnl - booked[t.id].pnl for t in active))
    equities, pnls = np.array(queries.equity_and_pnl(store), float).reshape(-1, 2).T
    gains = np.diff(pnls, prepend=0)
    equity = dollars(state.capital + totals.pnl)
    values = [dollars(lot.value) for trade in active for lot in trade.lots]
    long, short = sum(v for v in values if v > 0), -sum(v for v in values if v < 0)
    readings = {decision.trade_id: decision for decision in ahead.decisions}
    gross = (long + short) / equity if equity > 0 else None
    return Status(
        name=state.name,
        mode=state.mode,
        source=state.source,
        health=health,
        paused=state.paused,
        paused_names=state.paused_names,
        halted=state.halted,
        last_close=last.day if last else None,
        equity=equity,
        pnl=dollars(totals.pnl),
        day_pnl=dollars(gains.item(-1)) if last else None,
        costs=dollars(totals.cost),
        borrow=dollars(totals.borrow),
        drawdown=0 - last.drawdown if last else 0.0,
        exposure=Exposure(long, short, gross),
        days=len(pnls),
        **significance(daily_returns(equities, pnls)).as_dict(),
        decided_for=ahead.day,
        open_trades=[_open_trade(trade, readings.get(trade.id), ahead) for trade in active],
        watched=[
            WatchedPair(d.pair, d.z, d.choice, d.reason, d.margin)
            for d in sorted(ahead.decisions, key=nearest_first)
            if d.choice not in (Choice.HOLD, Choice.EXIT) and d.trade_id not in store.book.active()
        ],
        live_orders=len(store.orders.live()),
        blocked_symbols=sorted(store.book.blocks()),
        unsent_alerts=queries.unsent_alerts(store),
        attention=_attention(store, health, ahead),
        config_notice=health.config_notice,
        notes=bias_warnings_of(store),
    )


def _open_trade(trade: Trade, decision: Decision | None, ahead: Morning) -> OpenTrade:
    """A trade on its way out has no distances."""
    if decision and decision.pair != trade.pair.name:
        decision = None  # a preview's entry, whose id another trade took
    z, stops = decision.z if decision else None, trade.parameters.stops
    long, short = trade.long_and_short
    is_leaving = decision is not None and decision.choice is Choice.EXIT and ahead.is_ahead
    to_stop = to_loss_stop = None
    if z is not None and stops.retest_z is not None and not trade.parameters.is_joint:
        to_stop = stops.retest_z - abs(z)
    if trade.is_held and trade.opened and (limit := loss_limit(trade)) is not None:
        to_loss_stop = limit + dollars(trade.pnl)
    return OpenTrade(
        id=trade.id,
        pair=trade.pair.name,
        stage=trade.stage,
        long=Leg(long.symbol, long.shares),
        short=Leg(short.symbol, short.shares),
        entry_date=trade.entered,
        entry_z=trade.entry_z,
        z=z,
        pnl=dollars(trade.pnl),
        age=int(decision.age or 0) if decision else None,
        max_days=trade.max_days,
        to_exit=decision.to_exit if decision else None,
        to_stop=to_stop,
        to_loss_stop=to_loss_stop,
        exit_reason=trade.exit_reason or (decision.reason if decision and is_leaving else None),
        margin=decision.margin if decision else None,
    )


def _attention(store: Store, health: Health, ahead: Morning) -> list[str]:
    state, reset = store.journal.state(), store.plans.last_reset()
    # A replay has no daemon, and a demo is meant to end.
    is_daemon_expected = state.mode == "paper" or health.running
    lines = [health.problem] if is_daemon_expected and health.problem else []
    lines += [reason.words for reason in state.entry_blocks]
    lines += [
        f"{run.job} failed for {run.day}: {run.error}"
        for run in queries.failed_runs(store, state.closed_through)
    ]
    troubles = store.journal.troubles().values()
    lines += [trouble.message for trouble in troubles if trouble.kind != "mismatch"]
    lines += [
        f"{block.symbol} is blocked: {block.detail}" for block in store.book.blocks().values()
    ]
    recent = store.journal.events(since=state.closed_through)
    for trade in store.book.active().values():
        left = ", ".join(f"{lot.gap:+} {lot.symbol}" for lot in trade.lots if lot.gap)
        if left and not health.running:  # else it is being seen to
            lines.append(f"{trade.pair.name} is {trade.stage}, with {left} still to trade")
    funnel = ahead.reset.funnel if ahead.reset else reset.funnel if reset else {}
    if emptied := why_empty(funnel):
        lines.append(emptied)
    # A running daemon holds alerts back for a moment, to send them together.
    if unsent := queries.unsent_alerts(store, only_refused=health.running):
        lines.append(f"{counted(unsent, 'alert')} not delivered yet")
    return lines + [
        f"{event.day}: {event.message}"
        for event in recent
        if event.level == "warning" and event.kind not in _LASTING
    ]
