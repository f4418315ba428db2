"""Capital follows the account, and an open trade keeps the size that it was given."""

from datetime import time

import pytest

from tests.faults.books import PRICES, SETTINGS
from tests.support.fake_alpaca.stories import pair_prices
from tests.support.invariants import check_account

LOOSE = {"stops.max_loss": "off", "stops.retest_z": "off"}


@pytest.mark.parametrize("hour", [time(6), time(9), time(12)])
@pytest.mark.parametrize("amount", [900_000, -60_000])
def test_a_transfer_is_no_gain_and_limits_follow_it(serve, amount, hour):
    bot = serve(pair_prices([0, 3, 3, 5, 5]), LOOSE | {"sizing.leg": 0.08}).run_to(2, hour)
    bot.fake.deposit(amount)
    status, equity = bot.run_to(3).status, 100_000 + amount
    leg = 0.08 * (equity if hour < time(9, 35) else 100_000)
    assert status["equity"] == pytest.approx(equity - 0.04 * leg, rel=0.001)
    assert status["exposure"]["gross"] == pytest.approx(2 * leg / equity, rel=0.05)
    assert status["drawdown"] == pytest.approx(-0.04 * leg / equity, rel=0.1)
    assert not status["halted"] and bot.warnings() == []
    check_account(bot.store, bot.broker, (100_000 + amount) * 10**6)


@pytest.mark.parametrize(("z", "is_halted"), [(5, False), (14, True)])
def test_the_halt_is_at_its_share_of_the_new_capital(serve, z, is_halted):
    settings = LOOSE | {"sizing.leg": 0.7, "risk.max_symbol": "off"}
    bot = serve(pair_prices([0, 3, 3, z, z]), settings).run_to(0)
    bot.fake.deposit(900_000)
    assert bot.run_to(3).status["halted"] == is_halted


def test_a_loss_on_the_day_of_a_deposit_counts_against_the_new_capital(serve):
    settings = LOOSE | {"sizing.leg": 0.7, "risk.max_symbol": "off"}
    bot = serve(pair_prices([0, 3, 5, 5]), settings).run_to(2, time(9))
    bot.fake.deposit(900_000)
    status = bot.run_to(2).status
    assert status["drawdown"] == pytest.approx(-0.029, abs=0.001) and not status["halted"]


@pytest.mark.parametrize("left", [0, 10])
def test_an_account_that_is_funded_after_the_first_start_trades_and_is_not_halted(serve, left):
    bot = serve(pair_prices([0, 3, 3, 3, 3]))
    bot.fake.deposit(left - 100_000)
    bot.run_to(1).fake.deposit(100_000 - left)
    status = bot.run_to(3).status
    assert bot.trade.stage == "open" and not status["halted"]
    assert status["equity"] == pytest.approx(100_000, abs=5) and status["drawdown"] > -0.001


def test_a_deposit_is_followed_though_an_old_close_never_came(serve):
    bot = serve(pair_prices([3] * 6))
    bot.fake.data.misprints["BBB"][bot.days[2]] = float("nan")
    bot.run_to(3).fake.deposit(900_000)
    assert bot.run_to(4).status["equity"] == pytest.approx(1_000_000, abs=10)


def test_a_deposit_does_not_lift_the_capital_that_the_user_set(serve):
    bot = serve(pair_prices([0, 3, 3, 3]), {"account.capital": 50_000}).run_to(0)
    bot.fake.deposit(900_000)
    assert bot.run_to(2).status["equity"] == pytest.approx(50_000, abs=5)
    assert bot.trade.leg_value == pytest.approx(1250e6, rel=0.03)


def test_turning_on_equal_capital_resizes_no_open_trade(serve):
    bot = serve(PRICES, SETTINGS | LOOSE | {"signal.max_days": 40}).run_to(3)
    before = bot.broker.positions()
    after = bot.restart({"sizing.equal_capital": True}).run_to(5).broker.positions()
    assert len(before) == 4 and {symbol: after[symbol] for symbol in before} == before
    assert after["HHH"] * 61 > 5000
