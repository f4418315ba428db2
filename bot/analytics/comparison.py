"""Runs side by side on the days that they share, and whether they differ by more than luck."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import combinations
from statistics import NormalDist

import numpy as np
import pandas as pd

from bot.analytics.results import Results, Summary
from bot.analytics.significance import FEWEST_DAYS
from bot.analytics.tables import orders_hash
from bot.core.record import Record
from bot.stats.performance import sharpe
from bot.stats.sharpe_difference import difference_error

LEVEL = 0.05  # the chance of calling any difference real when none is
ROUNDING = 1e-12  # of a daily return


class Column(Summary, frozen=True):
    """Its figures are of the shared days. `orders_hash` is of its whole run."""

    name: str


class Difference(Record, frozen=True):
    first: str
    second: str
    correlation: float  # of daily returns
    sharpe_difference: float  # the second's less the first's
    interval: list[float] | None
    pvalue: float  # multiplied by the number of differences (Bonferroni)
    beyond_luck: bool
    verdict: str


class ComparisonSummary(Record, frozen=True):
    first_date: date
    last_date: date
    days: int
    strategies: list[Column]
    differences: list[Difference]
    notes: list[str]


@dataclass(repr=False)
class Comparison:
    runs: Mapping[str, Results]  # each cut to the shared days

    @cached_property
    def returns(self) -> pd.DataFrame:
        """Daily and after costs: dates x strategies."""
        each = {name: run.equity.set_index("date")["return"] for name, run in self.runs.items()}
        return pd.concat(each, axis=1, join="inner")

    @cached_property
    def correlations(self) -> pd.DataFrame:
        return self.returns.corr()

    @cached_property
    def figures(self) -> ComparisonSummary:
        columns = [_column(name, run) for name, run in self.runs.items()]
        couples, days = list(combinations(self.runs, 2)), pd.DatetimeIndex(self.returns.index).date
        differences = [self._difference(*couple, len(couples)) for couple in couples]
        return ComparisonSummary(
            days[0], days[-1], len(days), columns, differences, _notes(columns)
        )

    def _difference(self, first: str, second: str, tests: int) -> Difference:
        a, b = (self.returns[name].to_numpy() for name in (first, second))
        head = first, second, float(self.correlations[first][second])
        if np.allclose(a, b, rtol=0, atol=ROUNDING):
            verdict = f"{second} and {first} had the same return on every day"
            return Difference(*head, 0.0, [0.0, 0.0], 1.0, False, verdict)
        gap, error = sharpe(b) - sharpe(a), difference_error(a, b)
        if not error > 0:
            verdict = f"{second} cannot be set against {first}: equity has not moved on enough days"
            return Difference(*head, math.nan, None, math.nan, False, verdict)
        margin = error * NormalDist().inv_cdf(1 - LEVEL / 2 / tests)
        pvalue = min(2 * tests * NormalDist().cdf(-abs(gap) / error), 1.0)
        is_real = pvalue < LEVEL and len(a) >= FEWEST_DAYS
        side = "above" if gap > 0 else "below"
        verdict = f"the Sharpe ratio of {second} is {abs(gap):.2f} {side} that of {first}, which "
        verdict += "is more than luck would give" if is_real else "cannot be told from luck"
        if len(a) < FEWEST_DAYS:
            verdict += f": {len(a)} days are too few"
        return Difference(*head, gap, [gap - margin, gap + margin], pvalue, is_real, verdict)


def _column(name: str, run: Results) -> Column:
    column = Column(**run.figures.as_dict(), name=name)
    return column.replace(orders_hash=orders_hash(run.store)) if run.whole else column


def _notes(columns: list[Column]) -> list[str]:
    """What holds for all is said once."""
    shared = [note for note in columns[0].notes if all(note in one.notes for one in columns)]
    own = [f"{one.name}: {note}" for one in columns for note in one.notes if note not in shared]
    return shared + own
