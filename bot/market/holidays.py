"""The exchange's regular holidays, for the one morning that comes after a price file's end."""

from datetime import date

import pandas as pd
from pandas.tseries import holiday
from pandas.tseries.holiday import Holiday, nearest_workday, sunday_to_monday


class _NewYork(holiday.AbstractHolidayCalendar):
    rules = [  # noqa: RUF012
        Holiday("New Year's Day", month=1, day=1, observance=sunday_to_monday),
        holiday.USMartinLutherKingJr,
        holiday.USPresidentsDay,
        holiday.GoodFriday,
        holiday.USMemorialDay,
        Holiday("Juneteenth", month=6, day=19, start_date="2022-01-01", observance=nearest_workday),
        Holiday("Independence Day", month=7, day=4, observance=nearest_workday),
        holiday.USLaborDay,
        holiday.USThanksgivingDay,
        Holiday("Christmas", month=12, day=25, observance=nearest_workday),
    ]


def next_session_day(day: date) -> date:
    weekdays = pd.bdate_range(pd.Timestamp(day) + pd.Timedelta(days=1), periods=5)
    return weekdays.difference(_NewYork().holidays(weekdays[0], weekdays[-1]))[0].date()
