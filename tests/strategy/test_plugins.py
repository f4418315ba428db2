"""A user's selector, rule and sizer: what each is shown, what it may do, and how it fails."""

import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bot
from bot.core.config import as_settings, changed, parse_assignments
from bot.market.synthetic import synthetic_market
from bot.strategy.rules import RULES
from tests.strategy.plain import plain
from tests.strategy.test_signals import Observed, decisions, finished, scripted
from tests.support.contexts import WARM_UP

PRICES = synthetic_market(3, stocks=14, days=160, pairs=4, breaking=0).prices
SHORT = {"selection.formation_days": 60, "selection.max_pvalue": 0.3}
each_method = pytest.mark.parametrize("method", ["joint", "independent"])


def replay(method="independent", **sections):
    return bot.replay(PRICES, SHORT | {"portfolio.method": method} | sections)


def test_the_manuals_plugins_run_from_a_config_file():
    page = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    code, config = (re.search(rf"```{k}\n(.*?)```", page, re.S)[1] for k in ("python", "toml"))
    Path("mine.py").write_text(code, encoding="utf-8")
    Path("pairsbot.toml").write_text(config, encoding="utf-8")
    overrides = SHORT | {"account.cash": 1e7, "signal.params.trail": 0.01}
    results = bot.replay(PRICES, bot.load_settings("pairsbot.toml", overrides=overrides))
    assert len(results.trades) > 5 and "rule_stop" in set(results.trades.exit_reason)
    formation = PRICES.close.iloc[:60].pct_change()
    for trade in results.trades.head(5).itertuples():
        y, x = trade.pair.split("/")
        assert formation[y].corr(formation[x]) >= 0.6
        spread = np.log(PRICES.close[y] / PRICES.close[x])[: trade.entry_date].iloc[-61:-1]
        width = 1.4826 * (spread - spread.median()).abs().median()
        assert trade.entry_z == pytest.approx((spread.iloc[-1] - spread.median()) / width)
        volatility = max(spread.tail(30).diff().std(ddof=0), 0.005)
        assert trade.long_value == pytest.approx(0.0003 * 1e7 / volatility, rel=0.03)


def whole(array):
    while array.base is not None:
        array = array.base
    return array


def test_nothing_that_is_shown_depends_on_later_prices():
    """Not even the memory behind an array, although a replay reads many mornings at once."""
    seen, last = [], PRICES.close.index[100]

    class Selector(bot.Selector):
        def select(self, formation):
            assert formation.close.index[-1].date() < formation.day
            frames = formation.close, formation.volume
            seen.append((formation.day, [whole(frame.to_numpy()).tobytes() for frame in frames]))
            return ["ZZAA/ZZAB", ("ZZAD", "ZZAC")]

    class Rule(bot.Rule):
        def level(self, reading):
            before = PRICES.close.index < min(pd.Timestamp(reading.day), last)
            if reading.day <= last.date():
                assert (reading.prices_x == PRICES.close[reading.pair.x][before].tail(30)).all()
                assert (reading.volumes_y == PRICES.volume[reading.pair.y][before].tail(30)).all()
            fields = (*reading, *(reading.trade or ()))
            arrays = [whole(one).tobytes() for one in fields if isinstance(one, np.ndarray)]
            seen.append((reading.day, arrays))
            return reading.spread

    def shown(prices):
        seen.clear()
        settings = {"selection.selector": Selector, "signal.rule": Rule, "signal.entry": 1}
        bot.replay(prices, SHORT | settings)
        return [arrays for day, arrays in seen if day <= last.date()]

    factor = np.where(PRICES.close.index >= last, 1.1, 1)[:, None] ** np.arange(14) ** 0.2
    other = bot.Prices(PRICES.close * factor, PRICES.open * factor, PRICES.volume * factor)
    first = shown(PRICES)
    assert first == shown(other) and {len(arrays) for arrays in first} == {2, 5, 6}


def test_a_trailing_stop_closes_and_rests_the_pair():
    class Trailing(Observed):
        trail = 0.01

        def stop(self, reading):
            trade = reading.trade
            assert (trade.side, len(trade.gains), trade.gains[0]) == (-1, trade.age + 1, 0)
            return trade.gains.max() - trade.gains[-1] > self.trail

    prices = scripted([3, 2.2, 2.6, 2.8, 3])  # a deviation is 2%
    reasons = [d.reason for d in decisions(finished(prices, {"signal.rule": Trailing}))]
    assert reasons == ["signal", "not_converged", "not_converged", "rule_stop", "resting"]


def test_a_blackout_around_given_dates():
    class Blackout(Observed):
        dates: tuple[date, ...] = ()

        def allows(self, reading):
            return all(abs((day - reading.day).days) > 1 for day in self.dates)

    prices = scripted([3, 3, 3, 3])
    given = parse_assignments([f"signal.params.dates=[{prices.close.index[WARM_UP + 1].date()}]"])
    found = decisions(finished(prices, {"signal.rule": Blackout} | given))
    assert [d.reason for d in found[:3]] == ["rule_declined", "rule_declined", "signal"]


class Tuned(bot.Rule):
    K = 2
    label = "a"
    limit: float | None = 1.0
    strict = False
    count: int = 1


def test_parameters_are_layered_typed_and_stored():
    Path("own.toml").write_text('[signal]\nparams = { K = 3, label = "b", count = 4 }')
    typed = ["signal.params.k=2.5", "signal.params.limit=off", "signal.params.strict=true"]
    settings = bot.load_settings(
        "own.toml", None, parse_assignments(typed) | {"signal.rule": Tuned}
    )
    stored = settings.parameters.model_validate_json(settings.parameters.model_dump_json())
    assert stored.signal == settings.signal and hash(stored.signal) == hash(settings.signal)
    rule = RULES.make(stored.signal)
    assert (rule.K, rule.label, rule.limit, rule.strict, rule.count) == (2.5, "b", None, True, 4)
    assert Tuned.K == 2 and not changed(settings, {"signal.rule": "band"}).signal.params


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"signal.rule": Tuned, "signal.params.kk": 1}, r"params.kk is not among .*\(k, count"),
        ({"signal.rule": Tuned, "signal.params.count": 1.5}, "params.count = 1.5: .* integer"),
        ({"signal.rule": "kalman", "signal.params.noise": 0}, "noise = 0: .* greater than 0"),
        ({"sizing.params.risk": 1}, 'sizing.params has no effect with sizing.sizer = "off"'),
        ({"signal.rule": Tuned(None)}, "the class itself"),
        ({"sizing.sizer": Tuned}, "no such subclass of bot.Sizer"),
        ({"selection.selector": "gone.py:Mine"}, "cannot be loaded: FileNotFoundError"),
        ({"sizing.sizer": "__main__:Mine#1"}, "defined in a notebook"),
        ({"selection.selector": "johansen"}, "only selection.max_pvalue = 0.1"),
    ],
)
def test_a_mistake_in_the_settings_is_one_clear_error(settings, words):
    with pytest.raises(bot.InputError, match=words):
        bot.replay(PRICES, SHORT | settings)


def test_two_versions_of_a_class_stay_apart():
    def version(level):
        return type("Mine", (bot.Rule,), {"entry": lambda self, reading: level})

    old, new = (as_settings({"signal.rule": version(level)}) for level in (1, 2))
    assert [RULES.make(settings.signal).entry(None) for settings in (old, new)] == [1, 2]


@each_method
def test_a_sizer_that_changes_nothing_changes_no_order(method):
    base, same = replay(method), replay(method, sizing={"sizer": bot.Sizer})
    assert len(base.trades) > 5 and same.summary["orders_hash"] == base.summary["orders_hash"]


@each_method
def test_the_limits_bind_after_a_sizer(method):
    class Greedy(bot.Sizer):
        def size(self, entries, book):
            shares = [1e300, 0.5, *[0.09] * len(entries)]
            return {e.name: s * book.equity for e, s in zip(entries[::-1], shares, strict=False)}

    results = replay(method, sizing={"sizer": Greedy}, risk={"max_gross": 0.4}, signal={"entry": 1})
    days = results.equity
    assert results.trades.long_value.between(8000, 10_000).all()
    assert 0.3 < ((days.long_value + days.short_value) / days.equity).max() < 0.42


@each_method
def test_a_sizer_may_close_a_position(method):
    class Impatient(bot.Sizer):
        def close(self, book):
            return (position.name for position in book.positions)

    trades = replay(method, sizing={"sizer": Impatient}).trades.dropna(subset="exit_date")
    assert set(trades.exit_reason) <= {"sizer_closed", "converged"} and len(trades) > 5
    assert (
        np.busday_count(*(trades[c].to_numpy("M8[D]") for c in ("entry_date", "exit_date"))) <= 2
    ).all()


@pytest.mark.parametrize(
    ("method", "answer", "words"),
    [
        ("select", "1 / 0", "failed on line 3: ZeroDivisionError"),
        ("select", "(1 / 0 for _ in 'a')", "failed on line 3: ZeroDivisionError"),
        ("select", "exit('two\\nlines')", "failed on line 3: SystemExit"),
        ("select", "None", "return pairs in a list"),
        ("select", "{('ZZAA', 'ZZAB')}", "best first, not set"),
        ("select", "['ZZAA']", "a pair is two symbols"),
        ("select", "[('ZZAA', float('nan'))]", "a pair is two symbols"),
        ("select", "['ZZAA/NOPE']", "'ZZAA/NOPE' on .* symbol that formation.close lacks"),
        ("select", "['ZZAA/ZZAA']", "two different symbols"),
        ("select", "shown[0].close", "needs the columns y and x"),
        ("select", "shown[0].pairs.assign(hedge_ratio=float('nan'))", "not a number"),
        ("size", "shown[0][99]", "failed on line 3: IndexError"),
        ("size", "[1000]", "return a dict"),
        ("size", "{'KO/PEP': 1000}", "'KO/PEP', which is not among the entries"),
        ("size", "{shown[0][0].name: float('nan')}", "has nan"),
        ("size", "{shown[0][0].name: -5}", "has -5"),
        ("size", "{shown[0][0].name: (1000, 50)}", "its legs match"),
        ("close", "['KO/PEP']", "not among the positions"),
        ("close", "None", "return a list"),
    ],
)
def test_nonsense_is_one_clear_line(method, answer, words):
    base, setting = (
        ("Selector", "selection.selector") if method == "select" else ("Sizer", "sizing.sizer")
    )
    source = f"import bot\nclass Mine(bot.{base}):\n  def {method}(self, *shown): return {answer}"
    Path("mine.py").write_text(source.replace("exit(", "__import__('sys').exit("))
    with pytest.raises(bot.InputError, match=words) as caught:
        bot.replay(PRICES, plain({setting: "mine.py:Mine"}))
    assert str(caught.value).startswith(f"{setting} = 'mine.py:Mine': {method}() ")
    assert "\n" not in str(caught.value)
