"""HTML pages from `templates/`. Whatever a template is given is escaped."""

import base64
import math
import re
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bot.core.words import counted, number, usd, when
from bot.views.tables import Cell, Right, TextTable

STATIC = Path(__file__).parent / "static"
ASSETS = frozenset({"plotly.min.js", *(path.name for path in STATIC.iterdir())})
PACK_BEYOND = 60_000  # bytes


def asset_path(name: str) -> Path:
    """A style sheet or a script. Plotly's comes with its Python package, which is not imported."""
    if name != "plotly.min.js":
        return STATIC / name
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "package_data" / name


def render_page(
    template: str, *, served: bool = False, has_charts: bool = True, **context: Any
) -> str:
    """A template that extends `base.html`.

    The page holds its styles and scripts and needs no network, unless it is `served`: then it
    links to them under `static/`.
    """
    defaults = {"served": served, "has_charts": has_charts, "state": None, "root": ""}
    return _environment().get_template(template).render(defaults | context)


def _columns(table: TextTable) -> dict[str, Any]:
    """For `static/tables.js`."""

    def column(heading: str, values: Sequence[Any]) -> dict[str, Any]:
        tones = [int(v.tone > 0) - int(v.tone < 0) if type(v) is Cell else 0 for v in values]
        return {
            "name": str(heading),
            "right": isinstance(heading, Right),
            "pairs": isinstance(values[0], Cell) and values[0].is_pair,
            "texts": [v.text if type(v) is Cell else str(v) for v in values],
            "tones": tones if any(tones) else None,
        }

    columns = [column(*one) for one in table.filled_columns()]
    return {"title": table.title, "columns": columns, "trades": table.trades}


def _data(value: object) -> Markup:
    """An element that holds JSON. Where there is much of it, it is compressed."""
    text = msgspec.json.encode(value)
    if len(text) < PACK_BEYOND:
        escaped = text.decode().replace("<", "\\u003c")
        return Markup(f'<script type="application/json">{escaped}</script>')
    packed = base64.b64encode(zlib.compress(text, 4)).decode()
    return Markup(f'<script type="application/zlib">{packed}</script>')


def _prose(text: str) -> Markup:
    """The bot's messages put commands in backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bot.views.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, usd=usd, counted=counted, when=when)
    environment.filters.update(columns=_columns, data=_data, prose=_prose)
    # What tells a card from its neighbours, from one refresh to the next
    environment.filters["key"] = lambda title: re.sub("[^a-z]+", "-", title.lower()).strip("-")
    environment.tests["nan"] = math.isnan
    environment.globals["asset"] = lambda name: asset_path(name).read_text(encoding="utf-8")
    return environment
