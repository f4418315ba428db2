"""Sizes and limits, as they come out of the engine."""

from datetime import time

import numpy as np
import pytest

from bot.core.outlook import Funds
from bot.market.synthetic import synthetic_market
from bot.portfolio.limits import Exposure
from tests.strategy.plain import plain, watching
from tests.support.contexts import (
    ask,
    flat,
    prices_of,
    run_to,
    run_to_targets,
    stretched,
    trading_day,
)

STAR = ["AAA/ZZZ", "BBB/ZZZ", "CCC/ZZZ"]
OBSERVED = {"signal.rule": "tests.strategy.test_signals:Observed"}
EQUAL = {"sizing.equal_capital": True}


def star_context(overrides, a=(3, 3, 3), b=(3, 3, 3), c=(3, 3, 3)):
    """Three pairs that share ZZZ, with these z-scores."""
    close = {"AAA": stretched(a), "BBB": stretched(b), "CCC": stretched(c), "ZZZ": flat(len(a))}
    return watching(prices_of(close), STAR, OBSERVED | overrides)


def legs(context, day):
    """What each held lot is worth just after that day's orders, as a share of equity."""
    run_to(context, day, time(12))
    trades, equity = context.store.book.active().values(), context.broker.account().equity
    unit = context.store.journal.state().capital / context.settings.account.cash
    lots = [lot for trade in trades for lot in trade.lots]
    return [abs(lot.shares) * context.broker.mark(lot.symbol) * unit / equity for lot in lots]


def test_a_leg_is_its_share_of_equity():
    assert legs(star_context({"sizing.leg": 0.1}), 1) == pytest.approx([0.1] * 6, rel=0.01)


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [({"risk.max_gross": 0.5}, "gross_limit"), ({"risk.max_symbol": 0.25}, "symbol_limit")],
)
def test_limits_count_gross_lots_although_they_offset_each_other(overrides, reason):
    context = run_to(star_context({"sizing.leg": 0.1} | overrides, b=(-3, -3, -3)), 1)
    decisions = context.store.plans.decisions(trading_day(context, 1))
    assert [decision.reason for decision in decisions] == ["signal", "signal", reason]


def test_slots_and_buying_power_run_out():
    exposure = Exposure([], {}, Funds(1000, 250), plain({"selection.max_pairs": 2}))
    exposure.add({"A": 100, "B": 100})
    assert exposure.objection({"C": 30, "D": 30}) == "buying_power"
    assert exposure.objection({"C": 20, "D": 20}) is None
    exposure.add({"C": 20, "D": 20})
    assert exposure.objection({"E": 1, "F": 1}) == "no_slot"


def test_held_trades_use_up_the_limits_at_today_s_prices_and_exits_free_them():
    trade = run_to(star_context({}, b=(0, 0, 0), c=(0, 0, 0)), 1).store.book.trade(1)
    assert [lot.shares for lot in trade.lots] == [-47, 125]

    def objection(trade, value, overrides=None, buying_power=1e6):
        prices = {"AAA": 60, "ZZZ": 20}  # 5,320 USD in all
        exposure = Exposure([trade], prices, Funds(10_000, buying_power), plain(overrides))
        return exposure.objection({"C": value / 2, "D": value / 2})

    assert [objection(trade, value) for value in (10_670, 10_690)] == [None, "gross_limit"]
    assert objection(trade, 1, {"selection.max_pairs": 1}) == "no_slot"
    leaving = trade.closing("converged")
    assert [objection(leaving, v, buying_power=0) for v in (4900, 5100)] == [None, "buying_power"]


def test_a_pair_too_dear_for_whole_shares_is_skipped():
    prices = prices_of({"AAA": stretched([3, 3], price=9000), "ZZZ": flat(2)})
    context = run_to(watching(prices, ["AAA/ZZZ"], OBSERVED), 1)
    assert context.store.plans.decisions(trading_day(context, 1))[0].reason == "unmatched"


def test_equal_capital_is_shared_out_again_each_day():
    context = star_context(EQUAL, a=(3, 6, 3, 3, 3), b=(0, 3, 3, -1, 0), c=(0, 0, 3, -1, 0))
    for day, trades in enumerate([1, 2, 3, 1], start=1):
        assert legs(context, day) == pytest.approx([0.8 * 0.98 / trades] * 2 * trades, rel=0.01)
    assert len(context.store.book.trades()) == 3


def test_rebalancing_leaves_the_size_that_the_loss_stop_is_measured_on():
    context = run_to(star_context(EQUAL, b=(3, -1, 0), c=(0, 0, 0)), 1)
    before = context.store.book.trade(1)
    after = run_to(context, 2).store.book.trade(1)
    assert after.lots[1].shares > 1.9 * before.lots[1].shares
    assert after.leg_value == before.leg_value


def test_a_rebalancing_that_never_begins_leaves_the_trade_as_it_was():
    context = run_to(star_context(EQUAL, a=(3, 6, 6), b=(3, -1, 0), c=(0, 0, 0)), 1)
    before = context.store.book.fills(1)
    ask(run_to_targets(context, 2), "pause")
    assert run_to(context, 2).store.book.fills(1) == before


def test_a_trade_on_its_way_out_is_not_resized():
    context = run_to(star_context(EQUAL, b=(0, 0, 0), c=(0, 0, 0)), 1)
    ask(context, "flatten", "AAA/ZZZ")
    (leaving,) = context.store.book.trades()
    assert run_to_targets(context, 2).store.book.trades() == [leaving]


def test_a_bad_opening_print_resizes_nothing():
    prices = prices_of({"AAA": stretched([3, 3, 3]), "ZZZ": flat(3)})
    prices.open.iloc[-1, 0] *= 2
    context = run_to(watching(prices, ["AAA/ZZZ"], OBSERVED | EQUAL), 2)
    assert {order.day for order in context.store.orders.between()} == {trading_day(context, 1)}


def test_equal_capital_keeps_within_the_symbol_limit():
    context = star_context(EQUAL | {"risk.max_symbol": 0.12}, b=(0, 3, 3), c=(0, 3, 3))
    assert legs(context, 1) == pytest.approx([0.12 * 0.98] * 2, rel=0.01)
    assert legs(context, 2) == pytest.approx([0.04 * 0.98] * 6, rel=0.02)


@pytest.mark.parametrize("equal_capital", [False, True])
@pytest.mark.parametrize("by_ratio", [False, True])
def test_legs_are_in_the_hedge_ratio_only_on_request(by_ratio, equal_capital):
    x = synthetic_market(stocks=1, days=63, pairs=0).prices.close.iloc[:, 0].to_numpy()
    prices = prices_of({"AAA": stretched([9, 9, 9], price=1) * x**0.5, "ZZZ": x})
    sizing = {"by_hedge_ratio": by_ratio, "equal_capital": equal_capital}
    overrides = OBSERVED | {"spread.kind": "hedged", "sizing": sizing, "account.cash": 1e6}
    context = watching(prices, ["AAA/ZZZ"], overrides)
    slope = np.polyfit(*np.log(prices.close[["ZZZ", "AAA"]].head(60)).T.to_numpy(), 1)[0]
    assert 0.3 < slope < 0.7
    for day in (1, 2) if equal_capital else (1,):
        value_y, value_x = legs(context, day)
        assert value_x / value_y == pytest.approx(slope if by_ratio else 1, rel=0.02)
        assert value_x + value_y == pytest.approx(1.6 * 0.98 if equal_capital else 0.05, rel=0.01)
