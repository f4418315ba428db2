"""The report in Chromium, on a desktop and on a phone. The CSV files beside it are the oracle."""

import html
import re
import shlex
from collections import Counter
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bot
from bot.analytics.explain import explain
from bot.analytics.results import Results
from bot.analytics.steps import describe
from bot.market.writer import write_prices
from bot.store.queries import snapshot
from bot.views.tables import evidence
from bot.views.web.report import write_report
from tests.analytics.test_explain import step_of
from tests.support.command import pairsbot
from tests.views.browser import (
    DESKTOP,
    PHONE,
    amount,
    card,
    look,
    rows,
    served,
    tile,
    traces,
    watched,
)
from tests.views.test_text import FORMULA, PAIR, TAG, odd_context


@pytest.fixture(scope="module")
def report(browser, folder, screen):
    """One page for all the tests, in dark mode."""
    with watched(browser, folder.as_uri(), color_scheme="dark", **screen) as page:
        assert look(page, (folder / "report.html").as_uri()) >= 17
        yield page


@pytest.fixture(scope="module")
def trades(folder):
    return pd.read_csv(folder / "trades.csv")


@pytest.fixture(scope="module")
def days(folder):
    return pd.read_csv(folder / "equity.csv", index_col="date")


def downloaded(page, table):
    with page.expect_download() as download:
        table.get_by_label("Download as CSV").click()
    return pd.read_csv(download.value.path())


def test_the_table_sorts_pages_filters_and_downloads_all_its_rows(report, trades):
    table = card(report, "All trades")
    table.get_by_role("button", name="P&L").click()
    first = rows(table)
    table.get_by_label("Next page").click()
    shown = [amount(row[1]) for row in first + rows(table)]
    assert shown == pytest.approx(sorted(trades.pnl)[:24], abs=0.006)
    assert downloaded(report, table)["P&L"].tolist() == pytest.approx(sorted(trades.pnl), abs=0.006)

    pair, reason = trades.pair[0], trades.exit_reason[0]
    table.get_by_label("Filter").fill(f"{pair.lower()} {reason.replace('_', ' ')}")
    wanted = trades[(trades.pair == pair) & (trades.exit_reason == reason)]
    assert sorted(row[2] for row in rows(table)) == wanted.entry_date.tolist()
    table.get_by_label("Filter").fill("")


def test_a_click_on_a_row_shows_that_trade_at_an_address_of_its_own(report, trades, folder, prices):
    trade = trades[trades.exit_reason == "converged"].iloc[0]
    table = card(report, "All trades")
    table.get_by_label("Filter").fill(f"{trade.pair} {trade.entry_date} {trade.exit_date}")
    table.locator("td").nth(1).click()
    expect(report.locator(".trade h3")).to_have_text(f"{trade.pair}, trade {trade.id}")
    expect(report.locator(".trade")).to_be_in_viewport()
    assert report.url.endswith(f"#trade={trade.id}")
    table.get_by_label("Filter").fill("")

    opened, closed, long, _, level, stops, pnl = report.locator(".trade dd").all_text_contents()
    assert opened.startswith(f"{trade.entry_date}: abs(z) is beyond")
    assert closed.startswith(f"{trade.exit_date}: the spread came back") and "P&L" not in closed
    shares, price = re.match(rf"{trade.long}: bought (\S+) at (\S+),", long).groups()
    assert amount(shares) * amount(price) == pytest.approx(trade.long_value, rel=1e-3)
    assert level == "abs(z) back to 0" and "15 sessions" in stops
    assert amount(pnl.split(", ")[0]) == pytest.approx(trade.pnl, abs=0.006)

    legs = traces(card(report, "Prices"))
    assert "/".join(legs) == trade.pair
    for symbol, leg in legs.items():  # each date has its own close
        assert leg["y"] == pytest.approx(prices.close[symbol].loc[leg["x"]].to_numpy(), rel=1e-4)


@pytest.mark.parametrize("replay", ["folder", "joint_folder"])
def test_every_trade_is_told_in_the_words_of_explain(browser, replay, request):
    folder = request.getfixturevalue(replay)
    with watched(browser, folder.as_uri()) as page:
        page.goto((folder / "report.html").as_uri())
        told = page.evaluate("""read(document.querySelector("[data-widget=pairs] script")).then(
          ({ accounts }) => accounts.trades.id.map((_, row) => factsOf(accounts, row)))""")
    with snapshot(folder) as store:
        trades = store.book.trades()
        assert len(told) == len(trades) > 0
        for trade, facts in zip(trades, told, strict=True):
            for decision in store.plans.entries_and_exits(*trade.pair.key):
                if decision.trade_id == trade.id:
                    step = describe(decision, trade)
                    line = facts["Opened" if decision.choice == "enter" else "Closed"]
                    assert line.endswith(f": {step.why} ({evidence(step)})")
            assert amount(facts["P&L"].split()[0]) == pytest.approx(trade.pnl / 1e6, abs=0.0051)


def test_a_trade_is_shown_in_its_own_period(report, trades):
    spans = pd.to_datetime(trades.entry_date).groupby(trades.pair).agg(np.ptp)
    for trade in trades[trades.pair == spans.idxmax()].itertuples():
        report.evaluate(f"location.hash = 'trade={trade.id}'")
        expect(report.locator(".trade h3")).to_have_text(f"{trade.pair}, trade {trade.id}")
        marks = traces(card(report, "Spread, filtered"))[f"Long {trade.long}"]
        assert any(trade.entry_date in text for text in marks["text"])


def test_the_tiles_state_the_worst_and_count_wins_among_closed_trades(report, trades, days):
    closed = trades.dropna(subset="exit_date")
    wins = f"{(closed.pnl > 0).sum()} of {len(closed)} closed won"
    assert tile(report, "Trades") == [str(len(trades)), wins]
    assert tile(report, "Worst day")[1].startswith(days["return"].idxmin())
    assert tile(report, "Worst trade")[1].startswith(trades.pair[trades.pnl.idxmin()])
    assert (days.equity / days.equity.cummax()).idxmin() in tile(report, "Worst drawdown")[1]
    yearly = (1 + days[["return", "benchmark_return"]]).groupby(days.index.str[:4]).prod() - 1
    assert tile(report, "Worst year")[1].startswith(yearly["return"].idxmin())
    shown = [amount(cell) for row in rows(card(report, "Years")) for cell in row[1:3]]
    assert shown == pytest.approx(100 * yearly.to_numpy().ravel(), abs=0.051)


def test_a_range_moves_the_charts_together_and_starts_their_lines_anew(report, days, screen):
    year = days.index[-1][:4]
    before, inside = days[days.index < year].iloc[-1], days[days.index >= year]
    report.get_by_label("Year", exact=True).select_option(year)
    assert f"from={year}-01-01" in report.url
    growth = traces(card(report, "Equity against"))
    assert growth["Equity"]["y"][0] == pytest.approx(before.equity, abs=1)
    market = before.equity * (1 + inside.benchmark_return).cumprod()
    assert growth["Benchmark"]["y"][1:] == pytest.approx(market.to_numpy(), rel=1e-4)
    profit = traces(card(report, "Profit and loss"))["After costs"]
    assert profit["y"][1:] == pytest.approx((inside.pnl - before.pnl).to_numpy(), abs=1.01)
    for title in ("Drawdown", "Exposure", "Beta"):
        span = card(report, title).locator(".chart").evaluate("chart => chart.layout.xaxis.range")
        assert span == [before.name, days.index[-1]]

    report.get_by_role("button", name="1M").click()
    chart = card(report, "Equity against").locator(".chart")
    low, high = chart.evaluate("chart => chart.layout.yaxis.range")
    values = [y for trace in chart.evaluate("chart => chart.data") for y in trace["y"]]
    assert len(values) < 60 and high - low < 1.3 * (max(values) - min(values))
    report.get_by_role("button", name="All", exact=True).click()
    if screen is DESKTOP:  # a drag across one chart moves the others
        chart.scroll_into_view_if_needed()
        box = chart.bounding_box()
        report.mouse.move(box["x"] + 400, box["y"] + 150)
        report.mouse.down()
        report.mouse.move(box["x"] + 700, box["y"] + 150, steps=2)
        report.mouse.up()
        report.wait_for_url(re.compile("from=.*to="))
        falls = traces(card(report, "Drawdown"))["Drawdown"]
        assert 0.2 < len(falls["x"]) / len(days) < 0.4


def test_on_a_phone_two_fingers_zoom_and_one_scrolls(browser, folder):
    def span(title):
        ends = card(page, title).locator(".chart").evaluate("chart => chart.layout.xaxis.range")
        return np.ptp(pd.to_datetime(ends, format="mixed")).days

    def settled():
        """Touches and scrolling take effect with the next frames."""
        for _ in range(3):
            page.evaluate("new Promise(requestAnimationFrame)")
        return page.evaluate("scrollY")

    def slide(title, *fingers):
        """Each finger goes from one offset from the chart's middle to another."""
        chart = card(page, title).locator(".chart")
        chart.evaluate("chart => chart.scrollIntoView({ block: 'center', behavior: 'instant' })")
        box, before = chart.bounding_box(), settled()
        middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        for step, places in enumerate(middle + np.linspace(*np.swapaxes(fingers, 0, 1), 4)):
            points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(places.tolist())]
            touch = {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            screen.send("Input.dispatchTouchEvent", touch)
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return settled() - before

    with watched(browser, folder.as_uri(), **PHONE) as page:
        look(page, (folder / "report.html").as_uri())
        screen = page.context.new_cdp_session(page)
        for pinched, moved in [("Equity against", "Drawdown"), ("Prices", "Prices")]:
            whole = span(moved)
            slide(pinched, [(-30, 0), (-90, 0)], [(30, 0), (90, 0)])
            assert span(moved) == pytest.approx(whole / 3, abs=5)
            slide(pinched, [(-100, 0), (-20, 0)], [(100, 0), (20, 0)])
            assert span(moved) == whole
        assert slide("Equity against", [(0, 60), (0, -60)]) > 50


def test_a_stock_s_cluster_is_found_at_every_reset(report, folder):
    with snapshot(folder) as store:
        screenings = {str(one.day): store.plans.screening(one) for one in store.plans.resets()}
    stock = next(iter(screenings.values())).symbols[0]
    expected = {}
    for day, found in screenings.items():
        labels = dict(zip(found.symbols, found.clusters, strict=True))
        if stock in labels:
            expected[day] = [symbol for symbol in labels if labels[symbol] == labels[stock]]
    table = card(report, "Clusters at every reset")
    table.get_by_label("Filter").fill(stock.lower())
    assert len(expected) > 1 and {row[0]: row[3].split() for row in rows(table)} == expected


def test_the_skipped_entries_are_the_stored_decisions(report, folder, days, trades):
    with snapshot(folder) as store:
        stored = [d for day in days.index for d in store.plans.decisions(date.fromisoformat(day))]
    skipped = Counter(d.reason.replace("_", " ") for d in stored if d.choice == "skip")
    shown = {row[0]: amount(row[1]) for row in rows(card(report, "Every signal"))}
    totals = {"wanted": len(trades) + skipped.total(), "opened": len(trades)}
    assert skipped and shown == totals | skipped


def test_on_paper_it_is_dark_on_white_with_whole_charts_and_tables(report, trades):
    report.evaluate("""addEventListener("beforeprint", () => {
      const all = (kind) => [...document.querySelectorAll(kind)].filter((e) => e.checkVisibility());
      const distinct = (kind, read) => [...new Set(all(kind).map(read))];
      const box = (element) => element.getBoundingClientRect();
      window.printed = {
        right: Math.max(...all(".main-svg, table").map(box).map((b) => b.right))
          - box(all("main")[0]).x,
        paper: distinct(".chart", (chart) => chart.layout.template.layout.paper_bgcolor),
        ink: getComputedStyle(document.body).color,
        rows: all("[data-key=all-trades] tbody tr").length,
        breaks: distinct(".card:has(.chart)", (e) => getComputedStyle(e).breakInside),
      };
    }, { once: true })""")
    report.pdf(prefer_css_page_size=True)
    printed = report.evaluate("printed")
    assert printed.pop("right") <= (210 - 2 * 12) / 25.4 * 96  # A4, less its margins
    whole = {"paper": ["#ffffff"], "ink": "rgb(24, 32, 46)", "breaks": ["avoid"]}
    assert printed == whole | {"rows": len(trades)}
    assert len(rows(card(report, "All trades"))) == 12


def test_the_report_s_command_gives_its_orders_hash_again(prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_prices(prices, "my prices.csv")
    options = ["--set=selection.formation_days=380", "--set=stops.max_loss=off", "--out=first"]
    first = pairsbot("replay", "my prices.csv", "--preset=classic", *options, "--json").json
    facts = dict(
        re.findall(
            "<dt>(.*?)</dt><dd>(.*?)</dd>", (tmp_path / "first/report.html").read_text("utf-8")
        )
    )
    again = pairsbot(*shlex.split(html.unescape(facts["command"]))[1:], "--json").json
    assert first["trades"] and again["orders_hash"] == first["orders_hash"] == facts["orders hash"]
    assert facts["version"] == version("pairsbot")
    assert (facts["stops.max_loss"], facts["signal.exit"]) == ("off", "half of <code>entry</code>")


def test_a_pair_of_a_wide_book_is_charted_by_its_z_without_gaps(browser, wide_folder):
    with snapshot(wide_folder) as store:
        pair = store.book.trade(1).pair.name
        with served(wide_folder) as dashboard, watched(browser, dashboard.url) as page:
            look(page, dashboard.url + "trade?id=1")
            expect(page.locator("#only-z")).to_be_visible()
            z = traces(card(page, "Spread, filtered"))["z"]
        days = [day.day for day in store.journal.days() if str(day.day) > z["x"][0]]
        mornings = [store.plans.decisions(day) for day in days[: len(z["x"])]]
    stored = [next(d.z for d in morning if d.pair == pair) for morning in mornings]
    assert z["y"] == pytest.approx(stored, abs=1e-3)


def test_markup_and_formulas_in_symbols_and_messages_stay_text(browser, tmp_path):
    write_report(Results(odd_context().store), tmp_path / "report.html")
    with watched(browser, tmp_path.as_uri()) as page:
        look(page, (tmp_path / "report.html").as_uri() + "#trade=1")
        assert TAG in page.locator("[data-chart=prices] .legendtext").all_text_contents()
        assert f"{PAIR} (2)" in page.locator(".ytick").all_text_contents()
        assert '<script>alert("x")</script>' in page.inner_text(".lead")
        assert tile(page, "Trades") == ["2", "1 of 1 closed won"]
        assert page.inner_text(".trade h3") == f"{PAIR}, trade 1"
        assert not page.locator("main img, main b").count()
        assert set(downloaded(page, card(page, "All trades")).Long) == {f"'{FORMULA}"}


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
        assert look(page, (tmp_path / "report.html").as_uri()) >= 17
        assert len(downloaded(page, card(page, "All trades"))) == len(results.trades)
    with served(tmp_path) as dashboard, watched(browser, dashboard.url) as page:
        for name in ("", "results", "selection", "trade?id=1"):
            assert look(page, dashboard.url + name)
    with snapshot(tmp_path) as store:
        for trade in results.finished.sample(200, random_state=0).itertuples():
            step = step_of(explain(store, trade.pair, trade.exit_date.date()), trade.id)
            assert step.reason == trade.exit_reason
