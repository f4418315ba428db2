"""HTML pages from `templates/`. Whatever a template is given is escaped."""

import math
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bot.core.words import counted, number, usd
from bot.views.tables import Cell, Right, TextTable

STATIC = Path(__file__).parent / "static"
ASSETS = frozenset({"plotly.min.js", *(path.name for path in STATIC.iterdir())})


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
    return (
        _environment()
        .get_template(template)
        .render(served=served, has_charts=has_charts, **context)
    )


def _head_and_body(table: TextTable, link: Callable[[str], Markup | None] | None) -> Markup:
    """A template would take several times as long over a report's thousands of rows."""
    kinds = [' class="right"' * isinstance(heading, Right) for heading in table.columns]

    def shown(value: object) -> str:
        if not isinstance(value, Cell):
            return escape(value)
        if value.is_pair and link and (linked := link(value.text)):
            return linked
        tone = "" if not value.tone else "gain" if value.tone > 0 else "loss"
        return f'<span class="{tone}">{escape(value.text)}</span>'

    def row(tag: str, values: Sequence[object]) -> str:
        cells = [f"<{tag}{kind}>{shown(v)}</{tag}>" for kind, v in zip(kinds, values, strict=True)]
        return f"<tr>{''.join(cells)}</tr>"

    body = "\n".join(row("td", values) for values in table.rows)
    return Markup(f"<thead>{row('th', table.columns)}</thead><tbody>{body}</tbody>")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bot.views.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "allow_nan": False,
        "default": msgspec.to_builtins,
    }
    environment.filters.update(number=number, usd=usd, counted=counted)
    environment.filters["digest"] = lambda text: zlib.crc32(text.encode())
    environment.filters["head_and_body"] = _head_and_body
    environment.tests["nan"] = math.isnan
    environment.globals["asset"] = lambda name: asset_path(name).read_text(encoding="utf-8")
    return environment
