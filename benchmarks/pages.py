"""The first view of each live page, on one year of the default's results and on all of them."""

import time
from pathlib import Path

import pandas as pd

from benchmarks.inputs import YEAR, Inputs
from benchmarks.measure import duration, markdown
from benchmarks.replay import FIRST_DAYS, replayed
from bot.core.sections import DashboardSettings
from bot.service.access import Access
from bot.service.dashboard import create_app
from bot.service.kept_pages import KeptPages
from bot.service.logs import make_logger

PAGES = (
    "/",
    "/results",
    "/selection",
    "/settings",
    "/pair?name={pair}",
    "/trade?id={id}",
    "/metrics",
)


def table(inputs: Inputs) -> str:
    _first_views(replayed(inputs, inputs.last(FIRST_DAYS)).out)  # for the imports and templates
    replays = replayed(inputs, inputs.last(YEAR)), replayed(inputs)
    views = [_first_views(one.out, is_prepared) for is_prepared in (True, False) for one in replays]
    rows = [
        (f"`{page.partition('?')[0]}`", *map(duration, seconds))
        for page, *seconds in zip(PAGES, *views, strict=True)
    ]
    spans = [f"{one.summary['days']:,} days, {one.summary['trades']:,} trades" for one in replays]
    return markdown(["First view", *spans, *(f"{span}, just changed" for span in spans)], rows)


def _first_views(folder: Path, is_prepared: bool = False) -> list[float]:
    """The server's time for each page. It prepares the long ones seconds after a change."""
    last_trade, kept = pd.read_csv(folder / "trades.csv").iloc[-1], KeptPages(folder)
    browser = create_app(kept, Access.of(DashboardSettings(), folder), make_logger()).test_client()
    if is_prepared:
        kept.prepare()
    views = []
    for page in PAGES:
        start = time.perf_counter()
        response = browser.get(page.format(**last_trade))
        views.append(time.perf_counter() - start)
        assert response.status_code == 200, f"{page}: {response.status}"
    return views
