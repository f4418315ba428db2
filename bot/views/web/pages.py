"""HTML pages from `templates/`. Whatever a template is given is escaped."""

import math
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from bot.core.words import counted, number, usd
from bot.views.tables import Cell, Right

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
    environment.tests["marked"] = lambda value: isinstance(value, Cell)
    environment.tests["right"] = lambda heading: isinstance(heading, Right)
    environment.tests["nan"] = math.isnan
    environment.globals["asset"] = lambda name: asset_path(name).read_text(encoding="utf-8")
    return environment
