"""`plan` lists exactly the orders that are then sent, when nothing changes in between."""

from collections import Counter
from datetime import time

import pytest

from bot.core.broker import Asset, CorporateAction
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from tests.engine.test_faults import CROWDED
from tests.faults.books import PRICES, SETTINGS


def planned(bot):
    orders = bot.command("plan", "--json").json["orders"]
    return {o["symbol"]: o["qty"] * (1 if o["side"] == "buy" else -1) for o in orders}


def sent(bot, day):
    """By symbol: one that crosses zero takes two orders."""
    shares = Counter()
    for request in bot.fake.requests("POST /v2/orders"):
        if request.at >= bot.at(day):
            body = request.body
            shares[body["symbol"]] += int(body["qty"]) * (1 if body["side"] == "buy" else -1)
    return dict(shares)


def account(**fields):
    return lambda bot: bot.fake.trading.account_fields.update(fields)


def asset(symbol, *flags):
    return lambda bot: bot.broker.assets.update({symbol: Asset(*flags)})


def setting(name, value):
    return lambda bot: bot.restart({name: value})


EXIT, ENTRY = {"CCC", "DDD"}, {"GGG", "HHH"}
OBSTACLES = {
    "none": (lambda bot: None, EXIT | ENTRY),
    "pause": (lambda bot: bot.ask("pause"), EXIT),
    "blocked account": (account(trading_blocked=True), EXIT),
    "no shorting": (account(shorting_enabled=False), EXIT),
    "not shortable": (asset("GGG", True, False), EXIT),
    "long leg not shortable": (asset("HHH", True, False), EXIT | ENTRY),
    "not tradable": (asset("HHH", False, False), EXIT),
    "the owner's shares": (lambda bot: bot.fake.user_order("HHH", 5), EXIT),
    "a mismatch in an exit": (lambda bot: bot.fake.user_order("DDD", -5), {"CCC"} | ENTRY),
    "a split ahead": (
        lambda bot: bot.fake.data.claim(CorporateAction("GGG", "split", bot.days[7], 2)),
        EXIT,
    ),
    "gross limit": (setting("risk.max_gross", 0.06), EXIT),
    "deposit": (lambda bot: bot.fake.deposit(50_000), EXIT | ENTRY),
    "account down": (lambda bot: bot.down("account", "error", 3, 4), EXIT),
    "actions down": (lambda bot: bot.down("actions", "error", 3, 4), EXIT),
    "positions down": (lambda bot: bot.down("positions", "error", 3, 4), EXIT),
}


@pytest.mark.usefixtures("rare_retries")
@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_the_plan_is_what_is_sent_despite(serve, obstacle):
    put_in_place, symbols = OBSTACLES[obstacle]
    bot = serve(PRICES, SETTINGS).run_to(3, time(15))
    put_in_place(bot)
    evening, morning = planned(bot.run_to(3)), planned(bot.run_to(4, time(9)))
    assert evening == morning == sent(bot.run_to(4, time(15)), 4)
    assert set(morning) == symbols


@pytest.mark.parametrize(
    "settings",
    [{}, {"risk.max_symbol": 0.06, "risk.max_gross": 0.3}, {"sizing.equal_capital": True}],
    ids=str,
)
def test_the_plan_is_what_is_sent_in_a_book_that_shares_its_symbols(serve, settings):
    prices = synthetic_market(1, 8, 49, pairs=0, breaking=0).prices
    prices = Prices(prices.close, prices.close.shift().fillna(prices.close), prices.volume)
    bot = serve(prices, CROWDED | {"selection.pairs": [], "stops.retest_z": "off"} | settings)
    orders = 0
    for day in range(8):
        plan = planned(bot.run_to(day, time(9)))
        assert plan == {s: n for s, n in sent(bot.run_to(day), day).items() if n}, day
        orders += len(plan)
    assert orders > 20
