"""The sources' rules, decision for decision, against plain pandas; and a user's rule that fails."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import erfi

import bot
from bot.core.coherence import RULE_NAMES
from bot.market.synthetic import synthetic_market
from bot.strategy.rules import RULES
from tests.stats.test_hedge_filter import statsmodels_filter
from tests.strategy.plain import plain
from tests.strategy.test_signals import decisions, finished, scripted
from tests.support.contexts import DEVIATION, prices_of

# Noisy closes, so that the fit has C < D on some days and not on others.
NOISE = np.exp(np.random.default_rng(0).normal(0, 0.008, (200, 2)))
PRICES = prices_of(synthetic_market(5, stocks=2, days=200, pairs=1).prices.close * NOISE)
Y, X = PRICES.close.ZZAA, PRICES.close.ZZAB
OWN = {"selection.pairs": "ZZAA/ZZAB", "account.cash": 1e6}


def positions(results):
    """The side held at each close, going by the shares that were filled."""
    orders = results.orders[results.orders.symbol == "ZZAA"]
    shares = orders.qty.where(orders.side == "buy", -orders.qty).groupby(orders.date).sum()
    return np.sign(shares.reindex(results.equity.date, fill_value=0).cumsum())


def assert_same(results, wanted):
    """`wanted` is the side that each close calls for. It is taken the day after."""
    held = positions(results)
    assert held.tolist() == wanted.shift()[held.index].tolist()
    assert set(held) >= {-1, 1}


def between_levels(z, entry, leave):
    side, sides = 0, []
    for value in z:
        side = 0 if -side * value <= leave else side
        side = side or (-np.sign(value) if abs(value) > entry else 0)
        sides.append(side)
    return pd.Series(sides, z.index)


def test_every_named_rule_exists():
    assert tuple(RULES.built_in) == RULE_NAMES


@pytest.mark.parametrize(("entry", "leave"), [(1.0, 0.5), (2.0, 2.0), (1.5, -0.5)])
def test_the_rolling_z_score(entry, leave):
    spread = Y - X
    z = (spread - spread.rolling(40).mean()) / spread.rolling(40).std(ddof=0)
    signal = {"rule": "zscore", "window": 40, "entry": entry, "exit": leave}
    results = bot.replay(PRICES, plain(OWN | {"signal": signal, "spread.kind": "difference"}))
    assert_same(results, between_levels(z[59:], entry, leave))


@pytest.fixture(scope="module")
def model():
    """Each day's fit on 30 closes, with a Kalman filter written out."""
    rows = {}
    for end in range(30, len(Y) + 1):
        y, x = Y[end - 30 : end], X[end - 30 : end]
        spread = y / y.iloc[0] - x / x.iloc[0]
        a, b, c, d = (value.item() for value in bot.fit_spreads(spread)[:4])
        ahead, variance = spread.mean(), spread.var(ddof=0)
        for observed in spread:
            predicted, error = ahead, math.sqrt(variance + d * d)
            gain = variance / error**2
            ahead = a + b * (predicted + gain * (observed - predicted))
            variance = b * b * gain * d * d + c * c
        rows[spread.index[-1]] = (observed, predicted, ahead, error, a, b, c, d)
    columns = ["spread", "predicted", "tomorrow", "error", "A", "B", "C", "D"]
    return pd.DataFrame(rows.values(), list(rows), columns)


@pytest.mark.parametrize("direction", ["revert", "follow"])
@pytest.mark.parametrize(
    ("rule", "estimate"),
    [("innovation", "predicted"), ("forecast", "tomorrow"), ("passage", "A / (1 - B)")],
)
def test_the_elliott_presets(model, rule, estimate, direction):
    above = np.sign(model.spread - model.eval(estimate))
    wanted = (-above if direction == "revert" else above) * model.eval("0 < B < 1 and C < D")
    settings = bot.load_settings(
        preset=f"elliott-{rule}", overrides={"signal.direction": direction}
    )
    assert_same(bot.replay(PRICES, settings), wanted)


@pytest.mark.parametrize(
    ("rule", "estimate"), [("innovation", "predicted"), ("forecast", "tomorrow")]
)
def test_a_threshold_is_in_deviations_of_the_predictions_error(model, rule, estimate):
    z = (model.spread - model[estimate]) / model.error
    signal = {"rule": rule, "entry": 0.3}
    results = bot.replay(
        PRICES, plain(OWN | {"signal": signal, "spread.kind": "cumulative_return"})
    )
    assert_same(results, between_levels(z[Y.index[59] :], 0.3, 0))


def test_first_passage_leaves_after_the_likeliest_time_and_not_at_the_mean(model):
    speed = (1 - model.B).where(model.eval("0 < B < 1"))
    z = (model.spread - model.A / speed) / (model.C / np.sqrt(2 * speed))
    days = (0.387632 / speed).round().clip(lower=1)  # the mode of the passage time at c = 1.5
    wanted, left = pd.Series(0.0, z.index), 0
    for row in range(1, len(z)):
        if left:  # on the day that it leaves, the pair does not enter again
            left -= 1
            wanted.iloc[row] = wanted.iloc[row - 1] if left else 0
        elif row >= 30 and abs(z.iloc[row]) > 1.5:
            wanted.iloc[row], left = -np.sign(z.iloc[row]), days.iloc[row]
    overrides = {
        "signal": {"rule": "passage", "entry": 1.5, "require_reversion": True},
        "spread.kind": "cumulative_return",
        "selection.reset_days": 1,
    }
    results = bot.replay(PRICES, plain(OWN | overrides))
    assert_same(results, wanted)
    assert set(results.trades.exit_reason.dropna()) == {"time_limit"}


@pytest.mark.parametrize(("rule", "widths"), [("zeng_lee", 1), ("bertram", 2)])
def test_optimal_thresholds_earn_most_per_unit_of_time(rule, widths):
    cost = 4 * 0.0020 / DEVIATION
    best = minimize_scalar(lambda a: (cost - widths * a) / erfi(a / 2**0.5), bounds=(0.1, 4)).x
    leave = -best if rule == "bertram" else 0
    prices = scripted([0, 2.5, leave + 0.01, leave - 0.01])
    found = decisions(finished(prices, {"signal.rule": rule, "costs.fill_bps": 20}))
    assert [decision.choice for decision in found[:4]] == ["wait", "enter", "hold", "exit"]
    assert found[1].threshold == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("kind", ["log_ratio", "difference"])
def test_the_kalman_rule_trades_statsmodels_errors_in_its_hedge_ratio(kind):
    signal = {"rule": "kalman", "window": 50, "entry": 1.5, "params": {"ratio_drift": 0.03}}
    overrides = {"signal": signal, "spread.kind": kind, "sizing.by_hedge_ratio": True}
    results = bot.replay(PRICES, plain(OWN | overrides))
    z, ratios = {}, {}
    for end in range(60, len(Y) + 1):
        y, x = (np.log(leg[end - 50 : end].to_numpy()) for leg in (Y, X))
        ratio, error, variance = statsmodels_filter(y, x, 0.03, 0.001, 0.02)
        standard, day = error / np.sqrt(variance), Y.index[end - 1]
        z[day], ratios[day] = standard[-1] / np.sqrt(np.mean(standard[1:] ** 2)), ratio[-1]
    assert_same(results, between_levels(pd.Series(z), 1.5, 0))
    first = results.orders[results.orders.date == results.orders.date.min()]
    dollars = (first.qty * first.price).groupby(first.symbol).sum()
    expected = pd.Series(ratios).shift()[first.date.min()]
    assert pytest.approx(expected, rel=0.02) == dollars.ZZAB / dollars.ZZAA
    assert abs(expected - 1) > 0.05


def rule_file(folder, body):
    path = folder / "mine.py"
    path.write_text(
        f"import bot, numpy as np\nclass Mine(bot.Rule):\n    {body}\n", encoding="utf-8"
    )
    return f"{path}:Mine"


def test_a_rule_may_answer_in_numpys_numbers(tmp_path):
    body = "max_days, entry = lambda *_: np.int32(1), lambda *_: np.float32(2)"
    context = finished(scripted([3, 3]), {"signal.rule": rule_file(tmp_path, body)})
    assert [(d.reason, d.threshold) for d in decisions(context)] == [
        ("signal", 2),
        ("time_limit", 2),
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def band(self, reading): return 1 / 0", r"band\(\) failed on line 3: ZeroDivision"),
        ("def band(self, reading): return 1", r"band\(\) gave an unusable answer"),
        ("def level(self, reading): pass", r"level\(\) gave an unusable answer"),
        ("def allows(self, reading): pass", r"allows\(\) gave an unusable answer: return True"),
        ("def band(self", "cannot be loaded: SyntaxError"),
        ("pass\nMine = 7", "no such subclass of bot.Rule"),
        ("pass\ndel Mine", "no such subclass of bot.Rule"),
    ],
)
def test_a_broken_rule_is_one_clear_error(tmp_path, body, words):
    with pytest.raises(bot.InputError, match=words):
        finished(scripted([3]), {"signal.rule": rule_file(tmp_path, body)})
