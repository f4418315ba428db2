"""The report and the dashboard in Chromium, at a desktop's width and a phone's."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import date
from urllib.parse import quote

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import bot
from bot.analytics.explain import explain
from bot.analytics.results import Results
from bot.core.sections import DashboardSettings
from bot.research.replay import SILENT
from bot.service.dashboard import serving
from bot.store.queries import snapshot
from bot.store.store import DATABASE, own
from bot.views.web.report import write_report
from tests.analytics.test_explain import step_of
from tests.support.command import spawn
from tests.views.test_text import PAIR, TAG, odd_context

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
PAGES = ("", "results", "selection", "settings")
WIDTHS = (390, 1280)
PATIENCE = 60_000

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@contextmanager
def watched(browser, home, **options):
    """A page on which any error, dialog or request beyond `home` fails the test."""
    page, faults = browser.new_page(**options), []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith((home, "data:")) or faults.append(r.url))
    yield page
    assert not faults
    page.close()


def look(page, address):
    """Open a page, see that it fits and that its charts are drawn, and count them."""
    page.goto(address)
    # The present width first, since each change of it draws every chart again.
    for width in sorted(WIDTHS, key=lambda width: width != page.viewport_size["width"]):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    drawn, charts = page.evaluate(
        "['.chart:has(.main-svg .trace, .main-svg .hm)', '.chart']"
        ".map((kind) => document.querySelectorAll(kind).length)"
    )
    assert drawn == charts
    assert not re.search(r"\b(nan|NaN|undefined|None)\b", page.inner_text("main"))
    return charts


def served(folder, **settings):
    return serving(folder, DashboardSettings(port=0, **settings), SILENT)


def test_a_new_database_behind_a_token(browser, tmp_path):
    login = {"username": "anyone", "password": "sesame"}
    with own(tmp_path) as store, served(tmp_path, token="sesame") as dashboard:
        with watched(browser, dashboard.url, http_credentials=login) as page:
            write_report(Results(store), tmp_path / "report.html")
            for name in PAGES:
                look(page, dashboard.url + name)
                assert "has not finished its first start" in page.inner_text("main")
        with watched(browser, tmp_path.as_uri()) as page:
            look(page, (tmp_path / "report.html").as_uri())
            assert page.inner_text("h1") == "Nothing to report"


def test_a_page_says_when_the_dashboard_has_gone(browser, tmp_path):
    page = browser.new_page()
    page.clock.install()
    with own(tmp_path), served(tmp_path) as dashboard:
        page.goto(dashboard.url)
        expect(page.locator("#offline")).to_be_hidden()
    page.clock.fast_forward(5000)
    expect(page.locator("#offline")).to_be_visible(timeout=PATIENCE)
    page.close()


def test_the_report_draws_the_chosen_pair_from_the_real_prices(browser, folder, prices):
    trade = pd.read_csv(folder / "trades.csv").iloc[-1]
    with watched(browser, folder.as_uri()) as page:
        assert look(page, (folder / "report.html").as_uri()) == 16
        page.locator(f"a[data-pair='{trade.pair}']").first.click()
        page.select_option("[name=period]", index=page.locator("[name=period] option").count() - 1)
        legs = page.evaluate("document.querySelector('[data-chart=prices]').data")
        spread = page.evaluate("document.querySelector('[data-chart=spread]').data")
    assert "/".join(leg["name"] for leg in legs) == trade.pair
    for leg in legs:  # each morning reads the close before it
        closes = prices.close[leg["name"]].shift().loc[leg["x"]]
        assert leg["y"] == pytest.approx(closes.to_numpy(), rel=1e-4)
    assert trade.entry_date in next(t["x"] for t in spread if t["name"] == f"Long {trade.long}")


def test_a_pair_of_a_wide_book_is_charted_by_its_z_without_gaps(browser, wide_folder):
    with watched(browser, wide_folder.as_uri()) as page:
        look(page, (wide_folder / "report.html").as_uri())
        expect(page.locator("#only-z")).to_be_visible()
        pair = page.input_value("[name=pair]")
        traces = page.evaluate("document.querySelector('[data-chart=spread]').data")
    z = next(trace for trace in traces if trace["name"] == "z")
    with snapshot(wide_folder) as store:
        mornings = [store.plans.decisions(date.fromisoformat(day)) for day in z["x"]]
    stored = [next(d.z for d in morning if d.pair == pair) for morning in mornings]
    assert z["y"] == pytest.approx(stored, abs=1e-3)
    assert traces[1]["y"] == pytest.approx([2.0] * len(stored))  # the band's upper edge


def test_markup_in_symbols_and_messages_stays_text(browser, tmp_path):
    store = odd_context().store
    store.db.copy_to(tmp_path / DATABASE)
    write_report(Results(store), tmp_path / "report.html")
    with watched(browser, tmp_path.as_uri()) as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert TAG in page.locator("[data-chart=prices] .legendtext").all_text_contents()
        assert f"{PAIR} (2)" in page.locator(".ytick").all_text_contents()
        assert '<script>alert("x")</script>' in page.inner_text(".lead")
        assert not page.locator("main img, main b").count()
    with served(tmp_path) as dashboard, watched(browser, dashboard.url) as page:
        page.goto(dashboard.url)
        assert '<script>alert("x")</script>' in page.inner_text(".alarm")
        page.get_by_role("link", name=PAIR).first.click()
        expect(page.locator("h1")).to_have_text(PAIR, timeout=PATIENCE)
        assert not page.locator("main img, main b").count()


@pytest.mark.skipif(sys.platform == "win32", reason="it stops the demo with a signal")
def test_a_running_demo_refreshes_itself(browser, tmp_path):
    with (tmp_path / "log").open("w", encoding="utf-8") as log:
        demo = spawn(
            "demo", "--serve", "--set=dashboard.port=0", stderr=subprocess.PIPE, stdout=log
        )
    try:
        lines = (json.loads(line)["event"] for line in demo.stderr)
        url = next(line for line in lines if "dashboard is at" in line).split()[-1]
        next(line for line in lines if line.startswith("opened"))
        threading.Thread(target=demo.stderr.read, daemon=True).start()
        with watched(browser, url) as page:
            look(page, url)
            assert page.inner_text("h1") == "Running" and "synthetic" in page.inner_text("main")
            first = page.locator(".tiles").text_content()
            expect(page.locator(".tiles")).not_to_have_text(first, timeout=PATIENCE)
            assert look(page, url + "results") >= 8
            assert look(page, url + "selection") >= 2
            # By the time that the page comes, a new reset may have dropped the pair.
            pair = page.inner_text("td a")
            page.fill("header input", pair.lower())
            page.keyboard.press("Enter")
            expect(page.locator(".answer")).to_contain_text(pair, timeout=PATIENCE)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    finally:
        demo.kill()
    assert "Orders hash" in (tmp_path / "log").read_text(encoding="utf-8")


@pytest.mark.slow
def test_seventeen_years(browser, shared, tmp_path):
    data = shared / "data"
    results = bot.replay(
        data / "sp500_yahoo_2000_2017.parquet",
        membership=data / "sp500_membership.csv",
        benchmark=data / "spy_2000_2017.parquet",
        out=tmp_path,
    )
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    with watched(browser, tmp_path.as_uri()) as page:
        assert look(page, (tmp_path / "report.html").as_uri()) == 16
        assert set(page.locator("[name=pair] option").all_inner_texts()) >= set(results.trades.pair)
    with served(tmp_path) as dashboard, watched(browser, dashboard.url) as page:
        pair = f"pair?name={quote(results.summary['best_pair']['pair'])}"
        assert [look(page, dashboard.url + name) for name in (*PAGES, pair)] == [1, 10, 3, 0, 3]
    with snapshot(tmp_path) as store:
        for trade in results.finished.itertuples():
            for day, reason in ((trade.entry_date, "signal"), (trade.exit_date, trade.exit_reason)):
                assert step_of(explain(store, trade.pair, day.date()), trade.id).reason == reason
