"""Plotly figures as plain dicts, which build a hundred times faster than Plotly's own objects.

`static/charts.js` gives them their look, and shows every string as text: only a `hovertemplate`
or a `texttemplate` may hold markup, so never put a user's words into those.

    figure(line("Equity", days, values), yaxis={"tickformat": "$,.0f"})
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Trace = dict[str, Any]
Figure = dict[str, Any]

# Names that the browser replaces with the colours of its light or dark theme.
ACCENT, SECOND, MUTED, GAIN, LOSS = "--accent", "--second", "--muted", "--gain", "--loss"
LOSS_TO_GAIN = [[0, "--loss-fill"], [0.5, "--track"], [1, "--gain-fill"]]
DOLLARS = {"tickformat": "$,.0f", "hoverformat": "$,.0f"}
PERCENT = {"tickformat": ".1~%", "hoverformat": ".2%"}


def values(data: ArrayLike, decimals: int = 5) -> list[Any]:
    """Numbers, dates or words as a list for JSON, with None for what is missing."""
    array = np.asarray(data)
    if array.dtype.kind == "M":
        return list(np.datetime_as_string(array, "D").tolist())
    if array.dtype.kind == "f":
        rounded = array.round(decimals).astype(object)
        rounded[~np.isfinite(array)] = None
        return list(rounded)
    return list(array.tolist())


def figure(*traces: Trace, **layout: Any) -> Figure:
    return {"data": list(traces), "layout": layout}


def over_time(*traces: Trace, **layout: Any) -> Figure:
    dates = {"type": "date", "hoverformat": "%Y-%m-%d"}
    return figure(*traces, xaxis=dates, hovermode="x unified", **layout)


def linked(*traces: Trace, rebase: str | None = None, **layout: Any) -> Figure:
    """A chart that follows the page's range of dates.

    Within a range, `rebase` starts the lines together: it may "scale" them to the last one's
    level, or "shift" them to zero.
    """
    return over_time(*traces, meta={"linked": True, "rebase": rebase}, **layout)


def by_year(*traces: Trace) -> Figure:
    """Percentages, side by side."""
    years, shares = {"type": "category", "fixedrange": True}, {**PERCENT, "fixedrange": True}
    return figure(*traces, xaxis=years, yaxis=shares, hovermode="x unified")


def line(
    name: str, x: ArrayLike, y: ArrayLike, colour: str = ACCENT, width: float = 1.6, **more: Any
) -> Trace:
    style = {"color": colour, "width": width, **more.pop("line", {})}
    return _trace("scatter", name, x, y, mode="lines", line=style, **more)


def points(name: str, x: ArrayLike, y: ArrayLike, colour: Any = ACCENT, **more: Any) -> Trace:
    marker = {"color": colour, "size": 7, **more.pop("marker", {})}
    return _trace("scatter", name, x, y, mode="markers", marker=marker, **more)


def bars(name: str, x: ArrayLike, y: ArrayLike, colour: Any = ACCENT, **more: Any) -> Trace:
    return _trace("bar", name, x, y, marker={"color": colour}, **more)


def heatmap(x: ArrayLike, y: ArrayLike, z: ArrayLike, pattern: str, **more: Any) -> Trace:
    """Rows `y` by columns `x`, red below zero and green above. `pattern` is a d3 format."""
    style = {
        "z": [values(row) for row in np.asarray(z, float)],
        "colorscale": LOSS_TO_GAIN,
        "zmid": 0,
        "showscale": False,
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": f"%{{z:{pattern}}}",
        "textfont": {"color": "--ink"},
        "hovertemplate": f"%{{x}}, %{{y}}: %{{z:{pattern}}}<extra></extra>",
    }
    return _trace("heatmap", "", x, y, **(style | more))


def _trace(kind: str, name: str, x: ArrayLike, y: ArrayLike, **more: Any) -> Trace:
    return {"type": kind, "name": name, "x": values(x), "y": values(y), **more}
