"""Each reason to enter, stay or leave. Day n acts on the z-score at position n - 1."""

import numpy as np
import pytest
from statsmodels.tsa.stattools import coint

import bot
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.decision import Choice
from bot.core.pair import Pair
from bot.market.history import History
from bot.strategy.signals import retest
from bot.strategy.strategy import Strategy
from tests.strategy.plain import plain, watching
from tests.support.contexts import WARM_UP, flat, prices_of, run_to, stretched, trading_day


class Observed(bot.Rule):
    """The fixed band, without the filter: z is just what the test wrote."""

    def level(self, reading):
        return reading.spread


OBSERVED = {"signal.rule": f"{__name__}:Observed"}


def scripted(z_scores, gaps=()):
    """AAA/BBB with these z-scores, and one more day to act on the last."""
    prices = prices_of(
        {"AAA": stretched([*z_scores, z_scores[-1]]), "BBB": flat(len(z_scores) + 1)}
    )
    prices.close.iloc[[WARM_UP + gap for gap in gaps], 0] = np.nan
    return prices


def finished(prices, overrides=None):
    context = watching(prices, ["AAA/BBB"], OBSERVED | (overrides or {}))
    return run_to(context, len(prices.close) - WARM_UP - 1)


def decisions(context):
    """From day 1 on."""
    days = [day for day in context.market.prices.days if day > trading_day(context, 0)]
    found = [decision for day in days for decision in context.store.plans.decisions(day)]
    return [decision for decision in found if decision.pair == "AAA/BBB"]


def story(z_scores, overrides=None, gaps=()):
    context = finished(scripted(z_scores, gaps), overrides)
    return ", ".join(f"{d.choice} {d.reason}" for d in decisions(context))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_rich_leg_is_sold_beyond_the_entry_and_bought_back_at_the_mean(sign):
    context = finished(scripted(sign * np.array([1.99, 2.01, 0.01, -0.01])))
    assert [(d.choice, d.reason) for d in decisions(context)] == [
        ("wait", "inside_band"),
        ("enter", "signal"),
        ("hold", "not_converged"),
        ("exit", "converged"),
    ]
    [trade] = context.store.book.trades()
    assert (trade.side, trade.entry_z) == (-sign, pytest.approx(2.01 * sign))
    assert trade.pnl > 0


def test_the_default_enters_on_the_filtered_state_and_leaves_on_the_observed_spread():
    noise = np.random.default_rng(5).normal(0, 0.02, WARM_UP + 2)
    noise[-2:] = 0.06
    prices = prices_of({"AAA": 50 * np.exp(noise), "BBB": flat(2)})
    [decision] = decisions(finished(prices, {"signal.rule": "band"}))
    spread = np.log(prices.close.AAA / prices.close.BBB).to_numpy()
    mean, deviation = spread[:WARM_UP].mean(), spread[:WARM_UP].std()
    assert decision.z == pytest.approx((bot.fit_spreads(spread[-31:-1]).state - mean) / deviation)
    assert decision.z < 2 < (decision.spread - mean) / deviation
    assert decision.choice is Choice.WAIT

    leaving = decisions(finished(scripted([3, 3, -0.01]), {"signal.rule": "band"}))[2]
    assert (leaving.reason, leaving.to_exit) == ("converged", pytest.approx(-0.01))


@pytest.mark.parametrize(("level", "last_held"), [(0.5, 0.51), (-1, -0.99)])
def test_the_exit_level_may_lie_before_or_past_the_mean(level, last_held):
    told = story([3, last_held, last_held - 0.02], {"signal.exit": level})
    assert told.startswith("enter signal, hold not_converged, exit converged")


def test_a_spread_that_leaps_across_the_band_is_traded_the_other_way_at_once():
    context = finished(scripted([3, -3]))
    assert [trade.side for trade in context.store.book.trades()] == [-1, 1]
    assert context.broker.positions()["AAA"] > 0


def test_following_buys_the_rich_leg_until_the_spread_comes_back():
    context = finished(scripted([3, 1, -0.1]), {"signal.direction": "follow"})
    [trade] = context.store.book.trades()
    assert (trade.side, trade.exit_reason, trade.exited) == (
        1,
        "converged",
        trading_day(context, 3),
    )
    assert trade.pnl < 0


def test_no_entry_beyond_the_stop():
    assert story([4.1, 3.9], {"stops.retest_z": 4}) == "skip beyond_stop, enter signal"


def test_no_entry_unless_the_way_back_is_worth_the_costs():
    """A round trip is four fills of 0.5%: one deviation."""
    dear = {"costs.fill_bps": 50, "signal.min_gain": 2.5}
    assert story([2.49, 2.51], dear) == "skip gain_too_small, enter signal"


@pytest.mark.parametrize(
    ("day", "volume", "usual", "reason"),
    [
        (1, 3.1e6, 1e6, "news"),
        (1, 2.9e6, 1e6, "signal"),
        (0, 9e6, 1e6, "signal"),  # heavy trading on a day that moved the spread the other way
        (2, 9e6, 1e6, "signal"),  # the day being decided
        (1, 9e6, np.nan, "signal"),
    ],
)
@pytest.mark.parametrize(("leg", "sign"), [(0, 1), (1, -1)])
def test_no_entry_on_a_gap_that_opened_on_heavy_volume(day, volume, usual, reason, leg, sign):
    prices = scripted([-sign, 2.5 * sign])
    prices.volume.iloc[:, leg] = usual
    prices.volume.iloc[WARM_UP + day, leg] = volume
    assert decisions(finished(prices, {"signal.news_volume": 3}))[1].reason == reason


def test_without_an_exit_level_a_trade_leaves_at_half_the_entry():
    told = story([3.5, 1.6, 1.4], {"signal.entry": 3, "signal.exit": "off"})
    assert told == "enter signal, hold not_converged, exit converged"


def test_no_entry_while_the_fit_does_not_revert():
    runaway = scripted(1.15 ** np.arange(30) / 10)
    found = decisions(finished(runaway, {"signal.require_reversion": True, "signal.entry": 4.5}))
    assert (found[-1].choice, found[-1].reason) == ("skip", "not_reverting")
    assert found[-1].B > 1


def test_a_trade_that_runs_out_of_days_rests_until_the_next_reset():
    told = story([2.1] * 4 + [4], {"signal.max_days": 2, "selection.reset_days": 5})
    assert told == "enter signal, hold not_converged, exit time_limit, skip resting, enter signal"


def test_the_loss_stop():
    """Short at z = 3, each further deviation loses about 2% of a leg."""
    told = story([3, 7.5, 8, 3], {"stops.max_loss": 0.10})
    assert told == "enter signal, hold not_converged, exit loss_stop, skip resting"


def test_a_gain_is_no_loss():
    assert story([3.9, 0.5], {"stops.max_loss": 0.02}) == "enter signal, hold not_converged"


@pytest.mark.parametrize("sign", [1, -1])
def test_the_stop_lies_on_both_sides(sign):
    told = story(sign * np.array([3, 5]), {"stops.retest_z": 4})
    assert told == "enter signal, exit retest_stop"


@pytest.mark.parametrize("log_prices", [False, True])
@pytest.mark.parametrize("margin", [0.99, 1.01])
def test_beyond_the_stop_a_pair_is_closed_only_if_it_fails_its_retest(margin, log_prices):
    rng = np.random.default_rng(1)
    x = 20 * np.exp(rng.normal(0, 0.03, WARM_UP + 3).cumsum())
    y = x * np.exp(np.append(rng.normal(0, 0.02, WARM_UP - 1), [0, 0.05, 0.1, 0.1]))
    window = np.array([y, x])[:, 2:-1]
    pvalue = coint(*(np.log(window) if log_prices else window))[1]
    selection = {"max_pvalue": pvalue * margin, "log_prices": log_prices}
    context = finished(
        prices_of({"AAA": y, "BBB": x}), {"stops.retest_z": 4, "selection": selection}
    )
    entry, retested = decisions(context)
    assert entry.choice is Choice.ENTER
    assert retested.pvalue == pytest.approx(pvalue)
    expected = ("exit", "retest_stop") if margin < 1 else ("hold", "still_cointegrated")
    assert (retested.choice, retested.reason) == expected


def test_a_pair_that_cannot_be_retested_fails():
    history = History.of(prices_of({"AAA": flat(0, np.nan), "BBB": flat(0)}))
    assert retest(history, Pair("AAA", "BBB", history.days[0]), plain().selection) == 1


def test_a_stale_price_opens_nothing():
    once = {"signal.rule": "zscore", "signal.window": 60}
    prices = scripted([3, 3, 3], gaps=[1])
    prices.open.iloc[WARM_UP + 1, 0] = np.nan  # so the first signal cannot be traded
    reasons = [decision.reason for decision in decisions(finished(prices, once))]
    assert reasons == ["no_quote", "stale_price", "signal"]


def test_a_stale_price_fires_no_stop_but_a_week_of_them_ends_the_trade():
    prices = scripted([3] * 7, gaps=range(2, 8))
    prices.close.iloc[WARM_UP + 2 :, 1] *= 0.8
    found = decisions(finished(prices, {"stops.max_loss": 0.1, "stops.retest_z": 4}))
    assert [d.reason for d in found[2:]] == ["stale_price"] * 4 + ["no_prices"]
    assert [d.choice for d in found[2:]] == ["hold"] * 4 + ["exit"]


def test_a_suspect_price_opens_nothing():
    assert story([20, 20]) == "skip suspect_price, enter signal"


def test_a_suspect_price_delays_a_stop_by_one_day_at_most():
    stop = {"stops.max_loss": 0.25}
    assert story([3, 20, 40], stop) == "enter signal, hold suspect_price, exit loss_stop"
    assert story([3, 20, 3], stop) == "enter signal, hold suspect_price, hold not_converged"


def test_a_later_suspect_price_gets_its_own_day():
    assert story([3, 20, 3, 3, 20], {"stops.max_loss": 0.25}).endswith("hold suspect_price")


@pytest.mark.parametrize("kind", ["log_ratio", "difference", "cumulative_return", "hedged"])
@pytest.mark.parametrize("rule", ["band", "zscore", "innovation", "kalman", "distance"])
def test_history_rewritten_by_a_split_leaves_each_decision_as_it_was(kind, rule):
    x = 20 * np.exp(np.random.default_rng(2).normal(0, 0.02, 100).cumsum())
    prices = prices_of({"AAA": stretched([0] * 39 + [5], price=2) * x, "BBB": x})
    window = {"signal.window": 50} if rule == "zscore" else {}
    own = {"selection.pairs": "AAA/BBB", "spread.kind": kind, "signal.rule": rule}
    strategy, history = Strategy(plain(own | window)), History.of(prices)
    day = history.days[90]
    formation = history.before(day, WARM_UP)
    reset, _ = strategy.select(formation, strategy.universe(formation, ["AAA", "BBB"]), day)
    rewritten = History.of(prices_of(prices.close * [1 / 7, 0.99]))

    [before], [after] = (
        strategy.signals(h, reset, []).watched.rows() for h in (history, rewritten)
    )
    assert before.choice is after.choice is Choice.ENTER
    assert (after.z, after.spread) == pytest.approx((before.z, before.spread))
    assert after.close_y == pytest.approx(before.close_y / 7)


def test_a_pair_whose_history_is_gone_opens_nothing_and_its_trade_waits():
    context = finished(scripted([3]))
    history = SimulatedPrices(prices_of({"BBB": flat(2)})).history
    trades, reset = context.store.book.trades(), context.store.plans.last_reset()
    [held] = context.strategy.signals(history, None, trades).held.rows()
    [watched] = context.strategy.signals(history, reset, []).watched.rows()
    assert (held.choice, held.reason) == ("hold", "stale_price")
    assert (watched.choice, watched.reason) == ("wait", "stale_price")


@pytest.mark.parametrize("closing", ["none", "dropped", "all"])
def test_a_reset_closes_the_trades_that_it_is_told_to(closing):
    close = {"AAA": stretched([3, 1.5, 1.5]), "BBB": flat(3), "CCC": stretched([3, 1.5, 1.5])}
    prices = prices_of(close)
    settings = OBSERVED | {"selection.close_at_reset": closing}
    context = run_to(watching(prices, ["AAA/BBB", "BBB/CCC"], settings), 1)
    later = run_to(watching(prices, ["AAA/BBB"], settings, store=context.store), 2)
    reasons = {trade.pair.name: trade.exit_reason for trade in later.store.book.trades()}
    assert reasons == {
        "AAA/BBB": "reset" if closing == "all" else None,
        "BBB/CCC": None if closing == "none" else "reset",
    }
