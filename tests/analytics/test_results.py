"""The figures against empyrical and the CSV files, and the cautions that go with them."""

import empyrical
import numpy as np
import pandas as pd
import pytest

import bot
from bot.analytics.extremes import Drawdown, extremes
from bot.analytics.results import Results
from bot.analytics.returns import daily_returns
from bot.analytics.significance import significance
from bot.core.words import usd
from bot.market.synthetic import synthetic_market
from bot.service.demo import SYNTHETIC
from bot.store.queries import snapshot, z_counts
from bot.views.web import figures, report
from bot.views.web.report import read_report
from tests.support.command import pairsbot
from tests.support.contexts import prices_of, run_to, scripted_context


@pytest.fixture(scope="module")
def results(folder):
    with snapshot(folder) as store:
        yield Results(store)


@pytest.fixture(scope="module")
def days(folder):
    table = pd.read_csv(folder / "equity.csv", parse_dates=["date"], index_col="date")
    before = table.equity.shift(fill_value=100_000)
    paid = (table.cost + table.borrow).diff().fillna(table.cost + table.borrow)
    gain = table.equity - before
    return table.assign(gain=gain, net=gain / before, gross=(gain + paid) / before)


def test_statistics_agree_with_empyrical(results, days):
    expected = {
        "total_return": empyrical.cum_returns_final(days.net),
        "total_return_gross": empyrical.cum_returns_final(days.gross),
        "annual_return": empyrical.annual_return(days.net),
        "volatility": empyrical.annual_volatility(days.net),
        "sharpe": empyrical.sharpe_ratio(days.net),
        "sharpe_gross": empyrical.sharpe_ratio(days.gross),
        "max_drawdown": empyrical.max_drawdown(days.net),
        "beta": empyrical.beta(days.net, days.benchmark_return),
        "benchmark_return": empyrical.cum_returns_final(days.benchmark_return),
    }
    assert {name: results.summary[name] for name in expected} == pytest.approx(expected, rel=1e-6)
    monthly = empyrical.aggregate_returns(days.net, "monthly")
    assert results.monthly_returns.to_numpy() == pytest.approx(monthly.to_numpy())
    rolling = empyrical.roll_beta(days.net.values, days.benchmark_return.values, window=126)
    assert figures.rolling_beta(results)["data"][0]["y"] == pytest.approx(rolling, abs=1e-5)


def test_status_and_the_report_give_the_same_figures(folder, tmp_path):
    status = pairsbot("status", "--state", folder, "--json").json
    written = pairsbot("report", "--state", folder, "--out", tmp_path, "--json").json
    for name in ("sharpe", "sharpe_interval", "pnl", "costs", "days"):
        assert status[name] == pytest.approx(written[name], abs=0.005)
    assert status["verdict"] == written["verdict"]
    assert written["path"] == str(tmp_path / "report.html")


def test_best_parts_and_holding_times_match_the_csv_files(results, days, folder):
    trades, summary = pd.read_csv(folder / "trades.csv"), results.summary
    by_pair = trades.groupby("pair").pnl.sum()
    assert summary["best_pair"]["pair"] == by_pair.idxmax()
    assert summary["best_pair"]["share"] == pytest.approx(by_pair.max() / trades.pnl.sum())
    assert summary["best_day"]["date"] == str(days.gain.idxmax().date())
    assert summary["best_day"]["share"] == pytest.approx(days.gain.max() / days.gain.sum())
    assert results.pnl_by("exit_reason").pnl.sum() == pytest.approx(days.gain.sum())
    ended = trades.dropna(subset="exit_date")
    held = np.busday_count(list(ended.entry_date), list(ended.exit_date))
    assert results.finished.days.tolist() == held.tolist()


def test_the_z_histogram_counts_every_reading(results):
    store = results.store
    scores = [d.z for day in store.journal.days() for d in store.plans.decisions(day.day)]
    counts, edges = np.histogram(np.clip(scores, -2, 2), bins=8, range=(-2, 2))
    assert z_counts(store, 0.5, 2) == dict(zip(edges[:-1] + 0.25, counts, strict=True))


def test_the_years_and_the_worst_match_an_independent_reckoning(results, days, folder):
    found, trades = extremes(results), pd.read_csv(folder / "trades.csv")
    for name, column in (("net_return", days.net), ("benchmark_return", days.benchmark_return)):
        yearly = empyrical.aggregate_returns(column, "yearly")
        assert {y.year: getattr(y, name) for y in found.years} == pytest.approx(yearly.to_dict())
    assert found.year.year == empyrical.aggregate_returns(days.net, "yearly").idxmin()
    assert found.day.date == days.net.idxmin().date()
    assert found.trade.id == trades.id[trades.pnl.idxmin()]
    trough = (days.equity / days.equity.cummax()).idxmin()
    peak = days.equity[:trough][::-1].idxmax()
    back = days.index[(days.index > trough) & (days.equity >= days.equity[peak])]
    assert found.drawdown == Drawdown(peak.date(), trough.date(), min(back.date, default=None))


def test_noise_is_called_luck_nineteen_times_in_twenty():
    verdicts = [significance(row) for row in np.random.default_rng(0).normal(0, 0.01, (1000, 252))]
    assert 930 < sum("cannot be told from luck" in v.verdict for v in verdicts) < 970
    assert 10 < sum(v.beyond_luck for v in verdicts) < 40


def test_a_few_good_days_prove_nothing_and_a_steady_loss_is_called_one():
    gains = np.random.default_rng(0).normal(0.01, 0.002, 300)
    assert not significance(gains[:10]).beyond_luck and significance(gains).beyond_luck
    assert "is a loss" in significance(-gains).verdict


@pytest.mark.parametrize(
    ("members", "caution"), [(None, "no --membership"), ([], ""), (["GONE", "LOST"], "only 75%")]
)
def test_survivorship_is_named_unless_the_members_all_have_prices(members, caution):
    prices = synthetic_market(0, 6, 45, pairs=2).prices
    if members is not None:
        members = pd.DataFrame({"ticker": [*prices.close, *members], "start_date": "2000-01-03"})
        members["end_date"] = "2030-01-02"
    notes = bot.replay(prices, {"selection.formation_days": 40}, membership=members).summary[
        "notes"
    ]
    found = [note for note in notes if "survivorship flatters" in note]
    assert len(found) == bool(caution) and all(caution in note for note in found)


def test_synthetic_prices_and_a_loss_are_stated():
    context = run_to(scripted_context([3, 3, 3.5, 3.9]), 3)
    source = context.store.journal.state().source
    context.store.journal.update(source=source | {"prices": SYNTHETIC})
    results = Results(context.store)
    assert results.summary["pnl"] < 0 and results.summary["best_pair"] is None
    assert "the prices are synthetic" in read_report(results)()


@pytest.mark.parametrize("closes", [0, 1, 2])
def test_a_report_can_be_written_from_the_first_moment(closes):
    context = scripted_context([0, 0, 0])
    page = read_report(Results((run_to(context, closes - 1) if closes else context).store))()
    assert "there is no Sharpe ratio yet" in page and "signal.entry" in page


def test_pairs_beyond_the_size_limit_are_left_out_unless_asked_for(results, monkeypatch):
    monkeypatch.setattr(report, "ROOM", 1)
    monkeypatch.setattr(report, "LEAST_ROOM", 1)
    pairs = results.pnl_by("pair").index
    page = read_report(results, [pairs[3].lower()])()
    assert page.count('"steps":') == 1 and f'"name":"{pairs[3]}","legs"' in page
    assert f"Not charted, for size: {len(pairs) - 1} pairs" in page


def test_the_report_never_overwrites_what_is_not_a_page(folder):
    before = (folder / "state.db").read_bytes()
    status, _, err = pairsbot("report", "--state", folder, "--out", folder / "state.db")
    assert status == 2 and ".html" in err and (folder / "state.db").read_bytes() == before


def test_data_check_names_a_planted_spike(tmp_path):
    closes = prices_of({"AAA": [10, 11, 10, 30, 11, 10], "BBB": [5, 6, 5, 6, 5, 6]}).close
    closes.to_csv(tmp_path / "spiked.csv", index_label="date")
    closes.clip(upper=12).to_csv(tmp_path / "clean.csv", index_label="date")
    lines = pairsbot("data", "check", tmp_path / "spiked.csv").out.splitlines()
    assert ["spike", "1", "AAA", "2024-01-04"] in [line.split()[:4] for line in lines]
    assert "Nothing looks wrong" in pairsbot("data", "check", tmp_path / "clean.csv").out


def test_dollars_carry_their_sign_in_front():
    assert [usd(-1234.6), usd(5, "+,.2f"), usd(-0.2), usd(None)] == [
        "-$1,235",
        "+$5.00",
        "$0",
        "n/a",
    ]


@pytest.mark.filterwarnings("error")
def test_a_day_that_began_with_an_empty_account_returns_nothing():
    assert daily_returns([110, 0, 5], [10, 10, 15]).tolist() == [0.1, 0, 0]
