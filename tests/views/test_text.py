"""Symbols, names and broker messages stay text. The browser tests do the same for pages."""

import csv
from datetime import time

import pytest

from bot.analytics.results import Results
from bot.analytics.tables import write_csv
from bot.core.order import Status
from bot.core.session import moment
from bot.store.store import DATABASE
from tests.analytics.test_status import look_ahead
from tests.support.command import pairsbot
from tests.support.contexts import (
    SCRIPTED,
    flat,
    prices_of,
    run_to,
    started_context,
    stretched,
    trading_day,
)

# The readers and the settings refuse such symbols, but a broker's are taken as they come.
TAG, FORMULA = "<IMG><B>'\"&AMP;", "=SUM(1)[#FF0000]"
MESSAGE = '=cmd [red]no[/red] </script><script>alert("x")</script> \x1b[2J'
PAIR = f"{TAG}/{FORMULA}"


def odd_context():
    prices = prices_of({TAG: stretched([3, 3, -1, -1, 3, 3, 3, 3]), FORMULA: flat(8)})
    context = look_ahead(
        run_to(started_context(prices, SCRIPTED | {"selection.test": "elliott"}), 6), 7
    )
    context.clock.skip_to(moment(trading_day(context, 6), time(23, 30)))
    context.notifier.tell("warning", "refused", TAG, MESSAGE)
    context.store.journal.update(source=dict.fromkeys(("prices", "universe", "benchmark"), MESSAGE))
    return context


@pytest.fixture(scope="module")
def context():
    return odd_context()


@pytest.mark.parametrize("command", [["status"], ["plan"], ["explain", PAIR]])
def test_the_terminal_shows_markup_as_it_is(context, command, tmp_path):
    context.store.db.copy_to(tmp_path / DATABASE)
    status, out, err = pairsbot(*command, "--state", tmp_path)
    assert status == 0, err
    assert PAIR in out and "\x1b" not in out
    assert command != ["status"] or "[red]no[/red] </script>" in out


def test_no_csv_cell_is_a_formula(context, tmp_path):
    order = context.store.orders.between()[0]
    context.store.orders.save(order.replace(status=Status.BOOKED, message=MESSAGE))
    results, cells = Results(context.store), set()
    for table in (results.trades, results.orders):
        write_csv(table, tmp_path / "table.csv")
        with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as file:
            cells.update(*csv.reader(file))
    assert cells >= {f"'{FORMULA}", f"'{MESSAGE}", TAG}
    assert not any(cell.startswith("=") for cell in cells)
