"""`/metrics`: the values of `pairsbot status`, for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bot.analytics.status import Status, Unstarted
from bot.core.session import moment

_OF_A_TRADE = {
    "z": ("trade_z", "The latest z-score of an open trade"),
    "pnl": ("trade_pnl_dollars", "An open trade's P&L at the last close"),
    "age": ("trade_age_sessions", "Sessions since an open trade was entered"),
}


def metrics(status: Status | Unstarted) -> bytes:
    return generate_latest(_Gauges(status))


@dataclass
class _Gauges(Collector):
    status: Status | Unstarted

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, value, meaning in _readings(self.status):
            if value is not None:
                yield GaugeMetricFamily(f"pairsbot_{name}", meaning, float(value))
        for key, (name, meaning) in _OF_A_TRADE.items():
            family = GaugeMetricFamily(f"pairsbot_{name}", meaning, labels=["pair"])
            # By pair, not by trade, so that series do not pile up over the years.
            found = {trade.pair: getattr(trade, key) for trade in self.status.open_trades}
            for pair, value in found.items():
                if value is not None:
                    family.add_metric([pair], value)
            yield family


def _readings(status: Status | Unstarted) -> Iterator[tuple[str, float | None, str]]:
    health = status.health
    next_at = datetime.fromisoformat(health.next_at).timestamp() if health.next_at else None
    yield "healthy", health.problem is None, "1 while /healthz answers 200"
    yield "attention", len(status.attention), "Things that need attention"
    yield "next_job_timestamp_seconds", next_at, "When the next job is due"
    if isinstance(status, Unstarted):
        return
    last_close = moment(status.last_close).timestamp() if status.last_close else None
    yield "last_close_timestamp_seconds", last_close, "The start of the last day that is booked"
    yield "paused", status.paused, "1 while the operator has paused entries"
    yield "halted", status.halted, "1 while the drawdown limit halts entries"
    yield "equity_dollars", status.equity, "Capital plus P&L"
    yield "pnl_dollars", status.pnl, "P&L since the start, after costs"
    yield "costs_dollars", status.costs, "Lost on fills since the start"
    yield "borrow_dollars", status.borrow, "Paid for borrow since the start"
    yield "drawdown_ratio", status.drawdown, "Against the peak that the halt watches; 0 or less"
    yield "long_dollars", status.exposure.long, "The value of all long lots"
    yield "short_dollars", status.exposure.short, "The value of all short lots"
    yield "open_trades", len(status.open_trades), "Trades that have not ended"
    yield "live_orders", status.live_orders, "Orders that are working or unconfirmed"
    yield "blocked_symbols", len(status.blocked_symbols), "Symbols that may not be traded"
    yield "unsent_alerts", status.unsent_alerts, "Alerts waiting in the outbox"
