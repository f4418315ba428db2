"""What a run came to. Every headline figure is defined here, once."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bot.core.decision import Choice
from bot.core.money import dollars
from bot.core.reasons import in_words
from bot.stats import performance
from bot.stats.arrays import Floats
from bot.store.store import Store
from bot.strategy.funnel import why_empty
from bot.views.luck import flattery, judge, sharpe_interval
from bot.views.tables import equity_table, orders_hash, orders_table, trades_table

SUSPECTS_NAMED = 5
STILL_OPEN = "still_open"


@dataclass
class Results:
    """`equity`, `trades` and `orders` are DataFrames; `summary` is a dict of plain values."""

    store: Store

    @cached_property
    def equity(self) -> pd.DataFrame:
        return equity_table(self.store)

    @cached_property
    def trades(self) -> pd.DataFrame:
        return trades_table(self.store)

    @cached_property
    def orders(self) -> pd.DataFrame:
        return orders_table(self.store)

    @cached_property
    def growth(self) -> Floats:
        """What one dollar became: 1 at the start, and then at each close."""
        return compounded(self.equity["return"])

    @cached_property
    def benchmark_growth(self) -> Floats | None:
        """The same for the benchmark. A day without its price counts as unchanged."""
        returns = self.equity["benchmark_return"]
        return compounded(returns.fillna(0)) if returns.notna().any() else None

    @cached_property
    def monthly_returns(self) -> "pd.Series[float]":
        months = self.equity["date"].dt.to_period("M")
        return (1 + self.equity["return"]).groupby(months).prod() - 1

    @cached_property
    def finished(self) -> pd.DataFrame:
        """The trades that have ended, with the sessions from entry to exit as `days`."""
        trades, sessions = self.trades.dropna(subset="exit_date"), self.equity["date"]
        entries, exits = (sessions.searchsorted(trades[end]) for end in ("entry_date", "exit_date"))
        return trades.assign(days=exits - entries)

    def pnl_by(self, column: str) -> pd.DataFrame:
        """`pnl` and the number of `trades` for each value of a trades column, best first."""
        groups = self.trades["pnl"].astype(float).groupby(self.trades[column].fillna(STILL_OPEN))
        table = pd.DataFrame({"pnl": groups.sum(), "trades": groups.size()})
        return table.sort_values("pnl", ascending=False, kind="stable")

    @cached_property
    def summary(self) -> dict[str, Any]:
        equity, totals = self.equity, self.store.book.totals()
        capital = dollars(self.store.journal.state().capital)
        if len(equity):  # deposits and withdrawals change it later
            capital = round(float(equity["equity"].iloc[0] - equity["pnl"].iloc[0]), 6)
        net, gross = equity["return"].to_numpy(), equity["gross_return"].to_numpy()
        growth, market, finished = self.growth, self.benchmark_growth, self.finished
        days = equity["date"].dt.strftime("%Y-%m-%d").tolist()
        figures = {
            "first_date": days[0] if days else None,
            "last_date": days[-1] if days else None,
            "days": len(days),
            "trades": len(self.trades),
            "start_equity": capital,
            "end_equity": round(float(equity["equity"].iloc[-1]), 2) if days else capital,
            "total_return": float(growth[-1] - 1),
            "total_return_gross": float(np.prod(1 + gross) - 1),
            "annual_return": performance.annual_return(net),
            "volatility": performance.volatility(net),
            **judge(net),
            "sharpe_gross": performance.sharpe(gross),
            "sharpe_gross_interval": sharpe_interval(gross),
            "sharpe_error": performance.sharpe_error(net),
            "max_drawdown": performance.max_drawdown(growth),
            "benchmark_return": None if market is None else float(market[-1] - 1),
            "beta": performance.beta(net, equity["benchmark_return"]),
            "pnl": round(dollars(totals.pnl), 2),
            **self._best_parts(dollars(totals.pnl)),
            "win_rate": float((finished["pnl"] > 0).mean()),
            "median_days_held": float(finished["days"].median()),
            "costs": round(dollars(totals.cost), 2),
            "borrow": round(dollars(totals.borrow), 2),
            "halts": [str(event.day) for event in self.store.journal.events_of("halt")],
            "suspect_trades": self.trades.loc[self.trades["suspect"].astype(bool), "id"].tolist(),
            "orders_hash": orders_hash(self.orders),
            "source": self.store.journal.state().source,
        }
        figures["notes"] = self._notes(figures) + flattery(self.store)
        return {name: _defined(value) for name, value in figures.items()}

    def _best_parts(self, pnl: float) -> dict[str, Any]:
        """The day and the pair that earned most. Only a profit has shares."""

        def best(label: str, gains: "pd.Series[float]") -> dict[str, Any] | None:
            if gains.empty or (gain := float(gains.max())) <= 0:
                return None
            share = gain / pnl if pnl > 0 else None
            return {label: str(gains.idxmax()), "pnl": round(gain, 2), "share": share}

        totals = self.equity["pnl"].set_axis(self.equity["date"].dt.date)
        return {
            "best_day": best("date", totals - totals.shift(fill_value=0)),
            "best_pair": best("pair", self.pnl_by("pair")["pnl"]),
        }

    def _notes(self, figures: dict[str, Any]) -> list[str]:
        """What a reader must know before believing the figures."""
        notes = []
        if figures["days"] and not figures["trades"]:
            notes.append(self._why_no_trades())
        if halts := figures["halts"]:
            notes.append(f"the drawdown limit halted entries on {', '.join(halts)}")
        if figures["suspect_trades"]:
            suspects = self.trades[self.trades["suspect"]].sort_values(
                "pnl", key=abs, ascending=False
            )
            named = suspects.head(SUSPECTS_NAMED)
            names = zip(named["pair"], named["entry_date"], named["pnl"], strict=True)
            notes.append(
                f"{len(suspects)} trade(s), worth {suspects['pnl'].sum():+,.0f} USD, rest on a "
                "one-day price jump that may be false; the largest: "
                + ", ".join(f"{pair} from {day.date()} ({pnl:+,.0f})" for pair, day, pnl in names)
            )
        return notes

    def _why_no_trades(self) -> str:
        plans = self.store.plans
        resets = plans.resets()
        if resets and not any(reset.pairs for reset in resets):
            return why_empty(resets[-1].funnel) or ""
        if skipped := plans.reason_counts(Choice.SKIP):
            return f"no trades: every signal was skipped, mostly as {in_words(next(iter(skipped)))}"
        return "no trades: pairs were chosen, but none passed the entry level; lower signal.entry"


def compounded(returns: ArrayLike) -> Floats:
    return np.cumprod(np.append(1.0, 1 + np.asarray(returns, float)))


def _defined(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
