"""The dashboard in Chromium, on a desktop and on a phone, while the bot trades."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import time, timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.health import Health
from bot.core.session import moment
from bot.service.health import write_heartbeat
from bot.store.queries import snapshot
from bot.store.store import own
from tests.support.command import pairsbot, spawn, wait_for
from tests.support.contexts import (
    SCRIPTED,
    WARM_UP,
    ask,
    flat,
    pairs_context,
    prices_of,
    run_to,
    stretched,
    trading_day,
)
from tests.support.fake_alpaca.server import KEYS, fake_alpaca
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
from tests.views.test_text import MESSAGE

WELL = Health(True, None)
PAIRS = ["AAA/BBB", "BBB/CCC"]


def two_pairs():
    wave = [3 + day % 2 / 5 for day in range(14)]
    return prices_of({"AAA": stretched(wave), "BBB": flat(14), "CCC": stretched(wave)})


@pytest.fixture
def context(tmp_path):
    with own(tmp_path) as store:
        write_heartbeat(tmp_path, WELL)
        named = {"account.name": "<b>Rex"}
        yield run_to(pairs_context(two_pairs(), PAIRS, named, store=store, mode="paper"), 6)


def refresh(page):
    """As its timer would."""
    page.evaluate("refresh(true)")


def test_a_refresh_disturbs_nothing_that_the_reader_does(browser, screen, context, tmp_path):
    with served(tmp_path) as dashboard, watched(browser, dashboard.url, True, **screen) as page:
        look(page, dashboard.url)
        assert page.title() == "Now · <b>Rex"
        trades, chart = card(page, "Open trades"), card(page, "Equity").locator(".chart")
        if screen is DESKTOP:  # zoom
            box = chart.bounding_box()
            page.mouse.move(box["x"] + 300, box["y"] + 100)
            page.mouse.down()
            page.mouse.move(box["x"] + 600, box["y"] + 100, steps=2)
            page.mouse.up()
        trades.get_by_label("Filter").fill("bbb")
        trades.locator(".scroll").evaluate("box => box.scrollTo(40, 0)")
        trades.evaluate("card => card.scrollIntoView()")
        trades.locator("td").nth(1).evaluate("cell => getSelection().selectAllChildren(cell)")

        def seen():
            return (
                page.evaluate("getSelection().toString()"),
                trades.locator(".scroll").evaluate("box => box.scrollLeft"),
                trades.get_by_label("Filter").input_value(),
                pytest.approx(trades.bounding_box()["y"], abs=1),
                screen is PHONE or chart.evaluate("chart => chart.layout.xaxis.range"),
            )

        before, old = seen(), rows(trades)
        assert before[0] == old[0][1] and (screen is DESKTOP or before[1] == 40)
        run_to(context, 7).notifier.trouble("old_prices", MESSAGE)  # it takes room at the top
        refresh(page)
        assert seen() == before and '<script>alert("x")</script>' in page.inner_text(".alarm")
        assert rows(trades)[0] == old[0] and rows(trades)[1] != old[1]
        page.evaluate("getSelection().removeAllRanges()")
        expect(trades.locator("td").nth(1)).not_to_have_text(old[0][1])
        assert not page.locator("main img, b").count()

        page.fill("header input", "aaa")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("is not a pair")
        expect(page.locator("header input")).to_have_value("aaa")
        page.fill("header input", "bbb aaa")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("AAA/BBB")
        look(page)
        assert f"At the close of {trading_day(context, 6)}" in page.inner_text(".answer")
        page.fill("[name=date]", "2024-03-27")
        page.focus("[name=period]")
        run_to(context, 8)
        refresh(page)
        assert page.inner_text(".answer h3").startswith(f"On {trading_day(context, 8)}")
        assert page.input_value("[name=date]") == "2024-03-27"
        assert page.evaluate("document.activeElement.name") == "period"
        card(page, "Trades").locator("td").first.click()
        expect(page.locator(".trade h3")).to_contain_text("AAA/BBB, trade")


def test_the_bot_s_state_is_plain_from_anywhere(browser, screen, context, tmp_path):
    login = {"http_credentials": {"username": "anyone", "password": "sesame"}}
    with watched(browser, "http://127.0.0.1", refusals=True, **login, **screen) as page:
        light, bar = page.locator("header .light"), page.locator("#offline")
        with served(tmp_path, token="sesame") as dashboard:
            look(page, dashboard.url + "settings/")
            page.evaluate("scrollTo(0, 600)")
            expect(light).to_have_class("light well")
            ask(context, "pause")
            refresh(page)
            expect(light).to_have_text("paused")
            expect(light).to_have_class("light wary")
            write_heartbeat(tmp_path, Health(True, "prepare is stuck", config_notice="edited"))
            refresh(page)
            expect(page.locator("header .light.bad")).to_have_text("prepare is stuck")
            expect(page.locator(".notice")).to_have_text("edited")
            expect(bar).to_be_hidden()
        refresh(page)
        expect(bar).to_contain_text("does not answer. Its last answer was at")
        expect(light).to_have_text("out of touch")
        assert page.evaluate("scrollY") > 0
        for part in (light, bar):
            expect(part).to_be_in_viewport(ratio=1)
        with served(tmp_path, token="another", port=int(dashboard.url.split(":")[-1][:-1])):
            refresh(page)
            expect(bar).to_contain_text("no longer takes this token")


def test_a_joint_book_shows_its_risk_its_sources_and_what_a_trade_is_worth(browser, joint_folder):
    with snapshot(joint_folder) as store:
        trade = next(one for one in store.book.trades() if one.exit_reason == "not_worth_keeping")
        entry, leave = store.plans.entries_and_exits(*trade.pair.key)[:2]
        (forecast,), first = store.plans.forecasts(1), store.plans.resets()[0]
    last = pd.read_csv(joint_folder / "equity.csv").iloc[-1]
    with served(joint_folder) as dashboard, watched(browser, dashboard.url) as page:
        look(page, dashboard.url)
        risk = f"{forecast.risk / forecast.equity * 252**0.5:.1%}"
        assert tile(page, "Forecast risk") == [risk, "a year; the target is 3.0%"]
        trades = pairsbot("status", "--state", joint_folder, "--json").json["open_trades"]
        margins = {trade["pair"]: f"{trade['margin']:+z.2f}" for trade in trades}
        shown = {row[0]: row[1] for row in rows(card(page, "Open trades"))}
        assert shown and shown.items() <= margins.items()
        expect(card(page, "Decisions for").locator("th").nth(1)).to_have_text("Margin")

        look(page, dashboard.url + "results")
        for title in ("Long and short", "Own moves"):
            parts = traces(card(page, title))["Dollars"]["x"]
            assert sum(parts) == pytest.approx(last.pnl + last.cost + last.borrow, abs=0.02)
        table = card(page, "All trades")
        table.get_by_label("Filter").fill(f"{trade.pair.name} {trade.entered} {trade.exited}")
        table.locator("td").last.click()
        page.wait_for_url(f"**/trade?id={trade.id}")
        assert look(page) == 3 and "abs(z)" not in page.inner_text(".trade")
        worth, hurdle = traces(card(page, "Worth to")).values()
        read = [
            sum(day < str(end) for day in worth["x"]) - 1 for end in (trade.entered, trade.exited)
        ]
        expected = [d.gain - d.risk for d in (entry, leave)]
        assert [worth["y"][row] for row in read] == pytest.approx(expected, abs=0.01)
        assert [worth["y"][row] > hurdle["y"][row] for row in read] == [True, False]

        look(page, dashboard.url + "selection")
        page.select_option("[name=date]", str(first.day))
        expect(card(page, "Funnel")).to_contain_text(f"at the reset of {first.day}")


def test_a_new_database_and_a_wrong_address_get_whole_pages(browser, tmp_path):
    with (
        own(tmp_path),
        served(tmp_path) as dashboard,
        watched(browser, dashboard.url, refusals=True) as page,
    ):
        look(page, dashboard.url)
        assert "has not finished its first start" in page.inner_text("main")
        look(page, dashboard.url + "no/such/page")
        expect(page.locator("header")).to_have_css("position", "sticky")
        assert page.evaluate("document.querySelector('nav a').href") == dashboard.url


@contextmanager
def under_run(folder, settings):
    """`pairsbot run` against the fake, just after an open."""
    simulated = SimulatedPrices(two_pairs())
    now = moment(simulated.days[WARM_UP + 1], time(9, 40))
    options = [f"--set={name}={value}" for name, value in (SCRIPTED | settings).items()]
    with fake_alpaca(simulated, now, as_settings(SCRIPTED)) as fake:
        environment = KEYS | {"PAIRSBOT_ALPACA__URL": fake.url, "PAIRSBOT_DASHBOARD__PORT": "0"}
        daemon = spawn("run", "--state", folder, *options, stderr=subprocess.PIPE, **environment)
        try:
            lines = (json.loads(line)["event"] for line in daemon.stderr)
            url = next(line for line in lines if "dashboard is at" in line).split()[-1]
            threading.Thread(target=daemon.stderr.read, daemon=True).start()
            yield fake, daemon, url
        finally:
            daemon.kill()
            daemon.wait()


WAITING_SELECTOR = """
import pathlib, time
import bot, bot.service.daemon

bot.service.daemon.STUCK_BEATS = 2  # in place of ten minutes

class Waiting(bot.Selector):
    def select(self, formation):
        while not pathlib.Path({gate!r}).exists():
            time.sleep(0.05)
        return [("AAA", "BBB")]
"""


def test_under_run_a_job_that_hangs_is_shown_until_it_goes_on(browser, tmp_path):
    gate, plugin = tmp_path / "gate", tmp_path / "waiting.py"
    plugin.write_text(WAITING_SELECTOR.format(gate=str(gate)), encoding="utf-8")
    with (
        under_run(tmp_path, {"selection.selector": f"{plugin}:Waiting"}) as (_, _, url),
        watched(browser, url, **DESKTOP) as page,
    ):

        def says(text):
            refresh(page)
            return page.locator(".light").all_text_contents() == [text, text]

        look(page, url)
        wait_for(lambda: says("prepare is stuck"))
        for screen in (DESKTOP, PHONE):
            page.set_viewport_size(screen["viewport"])
            expect(page.locator("header .light.bad")).to_be_in_viewport(ratio=1)
        assert page.request.get(url + "healthz").status == 503
        gate.touch()
        wait_for(lambda: says("running"))


@pytest.mark.skipif(sys.platform == "win32", reason="it stops the daemon with a signal")
def test_under_run_with_quotes_a_blocked_symbol_a_flatten_and_a_stuck_exit(browser, tmp_path):
    with (
        under_run(tmp_path, {"selection.pairs": ",".join(PAIRS)}) as (fake, daemon, url),
        watched(browser, url, refusals=True, **DESKTOP) as page,
    ):
        now = fake.clock.now()
        page.goto(url)
        expect(page.locator(".valued")).to_contain_text(f"on quotes of Tue {now.date()}")
        look(page)
        held = {row[0]: amount(row[1]) for row in rows(card(page, "Stocks held"))}
        worth = {s: n * fake.broker.mark(s) for s, n in fake.broker.positions().items()}
        assert held == pytest.approx(worth, abs=1) and len(held) == 3
        equity = fake.broker.account().equity / 1e6
        assert amount(tile(page, "Equity")[0]) == pytest.approx(equity, abs=1)

        fake.user_order("CCC", -7, limit=500.0)  # it rests
        pairsbot("reconcile", "--state", tmp_path)
        assert pairsbot("flatten", "AAA/BBB", "--state", tmp_path).status == 0
        refresh(page)
        expect(page.locator(".alarm")).to_contain_text("CCC is blocked")
        expect(page.locator("header .light")).to_have_text("1 symbol blocked")
        expect(card(page, "Changes on")).to_contain_text("flattened")

        page.set_viewport_size(PHONE["viewport"])
        for call in ("orders", "positions", "submit", "look_up"):
            fake.down(call, "refusal", now, now + timedelta(days=9))
        assert pairsbot("flatten", "BBB/CCC", "--state", tmp_path).status == 0

        def is_stuck():
            fake.clock.skip_to(fake.clock.now() + timedelta(minutes=16))
            page.wait_for_timeout(1000)
            refresh(page)
            return page.locator("h1.bad").count()

        wait_for(is_stuck)
        assert "BBB/CCC could not get rid of" in page.inner_text("h1")
        look(page)
        daemon.send_signal(signal.SIGTERM)
        daemon.wait(60)
        refresh(page)
        expect(page.locator("h1")).to_have_text("out of touch")
