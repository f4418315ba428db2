"""Each result has DataFrames, its command's JSON as `summary`, its text as repr, and `plot`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.console import Console, RenderableType

from bot.analytics import comparison, findings, results, study
from bot.core.errors import InputError
from bot.core.record import Record, plain
from bot.views.terminal import research as terminal
from bot.views.web import figures
from bot.views.web.charts import Figure
from bot.views.web.comparison_page import comparison_charts
from bot.views.web.plotly_figures import plotly_figure
from bot.views.web.study_page import statistics_charts, study_charts
from bot.views.web.sweep_report import sweep_charts

if TYPE_CHECKING:
    import plotly.graph_objects as go

WIDTH = 110


class Shown(ABC):
    if TYPE_CHECKING:

        @property
        def figures(self) -> Record: ...

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What the command prints with `--json`. `figures` is the same, typed."""
        return dict(plain(self.figures))

    @property
    def charts(self) -> list[str]:
        """The names that `plot` takes."""
        return list(self._drawn)

    def plot(self, chart: str | None = None) -> "go.Figure":
        """One of the page's `charts` as a Plotly figure; by default the first."""
        if not self._drawn:
            raise InputError("there is nothing to plot yet")
        if (name := chart or self.charts[0]) not in self._drawn:
            raise InputError(f"there is no chart {name!r}; there are {', '.join(self.charts)}")
        return plotly_figure(self._drawn[name])

    def __repr__(self) -> str:
        text = StringIO()
        Console(file=text, width=WIDTH, color_system=None, force_jupyter=False).print(self._view())
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip("\n")

    @cached_property
    def _drawn(self) -> dict[str, Figure]:
        return {name: chart for name, chart in self._charts().items() if chart}

    @abstractmethod
    def _charts(self) -> dict[str, Figure | None]: ...

    @abstractmethod
    def _view(self) -> RenderableType: ...


class Results(results.Results, Shown):
    """A replay's or a daemon's `equity`, `orders` and `trades`."""

    __repr__ = Shown.__repr__

    def _view(self) -> RenderableType:
        return terminal.summary_view(self.figures)

    def _charts(self) -> dict[str, Figure | None]:
        return figures.curves(self) | {
            "monthly": figures.monthly_returns(self),
            "beta": figures.rolling_beta(self),
            "by_pair": figures.pnl_by_pair(self),
            "by_exit": figures.pnl_by_exit(self),
            "holding": figures.holding_times(self),
            "z_scores": figures.z_scores(self),
        }


class Study(study.Study, Shown):
    """One pair's `prices`, last `window`, `rolling` tests, morning `readings` and `trades`."""

    @cached_property
    def results(self) -> Results:
        return Results(self.replay())

    def plot(self, chart: str | None = None) -> "go.Figure":
        found = statistics_charts(self).get(chart or "spread")  # these need no replay
        return plotly_figure(found) if found else super().plot(chart)

    def _view(self) -> RenderableType:
        return terminal.study_view(self.figures)

    def _charts(self) -> dict[str, Figure | None]:
        return study_charts(self)


class Comparison(comparison.Comparison, Shown):
    """The strategies' `table`, `differences`, daily `returns`, `correlations` and `runs`."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a strategy."""
        return pd.DataFrame([one.as_dict() for one in self.figures.strategies]).set_index("name")

    @cached_property
    def differences(self) -> pd.DataFrame:
        return pd.DataFrame([one.as_dict() for one in self.figures.differences])

    def _view(self) -> RenderableType:
        return terminal.comparison_view(self.figures)

    def _charts(self) -> dict[str, Figure | None]:
        return comparison_charts(self)


@dataclass(repr=False)
class Scan(Shown):
    """One reset's `pairs`, best first, and its `funnel`."""

    found: findings.Scan

    @property
    def figures(self) -> findings.Scan:
        return self.found

    @cached_property
    def pairs(self) -> pd.DataFrame:
        columns = list(findings.ScannedPair.__struct_fields__)
        rows = [pair.as_dict() for pair in self.found.pairs]
        return pd.DataFrame(rows, columns=columns).set_index("pair")

    @cached_property
    def funnel(self) -> "pd.Series[int]":
        return pd.Series(self.found.funnel, name="left")

    def _view(self) -> RenderableType:
        return terminal.scan_view(self.found)

    def _charts(self) -> dict[str, Figure | None]:
        return {"funnel": figures.funnel(self.found.funnel)}


@dataclass(repr=False)
class Sweep(Shown):
    """A sweep's `trials`, and the days of its `walk_forward`."""

    found: findings.Findings

    @property
    def figures(self) -> findings.SweepSummary:
        return self.found.summary

    @property
    def trials(self) -> pd.DataFrame:
        return self.found.trials

    @property
    def walk_forward(self) -> pd.DataFrame:
        return self.found.walk_forward

    def _view(self) -> RenderableType:
        return terminal.sweep_view(self.found)

    def _charts(self) -> dict[str, Figure | None]:
        return dict(sweep_charts(self.found))
