"""A comparison as charts, and as one HTML page."""

from collections.abc import Callable
from itertools import cycle

from bot.analytics.comparison import Comparison
from bot.stats.arrays import Floats
from bot.stats.performance import drawdowns
from bot.views import comparison as words
from bot.views.web.charts import PERCENT, Figure, figure, heatmap, line, over_time
from bot.views.web.figures import CLUSTER_COLOURS
from bot.views.web.pages import render_page


def comparison_page(comparison: Comparison) -> str:
    found = comparison.figures
    return render_page(
        "comparison.html",
        summary=found,
        heading=words.heading(found),
        verdicts=words.verdicts(found),
        side_by_side=words.side_by_side(found),
        differences=words.differences(found),
        charts=comparison_charts(comparison),
    )


def comparison_charts(comparison: Comparison) -> dict[str, Figure | None]:
    def curves(of_growth: Callable[[Floats], Floats], height: int) -> Figure:
        lines = (
            line(name, run.equity["date"], of_growth(run.growth)[1:], colour)
            for (name, run), colour in zip(comparison.runs.items(), cycle(CLUSTER_COLOURS))
        )
        return over_time(*lines, yaxis=PERCENT, height=height)

    names = list(comparison.runs)
    return {
        "return": curves(lambda growth: growth - 1, 340),
        "drawdown": curves(drawdowns, 280),
        "correlation": figure(
            heatmap(names, names, comparison.correlations, ".2f"),
            xaxis={"type": "category"},
            yaxis={"type": "category", "autorange": "reversed", "showgrid": False},
            height=max(280, 40 * len(names)),
        ),
    }
