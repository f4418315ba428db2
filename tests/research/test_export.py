"""`export`, `report --start --end` and `load_results`: any period adds up."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import bot
from bot.analytics.results import Results
from bot.core.order import Status
from bot.market.synthetic import synthetic_market
from bot.store.store import DATABASE, own
from tests.support.command import pairsbot
from tests.support.contexts import SCRIPTED, WARM_UP, run_to, scripted_context
from tests.support.fake_alpaca.stories import pair_prices
from tests.views.test_text import FORMULA, MESSAGE, odd_context

PRICES = synthetic_market(3, stocks=16, days=260, pairs=6, breaking=0).prices
SETTINGS = {"selection.formation_days": 100, "selection.max_pvalue": 0.5}
TABLES = ("equity", "orders", "trades")
JULY = ("--start", "2021-07-01", "--end", "2021-07-31")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    bot.replay(PRICES, SETTINGS, out=folder)
    return folder


def read(folder):
    return [pd.read_csv(Path(folder) / f"{name}.csv") for name in TABLES]


def test_without_dates_the_files_are_the_replay_s_own(state):
    assert pairsbot("export", "--state", state, "--out", "all").status == 0
    for name in TABLES:
        assert Path(f"all/{name}.csv").read_bytes() == (state / f"{name}.csv").read_bytes()


@pytest.mark.parametrize("month", ["2021-07", "2021-10", "2021-12"])
def test_a_month_adds_up_to_its_change_in_equity(state, month):
    days = pd.Period(month).start_time.date(), pd.Period(month).end_time.date()
    dates = ("--start", days[0], "--end", days[1])
    summary = pairsbot("export", "--state", state, *dates, "--out", "month", "--json").json
    (equity, orders, trades), (whole, all_orders, _) = read("month"), read(state)
    before, last = whole[whole.date < month].iloc[-1], whole[whole.date < f"{month}-32"].iloc[-1]
    change = pytest.approx(last.equity - before.equity, abs=0.001)

    assert list(equity.date) == [day for day in whole.date if day.startswith(month)]
    assert trades.pnl.sum() == change and equity.pnl.iloc[-1] == change
    assert summary["pnl"] == round(last.equity - before.equity, 2)
    assert trades.id.notna().all()  # nothing is left unattributed
    assert (trades.entry_date < month).any() and trades.exit_date.isna().any()
    for part in ("cost", "borrow"):
        assert trades[part].sum() == pytest.approx(last[part] - before[part], abs=0.001)

    def signed(table):
        return table.qty.where(table.side == "buy", -table.qty)

    def holdings(day):
        so_far = all_orders[all_orders.date <= day]
        return (signed(so_far).groupby(so_far.symbol).sum() * PRICES.close.loc[day]).sum()

    paid = (signed(orders) * orders.price).sum() + equity.borrow.iloc[-1]
    assert holdings(last.date) - holdings(before.date) - paid == change


def test_each_trade_s_part_is_what_replays_that_end_on_those_days_differ_by(state):
    before, after = (
        bot.replay(PRICES, SETTINGS, end=end).trades.set_index("id")
        for end in ("2021-06-30", "2021-07-31")
    )
    july = bot.load_results(state, "2021-07-01", "2021-07-31").trades.set_index("id")
    gains = after.pnl.sub(before.pnl, fill_value=0)
    assert july.pnl.to_dict() == pytest.approx(gains[gains != 0].to_dict(), abs=1e-5)
    columns = ["exit_date", "stage"]
    pd.testing.assert_frame_equal(july[columns], after.loc[july.index, columns])


def test_a_close_that_is_borne_out_later_goes_to_its_own_day_and_trade():
    prices = pair_prices([3, 3, 3, 3, 3, 3, 3])
    for table, row in ((prices.close, WARM_UP + 2), (prices.open, WARM_UP + 3)):
        table.iloc[row:, 0] *= 0.6
    settings = SCRIPTED | {"selection.pairs": ["AAA/BBB"]}
    store = bot.replay(prices, settings).store
    day = prices.close.index[WARM_UP + 2].date()
    results = Results(store, day, day)
    assert results.trades.pnl.item() == results.equity.pnl.item() > 500


def test_days_that_an_earlier_release_booked_still_add_up(tmp_path):
    context = run_to(scripted_context([3, 3, 2, 1.5, 1, 1]), 5)
    context.store.db.write("DELETE FROM open_totals")
    context.store.db.copy_to(tmp_path / DATABASE)
    days = context.store.journal.days()
    dates = ("--start", days[3].day, "--end", days[4].day)
    summary = pairsbot("export", "--state", tmp_path, *dates, "--out", "old", "--json").json
    trades = read("old")[2]
    assert trades.pnl.sum() == pytest.approx((days[4].pnl - days[2].pnl) / 1e6, abs=0.001)
    assert trades.exit_reason.iloc[-1] == "unattributed"
    assert any("cannot be put down" in note for note in summary["notes"])


def test_a_workbook_has_the_same_tables(state):
    for out in ("july", "july.xlsx", "july", "july.xlsx"):  # an export replaces an export
        assert pairsbot("export", "--state", state, *JULY, "--out", out).status == 0
    sheets = pd.read_excel("july.xlsx", sheet_name=None)
    assert tuple(sheets) == TABLES
    for sheet, table in zip(sheets.values(), read("july"), strict=True):
        dates = {name: pd.to_datetime(table[name]) for name in table if name.endswith("date")}
        pd.testing.assert_frame_equal(sheet, table.assign(**dates), check_dtype=False)


def test_text_stays_text_in_a_workbook(tmp_path):
    store = odd_context().store
    store.orders.save(store.orders.between()[0].replace(status=Status.BOOKED, message=MESSAGE))
    store.db.copy_to(tmp_path / DATABASE)
    assert pairsbot("export", "--state", tmp_path, "--out", "odd.xlsx").status == 0
    cells = [cell for sheet in openpyxl.load_workbook("odd.xlsx") for row in sheet for cell in row]
    assert {FORMULA, MESSAGE.replace("\x1b", " ")} <= {cell.value for cell in cells}
    assert not [cell for cell in cells if cell.data_type == "f"]


def test_a_report_covers_its_period(state):
    found = pairsbot("report", "--state", state, *JULY, "--out", "july.html", "--json").json
    july = bot.load_results(state, "2021-07-01", "2021-07-31")
    assert found == {"path": "july.html", **july.summary}
    assert (found["first_date"], found["last_date"]) == ("2021-07-01", "2021-07-30")
    assert found["total_return"] == pytest.approx(
        found["end_equity"] / found["start_equity"] - 1, abs=1e-6
    )
    assert "2021-07-01 to 2021-07-30, 22 sessions" in Path("july.html").read_text()


def test_loaded_results_are_the_replay_s(state):
    loaded, replayed = bot.load_results(str(state)), bot.replay(PRICES, SETTINGS)
    assert loaded.summary == replayed.summary
    pd.testing.assert_frame_equal(loaded.trades, replayed.trades)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out", "x", "--start", "2030-01-01"], "the closes run from 2021-05-24"),
        (["--out", "x", "--start", "2021-08-01", "--end", "2021-07-01"], "after the end"),
        (["--out", "x", "--end", "July"], "not a date"),
        (["--out", "x.csv"], "a folder or an .xlsx"),
        (["--out", "mine"], "not an earlier export"),
        (["--out", "mine/book.xlsx"], "not an earlier export"),
        (["--out", "mine/trades.csv/below"], "not a writable folder"),
        (["--out", "x", "--state", "nowhere"], "no pairsbot database"),
        (["--out", "x", "--state", "new"], "no results"),
    ],
)
def test_bad_input_is_one_line_and_costs_no_file(state, arguments, words):
    Path("mine").mkdir()
    Path("mine/trades.csv").write_text("mine")
    openpyxl.Workbook().save("mine/book.xlsx")
    with own(Path("new")):
        before = {path: path.read_bytes() for path in Path("mine").iterdir()}
    status, _, err = pairsbot("export", "--state", state, *arguments)
    assert status == 2 and words in err and err.count("\n") == 1
    assert {path: path.read_bytes() for path in Path("mine").iterdir()} == before
    assert not Path("x").exists()


def test_a_replay_s_own_files_are_not_replaced_by_a_month(state):
    assert pairsbot("export", "--state", state, *JULY, "--out", state).status == 2
