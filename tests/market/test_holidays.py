from datetime import date
from itertools import pairwise

import pytest

from bot.market.holidays import next_session_day
from bot.market.readers import load_prices


@pytest.mark.parametrize(
    ("day", "after"),
    [
        ("2017-12-29", "2018-01-02"),
        ("2018-03-29", "2018-04-02"),  # Good Friday
        ("2021-12-30", "2021-12-31"),  # a New Year's Day on a Saturday is not made up for
        ("2021-06-17", "2021-06-18"),
        ("2023-06-16", "2023-06-20"),
        ("2024-10-11", "2024-10-14"),  # a federal holiday, but not the exchange's
    ],
)
def test_the_next_session(day, after):
    assert next_session_day(date.fromisoformat(day)) == date.fromisoformat(after)


def test_it_agrees_with_the_days_that_traded(shared):
    days = load_prices(shared / "data/spy_2000_2017.parquet").close["2016":].index
    assert all(next_session_day(day) == after for day, after in pairwise(days.date))
