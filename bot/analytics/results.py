"""What a run came to. Every headline figure is defined here, once."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bot.analytics.bias import bias_warnings_of
from bot.analytics.period import TOTALS, equity_within, orders_within, trades_within
from bot.analytics.returns import compounded
from bot.analytics.significance import Significance, sharpe_interval, significance
from bot.analytics.tables import equity_table, orders_hash, orders_table, trades_table
from bot.core.decision import Choice, Entries
from bot.core.money import dollars, money
from bot.core.record import Record, plain
from bot.core.records import Totals
from bot.core.words import counted
from bot.stats import performance
from bot.stats.arrays import Floats
from bot.store import queries
from bot.store.store import Store
from bot.strategy.funnel import why_empty

SUSPECTS_NAMED = 5
STILL_OPEN = "still_open"
T = TypeVar("T")


class BestDay(Record, frozen=True):
    date: date
    pnl: float
    share: float | None  # of the profit, if there is one


class BestPair(Record, frozen=True):
    pair: str
    pnl: float
    share: float | None


class Summary(Significance, frozen=True):
    """Money is in dollars. A figure that is undefined is NaN."""

    first_date: date | None
    last_date: date | None
    days: int
    trades: int
    skipped: dict[str, int]  # entries that were wanted and not made, by reason, commonest first
    entries: Entries
    start_equity: float
    end_equity: float
    total_return: float
    total_return_gross: float
    annual_return: float
    volatility: float
    sharpe_gross: float
    sharpe_gross_interval: list[float] | None
    sharpe_error: float
    max_drawdown: float
    benchmark_return: float | None
    beta: float
    pnl: float
    best_day: BestDay | None
    best_pair: BestPair | None
    win_rate: float
    median_days_held: float
    costs: float
    borrow: float
    halts: list[date]
    suspect_trades: list[int]
    orders_hash: str
    source: dict[str, str]
    notes: list[str]  # what a reader must know before believing the figures


@dataclass
class Results:
    """`equity`, `trades` and `orders` are DataFrames; `summary` is `figures` as a plain dict.

    Within a period, money counts from the close before it, and each trade has what it made in it.
    """

    store: Store
    first: date = date.min
    last: date = date.max

    @cached_property
    def whole(self) -> "Results | None":
        """The run that this is a period of."""
        return None if (self.first, self.last) == (date.min, date.max) else Results(self.store)

    @cached_property
    def span(self) -> tuple[date, date]:
        """A period's first and last close. The whole run has no bounds."""
        days = self.equity["date"].dt.date
        return (days.iloc[0], days.iloc[-1]) if self.whole else (self.first, self.last)

    @cached_property
    def equity(self) -> pd.DataFrame:
        if self.whole:
            return equity_within(self.whole.equity, self.first, self.last)
        return equity_table(self.store)

    @cached_property
    def trades(self) -> pd.DataFrame:
        if self.whole:
            return trades_within(self.store, self.whole.trades, *self.span)
        return trades_table(self.store)

    @cached_property
    def orders(self) -> pd.DataFrame:
        if self.whole:
            return orders_within(self.whole.orders, *self.span)
        return orders_table(self.store)

    @cached_property
    def totals(self) -> Totals:
        if self.whole:
            return Totals(**{name: money(self.equity[name].iloc[-1]) for name in TOTALS})
        return self.store.book.totals()

    @cached_property
    def unattributed(self) -> float:
        """A period's P&L that none of its trades shows, as from a dividend booked after an exit."""
        return round(dollars(self.totals.pnl) - float(self.trades["pnl"].sum()), 4)

    @cached_property
    def growth(self) -> Floats:
        return compounded(self.equity["return"])

    @cached_property
    def benchmark_growth(self) -> Floats | None:
        """A day without the benchmark's price counts as unchanged."""
        returns = self.equity["benchmark_return"]
        return compounded(returns.fillna(0)) if returns.notna().any() else None

    @cached_property
    def monthly_returns(self) -> "pd.Series[float]":
        months = self.equity["date"].dt.to_period("M")
        return (1 + self.equity["return"]).groupby(months).prod() - 1

    @cached_property
    def finished(self) -> pd.DataFrame:
        """The trades that have ended, with the sessions from entry to exit as `days`."""
        if self.whole:
            ended = self.whole.finished
            return ended[ended["id"].isin(self.trades.dropna(subset="exit_date")["id"])]
        trades, sessions = self.trades.dropna(subset="exit_date"), self.equity["date"]
        entries, exits = (sessions.searchsorted(trades[end]) for end in ("entry_date", "exit_date"))
        return trades.assign(days=exits - entries)

    def pnl_by(self, column: str) -> pd.DataFrame:
        """`pnl` and the number of `trades` for each value of a trades column, best first."""
        groups = self.trades["pnl"].astype(float).groupby(self.trades[column].fillna(STILL_OPEN))
        table = pd.DataFrame({"pnl": groups.sum(), "trades": groups.size()})
        return table.sort_values("pnl", ascending=False, kind="stable")

    @cached_property
    def by_pair(self) -> pd.DataFrame:
        return self.pnl_by("pair")

    @cached_property
    def summary(self) -> dict[str, Any]:
        return dict(plain(self.figures))

    @cached_property
    def figures(self) -> Summary:
        equity, totals = self.equity, self.totals
        capital = dollars(self.store.journal.state().capital)
        if len(equity):  # deposits and withdrawals change it later
            capital = round(float(equity["equity"].iloc[0] - equity["pnl"].iloc[0]), 6)
        net, gross = equity["return"].to_numpy(), equity["gross_return"].to_numpy()
        growth, market, finished = self.growth, self.benchmark_growth, self.finished
        days, pnl = equity["date"].dt.date.tolist(), dollars(totals.pnl)
        gains = pd.Series(np.diff(equity["pnl"], prepend=0), days)
        halts = [event.day for event in self.store.journal.events_of("halt")]
        halts = [day for day in halts if self.first <= day <= self.last]
        suspects = self.trades[self.trades["suspect"]]
        entries = self.store.entries(self.first, self.last)
        return Summary(
            first_date=days[0] if days else None,
            last_date=days[-1] if days else None,
            days=len(days),
            trades=len(self.trades),
            skipped=entries.skipped,
            entries=entries,
            start_equity=capital,
            end_equity=round(float(equity["equity"].iloc[-1]), 2) if days else capital,
            total_return=float(growth[-1] - 1),
            total_return_gross=float(np.prod(1 + gross) - 1),
            annual_return=performance.annual_return(net),
            volatility=performance.volatility(net),
            **significance(net).as_dict(),
            sharpe_gross=performance.sharpe(gross),
            sharpe_gross_interval=sharpe_interval(gross),
            sharpe_error=performance.sharpe_error(net),
            max_drawdown=performance.max_drawdown(growth),
            benchmark_return=None if market is None else float(market[-1] - 1),
            beta=performance.beta(net, equity["benchmark_return"]),
            pnl=round(pnl, 2),
            best_day=_best(BestDay, gains, pnl),
            best_pair=_best(BestPair, self.by_pair["pnl"], pnl),
            win_rate=float((finished["pnl"] > 0).mean()),
            median_days_held=float(finished["days"].median()),
            costs=round(dollars(totals.cost), 2),
            borrow=round(dollars(totals.borrow), 2),
            halts=halts,
            suspect_trades=suspects["id"].tolist(),
            orders_hash=orders_hash(self.store, *self.span),
            source=self.store.journal.state().source,
            notes=self._notes(halts, suspects) + bias_warnings_of(self.store),
        )

    def _notes(self, halts: list[date], suspects: pd.DataFrame) -> list[str]:
        notes = []
        if len(self.equity) and self.trades.empty:
            notes.append(
                "no trade was held in this period" if self.whole else self._why_no_trades()
            )
        if rest := round(self.unattributed, 2):
            notes.append(f"{rest:+,.2f} USD of this period's P&L cannot be put down to its trades")
        if halts:
            notes.append(f"the drawdown limit halted entries on {', '.join(map(str, halts))}")
        if len(suspects):
            named = suspects.sort_values("pnl", key=abs, ascending=False).head(SUSPECTS_NAMED)
            names = zip(named["pair"], named["entry_date"], named["pnl"], strict=True)
            notes.append(
                f"a one-day price jump that may be false is behind "
                f"{counted(len(suspects), 'trade')}, worth {suspects['pnl'].sum():+z,.0f} USD; "
                "the largest: "
                + ", ".join(f"{pair} from {day.date()} ({pnl:+,.0f})" for pair, day, pnl in names)
            )
        return notes

    def _why_no_trades(self) -> str:
        funnels = list(queries.funnels(self.store).values())
        if funnels and not any(funnel["chosen"] for funnel in funnels):
            return why_empty(funnels[-1]) or ""
        if skipped := self.store.plans.reason_counts(Choice.SKIP):
            return f"no trades: every signal was skipped, mostly as {next(iter(skipped)).words}"
        return "no trades: pairs were chosen, but none passed the entry level; lower signal.entry"


def _best(kind: Callable[..., T], gains: "pd.Series[float]", pnl: float) -> T | None:
    if gains.empty or (gain := float(gains.max())) <= 0:
        return None
    return kind(gains.idxmax(), round(gain, 2), gain / pnl if pnl > 0 else None)
