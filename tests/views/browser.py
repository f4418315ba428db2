"""Chromium, and what every page must do in it."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect

from bot.core.sections import DashboardSettings
from bot.research.replay import SILENT
from bot.service.dashboard import serving

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
PATIENCE = 45_000
expect.set_options(timeout=PATIENCE)


@contextmanager
def watched(browser, home, refusals=False, **options):
    """A page on which any error, dialog or request beyond `home` fails the test."""
    page, faults = browser.new_page(**options), []
    page.set_default_timeout(PATIENCE)

    def heard(message):
        is_expected = refusals and "Failed to load resource" in message.text
        if message.type in ("error", "warning") and not is_expected:
            faults.append(message.text)

    page.on("console", heard)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith((home, "data:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults, faults


def look(page, address=None):
    """Open a page, see that it fits, reads well and has its charts drawn, and count them."""
    if address:
        page.goto(address)
    page.wait_for_selector("body[data-ready]")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    drawn, charts = page.evaluate(
        "['.chart:has(.main-svg .trace, .main-svg .hm)', '.chart']"
        ".map((kind) => document.querySelectorAll(kind).length)"
    )
    assert drawn == charts
    slips = r"\b(nan|NaN|undefined|None)\b|\(s\)|`|(?<![\d,.])1 sessions|-0\.0+%"
    assert not (slip := re.search(slips, page.inner_text("main"))), slip
    return charts


def card(page, title):
    return page.locator(".card", has=page.locator("h3", has_text=re.compile(f"^{title}")))


def tile(page, name):
    found = page.locator(".tile", has=page.get_by_text(name, exact=True))
    return found.locator(".value, .detail").all_inner_texts()


def rows(within):
    return within.locator("tbody tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )


def traces(within):
    return {t["name"]: t for t in within.locator(".chart").evaluate("chart => chart.data")}


def amount(text):
    return float(re.sub("[$,%]", "", text))


def served(folder, **settings):
    return serving(folder, DashboardSettings(**{"port": 0, **settings}), SILENT)
