from pathlib import Path

import numpy as np
import pytest

import bot
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices
from bot.stats.performance import sharpe
from bot.stats.sharpe_difference import difference_error
from tests.support.command import pairsbot

PRICES = synthetic_market(3, stocks=16, days=240, pairs=6, breaking=0).prices
SHORT = {"selection.formation_days": 100}
SET = ("--set", "selection.formation_days=100")


@pytest.fixture(autouse=True)
def _files():
    write_prices(PRICES, "prices.parquet")
    Path("[red]costly.toml").write_text("[costs]\nborrow_rate = 0.9")


def test_each_column_is_its_own_replay():
    own = {
        "default": [],
        "galita-zhang": ["--preset", "galita-zhang"],
        "[red]costly.toml": ["--config", "[red]costly.toml"],
    }
    arguments = ["prices.parquet", *SET, *(word for name in own for word in ("--with", name))]
    found = pairsbot("compare", *arguments, "--json").json
    assert len({column["pnl"] for column in found["strategies"]}) == 3
    for column, (name, options) in zip(found["strategies"], own.items(), strict=True):
        replayed = pairsbot("replay", "prices.parquet", *SET, *options, "--json").json
        assert column == {"name": name, **replayed}

    costly = found["differences"][1]
    assert (costly["first"], costly["second"]) == ("default", "[red]costly.toml")
    assert costly["beyond_luck"] and costly["interval"][1] < 0 and costly["correlation"] > 0.9
    assert pairsbot("compare", *arguments, "--out", "pages").out.count("[red]costly.toml") >= 3
    assert costly["verdict"] in Path("pages/compare.html").read_text()


def test_a_longer_warm_up_sets_the_first_day_for_all():
    long = {"selection.formation_days": 150}
    found = bot.compare(PRICES, {"short": SHORT, "long": long})
    short, late = bot.replay(PRICES, SHORT), bot.replay(PRICES, long)
    assert list(found.table.orders_hash) == [one.summary["orders_hash"] for one in (short, late)]
    assert set(found.table.days) == {90}
    returns = short.equity["return"].tail(90).to_numpy(), late.equity["return"].to_numpy()
    assert list(found.table.sharpe) == pytest.approx([sharpe(one) for one in returns])
    assert found.differences.correlation.item() == pytest.approx(np.corrcoef(returns)[0, 1])


def test_two_runs_of_one_strategy_differ_by_nothing():
    Path("pairsbot.toml").write_text("")
    found = pairsbot("compare", "prices.parquet", *SET, *["--with", "default"] * 2, "--json").json
    assert [column["name"] for column in found["strategies"]] == ["default", "default (2)"]
    (same,) = found["differences"]
    assert (same["sharpe_difference"], same["pvalue"], same["beyond_luck"]) == (0, 1, False)
    assert same["correlation"] == pytest.approx(1)


def test_one_challenger_meets_your_own_settings_and_takes_none_of_them():
    Path("pairsbot.toml").write_text("[costs]\nborrow_rate = 0.9")
    found = pairsbot("compare", "prices.parquet", *SET, "--with", "default", "--json").json
    current, default = found["strategies"]
    assert current["name"] == "current" and current["borrow"] > 100 * default["borrow"]


def test_an_account_is_set_against_replays_of_its_days_money_and_stocks():
    stocks, days = (
        ",".join(PRICES.close.columns[:8]),
        ("--start", "2021-07-01", "--end", "2021-10-29"),
    )
    own = ("--symbols", stocks, "--set", "account.cash=250000", *SET, *days, "--json")
    demo = pairsbot("demo", "--prices", "prices.parquet", "--state", "state", *own).json
    arguments = ("compare", "--state", "state", *SET, "--with", "default", "--with", "galita-zhang")
    account, same, other = pairsbot(*arguments, "--json").json["strategies"]
    assert account == {"name": "demo", **demo} and demo["trades"] > 0
    assert (same["orders_hash"], same["pnl"]) == (demo["orders_hash"], demo["pnl"])
    alone = pairsbot("replay", "prices.parquet", "--preset", "galita-zhang", *own).json
    assert other["orders_hash"] == alone["orders_hash"] != demo["orders_hash"]

    august = bot.compare(PRICES, [SHORT], state="state", start="2021-08-01", end="2021-08-31")
    assert list(august.table.days) == [22, 22] and august.table.pnl.nunique() == 1
    with pytest.raises(bot.InputError, match="the prices end on"):
        bot.compare(PRICES.close.iloc[:150], [SHORT], state="state")


def test_a_strategy_that_never_trades_is_not_judged():
    idle = SHORT | {"selection.max_pvalue": 1e-30}
    found = bot.compare(PRICES, {"usual": SHORT, "idle": idle}).summary
    assert found["differences"][0]["pvalue"] is None and not found["differences"][0]["beyond_luck"]
    assert any(note.startswith("idle: ") for note in found["notes"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give --with"),
        (["--with", "nonsense"], "is no config file, nor one of default"),
        (["--with", "default", "--with", "prices.parquet"], "not valid TOML"),
        (["--with", "default"] * 13, "`sweep` takes more"),
        (["--with", "default"], "current: too little history"),
        (["--with", "default", "--out", "prices.parquet"], "not an .html file"),
        (["--with", "default", "--state", "nowhere"], "no pairsbot database"),
        (["--with", "default", "--state", "x", "--membership", "m.csv"], "brings its own"),
    ],
)
def test_bad_input_is_one_line(arguments, words):
    status, _, err = pairsbot("compare", "prices.parquet", *arguments)
    assert status == 2 and words in err and err.count("\n") == 1


@pytest.mark.parametrize("shared", [0, 0.95])
def test_the_error_is_the_spread_of_differences_over_many_histories(shared):
    draws = np.random.default_rng(0).standard_t(5, (3, 2000, 250))
    first, second = (0.15 + shared**0.5 * draws[2] + (1 - shared) ** 0.5 * d for d in draws[:2])
    gaps = np.array([sharpe(a) - sharpe(b) for a, b in zip(first, second, strict=True)])
    errors = np.array([difference_error(a, b) for a, b in zip(first, second, strict=True)])
    assert errors.mean() == pytest.approx(gaps.std(), rel=0.05)
    assert 0.035 < np.mean(abs(gaps) > 1.96 * errors) < 0.065


@pytest.mark.slow
def test_on_random_walks_one_difference_in_twenty_is_called_real():
    free = {"costs.fill_bps": 0, "costs.borrow_rate": 0, "selection.max_pvalue": 0.5} | SHORT
    eager = free | {"signal.entry": 1.0, "signal.max_days": 10}
    strategies = [bot.load_settings(preset="classic", overrides=one) for one in (free, eager)]
    markets = (synthetic_market(seed, stocks=10, days=350, pairs=0).prices for seed in range(300))
    real = sum(bot.compare(one, strategies).differences.beyond_luck.item() for one in markets)
    print(f"called real in {real} of 300")
    assert 6 <= real <= 26  # the binomial's 99% range
