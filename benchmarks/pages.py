"""The first view of each live page, on one year of the default's results and on all of them."""

import time
from pathlib import Path

import pandas as pd

from benchmarks.inputs import YEAR, Inputs
from benchmarks.measure import duration, markdown, megabytes, ratio
from benchmarks.replay import FIRST_DAYS, replayed
from bot.core.sections import DashboardSettings
from bot.service.access import Access
from bot.service.dashboard import create_app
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
    short, long = (_first_views(replay.out) for replay in replays)
    rows = [
        (f"`{page.partition('?')[0]}`", duration(few), duration(many), ratio(many, few), size)
        for page, (few, _), (many, size) in zip(PAGES, short, long, strict=True)
    ]
    spans = [f"{one.summary['days']:,} days, {one.summary['trades']:,} trades" for one in replays]
    return markdown(["First view", *spans, "Ratio", "Size of the longer"], rows)


def _first_views(folder: Path) -> list[tuple[float, str]]:
    """The server's time for each page, and its size. No browser draws it."""
    last_trade = pd.read_csv(folder / "trades.csv").iloc[-1]
    browser = create_app(
        folder, Access.of(DashboardSettings(), folder), make_logger()
    ).test_client()
    views = []
    for page in PAGES:
        start = time.perf_counter()
        response = browser.get(page.format(**last_trade))
        views.append((time.perf_counter() - start, megabytes(len(response.data))))
        assert response.status_code == 200, f"{page}: {response.status}"
    return views
