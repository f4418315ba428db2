"""A page's chart as Plotly's own object, for a notebook. It does what `charts.js` does."""

import html
import re
from functools import cache
from typing import Any

from bot.views.web.charts import Figure
from bot.views.web.pages import STATIC

_MARKUP = ("hovertemplate", "texttemplate")
_LOOK = {
    "template": "plotly_white",
    "margin": {"l": 8, "r": 8, "t": 32, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
}


def plotly_figure(figure: Figure) -> Any:
    import plotly.graph_objects as go  # slow to import, and only a notebook needs it

    return go.Figure(_prepared(figure["data"], ""), _LOOK | _prepared(figure["layout"], ""))


def _prepared(value: Any, key: str) -> Any:
    if isinstance(value, list | tuple):
        return [_prepared(item, key) for item in value]
    if isinstance(value, dict):
        return {name: _prepared(item, name) for name, item in value.items()}
    if not isinstance(value, str) or key in _MARKUP:
        return value
    if "color" in key and value.startswith("--"):
        return _light_theme()[value]
    return html.escape(value, quote=False)


@cache
def _light_theme() -> dict[str, str]:
    """It comes first in the style sheet."""
    sheet = (STATIC / "page.css").read_text(encoding="utf-8")
    return dict(reversed(re.findall(r"(--[\w-]+): ([^;]+);", sheet)))
