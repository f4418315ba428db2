"""The pages of `study` and `compare`, in Chromium."""

import pytest

import bot
from bot.market.synthetic import synthetic_market
from tests.views.browser import look, watched
from tests.views.test_text import TAG

PRICES = synthetic_market(3, stocks=8, days=260, pairs=3, breaking=0).prices
SHORT = {"selection.formation_days": 100}


def test_each_page_draws_its_charts_and_shows_names_as_text(browser, tmp_path):
    study = bot.study("ZZAA/ZZAB", PRICES, SHORT, out=tmp_path)
    bot.compare(PRICES, {TAG: SHORT, "free": SHORT | {"costs.fill_bps": 0}}, out=tmp_path)
    with watched(browser, tmp_path.as_uri()) as page:
        assert look(page, (tmp_path / "study.html").as_uri()) == 7
        drawn = page.evaluate("document.querySelector('.chart').data.at(-1).y")
        assert drawn == pytest.approx(list(study.window.state), abs=1e-5)
        assert look(page, (tmp_path / "compare.html").as_uri()) == 3
        assert page.locator(".legendtext").first.text_content() == TAG
        assert TAG in page.locator("thead").first.text_content()
