"""The joint portfolio against a plain one, which forms the covariance and tries every change."""

import math
import sys
from datetime import time

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bot.core.decision import Choice
from bot.core.outlook import Conditions, Funds
from bot.core.reasons import Reason
from bot.market.synthetic import synthetic_market
from bot.portfolio.sizing import nearest_shares
from bot.portfolio.targets import choose_targets
from tests.support.contexts import run_to, started_context

SHORT = {"selection.formation_days": 100, "selection.max_pvalue": 0.3}


def plain_shares(value, price_y, price_x):
    dear, cheap = max(price_y, price_x), min(price_y, price_x)
    wanted = value / dear
    for count in sorted(range(1, int(wanted) + 60), key=lambda count: abs(count - wanted)):
        values = count * dear, round(count * dear / cheap) * cheap
        if count >= wanted / 2 and max(values) <= 1.02 * min(values):
            return tuple(round(v / p) for v, p in zip(values, (dear, cheap), strict=True))[
                :: 1 if price_y >= price_x else -1
            ]
    raise AssertionError


def plain_morning(signals, holdings, prices, settings, stopped):
    """The pairs closed and the shares opened, by the utility of the whole book before and after."""
    model, equity = signals.reset.model, holdings.equity
    covariance = model.loadings @ model.loadings.T + np.diag(model.own_variance)
    root, target = math.sqrt(len(model.symbols)), settings.portfolio.risk
    aversion = 0.05 * root / target
    toll, rent = 1e-4 * math.sqrt(settings.costs.fill_bps / 5), 0.2e-4
    entry_rent = rent + (settings.signal.entry / 2 - 1) * (toll + rent)

    def vector(dollars):
        return np.array([dollars.get(symbol, 0) for symbol in model.symbols]) / equity

    lots = {
        t.pair.key: vector({lot.symbol: lot.target * lot.price for lot in t.lots})
        for t in holdings.trades.values()
    }
    before = sum(lots.values(), vector({}))
    book = before - sum((lots[key] for key in stopped), vector({}))

    def utility(w):
        risk = aversion / 2 * w @ covariance @ w
        return signals.forecast.gain @ w - risk - toll * abs(w - before).sum()

    def worth(change):
        return (utility(book + change) - utility(book)) / abs(change).sum()

    closed, held = [], [key for key in lots if key not in stopped]
    while held and worth(-lots[key := max(held, key=lambda key: worth(-lots[key]))]) > -rent:
        book = book - lots[key]
        held.remove(key)
        closed.append(key)

    leg = sorted([2 * target / root, 800 / settings.account.cash, 4 * target / root])[1] * equity
    free = [p.key for p in signals.reset.pairs if p.name not in holdings.state.resting]
    free, opened = [key for key in free if key not in lots], {}

    def long_y(key):
        return vector({key[0]: leg, key[1]: -leg})

    def side_of(key):
        return np.sign(long_y(key) @ (signals.forecast.gain - aversion * covariance @ book))

    def entering(key):
        return worth(side_of(key) * long_y(key))

    while free and entering(best := max(free, key=entering)) > entry_rent:
        (y, x), side = best, int(side_of(best))
        free.remove(best)
        shares = np.multiply(plain_shares(leg, prices[y], prices[x]), (side, -side))
        change = vector({y: shares[0] * prices[y], x: shares[1] * prices[x]})
        if worth(change) > entry_rent:
            book = book + change
            opened[y, x] = shares.tolist()
    return set(closed), opened


def mornings(seed, settings, days):
    prices = synthetic_market(seed, stocks=20, days=100 + days, pairs=6, breaking=0).prices
    context = started_context(prices, SHORT | settings)
    for day in range(days):
        run_to(context, day, time(9, 34))
        signals, holdings, now = (
            context.store.plans.outlook().signals,
            context.store.holdings(),
            context.clock.now(),
        )
        opens = prices.open.loc[str(signals.day)].to_dict()
        funds = Funds(holdings.equity, 2 * holdings.equity)
        yield (
            signals,
            holdings,
            Conditions(now, now.replace(year=2100), opens, funds),
            context.settings,
        )


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (0, {}),
        (1, {"account.cash": 10_000, "stops.max_loss": 0.03}),
        (3, {"account.cash": 40_000}),
        (2, {"signal.entry": 1.5, "costs.fill_bps": 2, "portfolio.risk": 0.02}),
    ],
)
def test_the_search_equals_a_plain_one(monkeypatch, seed, settings):
    unlimited = {"risk.max_symbol": "off", "risk.max_net": "off", "risk.max_gross": 2}
    entries = exits = 0
    for signals, holdings, conditions, in_force in mornings(seed, settings | unlimited, 12):
        targets = choose_targets(signals, holdings, conditions, in_force)
        with monkeypatch.context() as patch:
            patch.delitem(sys.modules, "numba")  # as for `plan`
            assert choose_targets(signals, holdings, conditions, in_force).trades == targets.trades
        left = {t.pair.key: t.exit_reason for t in targets.trades.values() if not t.is_held}
        closed = {key for key, reason in left.items() if reason is Reason.NOT_WORTH_KEEPING}
        opened = {
            t.pair.key: [lot.target for lot in t.lots] for t in targets.trades.values() if t.is_held
        }
        stopped = left.keys() - closed
        plain = plain_morning(signals, holdings, conditions.prices, in_force, stopped)
        assert (closed, opened) == plain
        entries, exits = entries + len(opened), exits + len(closed)
    assert entries > 10 and exits > 2


def test_each_decision_s_numbers_bear_it_out():
    seen = set()
    for morning in mornings(0, {}, 25):
        targets = choose_targets(*morning)
        for d in targets.held.rows():
            assert (d.risk - d.gain > d.hurdle) == (d.reason is Reason.NOT_WORTH_KEEPING)
        for d in targets.watched.rows():
            is_lumpy = d.reason is Reason.TOO_LUMPY
            assert (d.gain - d.risk > d.hurdle) == (d.choice is not Choice.WAIT and not is_lumpy)
            if d.overlapped:
                book = (morning[1].trades | targets.trades).values()
                net = sum(lot.target for t in book if (lot := t.lot(d.overlapped)))
                assert np.sign(net) == (d.side if d.overlapped == d.y else -d.side)
            seen.add((d.reason, bool(d.overlapped)))
    assert {(Reason.OVERLAP, True), (Reason.NOT_WORTH, False)} <= seen


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"risk.max_gross": 0.1}, Reason.GROSS_LIMIT),
        ({"risk.max_symbol": 0.015}, Reason.SYMBOL_LIMIT),
        ({"risk.max_net": 0.0001}, Reason.NET_LIMIT),
    ],
)
def test_the_limits_bind(limit, reason):
    ((signals, holdings, conditions, settings),) = mornings(0, limit, 1)
    targets = choose_targets(signals, holdings, conditions, settings)
    lots = [lot for trade in targets.trades.values() for lot in trade.lots]
    shares = np.array([lot.target * lot.quote for lot in lots]) / holdings.equity
    symbols = np.unique([lot.symbol for lot in lots], return_inverse=True)[1]
    assert reason in {decision.reason for decision in targets.watched.rows()}
    assert abs(shares).sum() <= settings.risk.max_gross
    assert np.bincount(symbols, abs(shares)).max() <= settings.risk.max_symbol
    assert abs(shares.sum()) <= settings.risk.max_net


def test_a_false_quote_of_a_held_stock_uses_up_no_limit():
    *_, (signals, holdings, conditions, settings) = mornings(0, {"signal.entry": 1.5}, 3)
    trades = choose_targets(signals, holdings, conditions, settings).trades
    moving = {symbol for trade in trades.values() for symbol in trade.pair.key}
    idle = min({s for trade in holdings.trades.values() for s in trade.pair.key} - moving)
    misquoted = conditions.replace(prices=conditions.prices | {idle: 100 * conditions.prices[idle]})
    assert any(trade.is_held for trade in trades.values())
    assert choose_targets(signals, holdings, misquoted, settings).trades == trades


def test_a_stock_renamed_between_resets_keeps_its_trade():
    *_, (signals, holdings, conditions, settings) = mornings(0, {}, 3)
    trade = holdings.trades[signals.held.trade_ids[0]]
    y, x = trade.lots
    renamed = trade.replace(lots=(y.replace(symbol="NEW"), x))
    holdings = holdings.replace(trades=holdings.trades | {trade.id: renamed})
    assert trade.id not in choose_targets(signals, holdings, conditions, settings).trades
    at_reset = signals.replace(day=signals.reset.day)
    left = choose_targets(at_reset, holdings, conditions, settings).trades[trade.id]
    assert left.exit_reason is Reason.LEFT_UNIVERSE


def test_exits_need_no_quote_and_no_account():
    closed = 0
    for signals, holdings, conditions, settings in mornings(0, {}, 25):
        blind = conditions.replace(prices={}, funds=None)
        with_all, without = (
            choose_targets(signals, holdings, c, settings) for c in (conditions, blind)
        )
        assert without.trades == {n: t for n, t in with_all.trades.items() if not t.is_held}
        closed += len(without.trades)
    assert closed


@given(st.floats(10, 1e5), st.floats(1, 3000), st.floats(1, 3000))
def test_the_nearest_matching_shares_are_found(value, price_y, price_x):
    assume(2 * value / max(price_y, price_x) % 1)  # or two counts would be equally near
    assert nearest_shares(value, price_y, price_x) == plain_shares(value, price_y, price_x)
