"""Fifteen ways in which people have reported their Alpaca bots failing."""

from datetime import time, timedelta

import pytest

from bot.brokers.alpaca import client
from bot.brokers.simulated.faults import Faults
from bot.core.broker import CorporateAction
from bot.core.errors import Refused, Unavailable
from bot.core.order import Intent
from bot.core.session import moment
from bot.core.trade import Stage
from tests.support.contexts import flat, prices_of, stretched
from tests.support.fake_alpaca.faults import HANG
from tests.support.fake_alpaca.stories import day_of, pair_prices, story, ticket
from tests.support.fake_alpaca.trading import asset_row
from tests.support.invariants import check_all

ROUND_TRIP = [3, 3, 3, -0.5, 0, 0]  # in on day 1, out on day 4


@pytest.fixture
def told(tmp_path):
    with story(tmp_path, pair_prices(ROUND_TRIP)) as told:
        yield told


def refusals(told):
    return [status for r, status in told.fake.log if r.method == "POST" and 400 <= status < 500]


def test_01_a_stalled_call_times_out(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", (5, 0.05))
    fake.script(".*", HANG, times=4)
    _, market, broker = fake.connect(tmp_path)
    for call in (lambda: broker.submit(ticket(fake)), lambda: market.quotes(["ZZAA"])):
        with pytest.raises(Unavailable, match="in time"):
            call()


def test_02_an_id_is_looked_up_after_a_timeout_and_never_used_after_a_cancel(told):
    told.fake.script("POST /v2/orders", "504", after=True)
    told.fake.broker.faults = Faults(late_fill=1.0)
    told.run_to(1, time(9, 38))
    told.fake.broker.faults = Faults()
    told.run_to(1)
    ids = [order["client_order_id"] for order in told.sent()]
    assert len(set(ids)) == len(ids) > 2
    assert told.trade.stage is Stage.OPEN and not refusals(told)
    check_all(told.store, told.fake.broker)


def test_03_a_repeated_closing_sell_opens_no_short(fake, alpaca):
    alpaca.broker.submit(ticket(fake))
    closing = ticket(fake, "close", shares=-10).replace(intent=Intent.SELL_TO_CLOSE)
    alpaca.broker.submit(closing)
    with pytest.raises(Refused, match="intent mismatch"):
        alpaca.broker.submit(closing.replace(id="close-again"))
    assert alpaca.broker.positions() == {}


def test_04_a_reversal_closes_before_it_opens(tmp_path):
    with story(tmp_path, pair_prices([3, 3, -3.5, -3.5, -3.5])) as told:
        told.run_to(4)
    intents = [order["position_intent"] for order in told.sent() if order["symbol"] == "AAA"]
    assert intents == ["sell_to_open", "buy_to_close", "buy_to_open"]
    assert not refusals(told)


def test_05_pairs_that_want_opposite_things_of_a_symbol_make_no_wash_trade(tmp_path):
    closes = {"AAA": stretched([3] * 3), "BBB": flat(3), "CCC": stretched([-3] * 3, 31.0)}
    pairs = {"selection.pairs": ["AAA/BBB", "BBB/CCC"]}
    with story(tmp_path, prices_of(closes), settings=pairs) as told:
        told.fake.broker.faults = Faults(late_fill=0.7)
        told.run_to(1)
    lots = [trade.lot("BBB").shares for trade in told.store.book.active().values()]
    assert min(lots) < 0 < max(lots)
    assert not refusals(told)
    check_all(told.store, told.fake.broker)


def test_06_a_pending_cancel_holds_the_symbol_and_alerts(told):
    told.run_to(3)
    told.fake.broker.faults = Faults(late_fill=1.0, slow_cancel=1.0)
    told.run_to(4, time(9, 50))
    assert len(told.sent()) == 4 and told.events("order_stuck")
    told.fake.broker.faults = Faults()
    told.run_to(4)
    assert told.trade.stage is Stage.CLOSED and not refusals(told)
    check_all(told.store, told.fake.broker)


def test_07_positions_that_lag_are_read_again_before_a_mismatch_is_believed(told):
    told.fake.faults.position_lag = timedelta(seconds=10)
    told.run_to(1, time(9, 35))
    assert told.store.book.held() and told.fake.trading.positions(None) == []
    told.context.reconciler.reconcile()
    assert not told.store.book.blocks() and not told.events("mismatch")


def test_08_new_values_and_broken_rows_do_not_spoil_the_asset_list(fake, alpaca, today):
    fake.trading.other_assets += [
        asset_row("NEWX", exchange="TXSE", attributes=["next_years"]),
        asset_row("PERP", **{"class": "crypto_perp"}),
        {"status": "active", "symbol": None},
    ]
    assert alpaca.market.candidates(today) == ["NEWX", *fake.broker.market.prices.columns]


def test_09_an_account_needs_only_the_fields_in_use(told):
    kept = ("id", "status", "equity")
    told.fake.script("GET /v2/account", lambda reply: {k: reply[k] for k in kept}, times=99)
    assert told.run_to(1).trade.stage is Stage.OPEN


def with_jump(number, factor, z_scores=(3,) * 12):
    prices = pair_prices(list(z_scores))
    for frame in (prices.close, prices.open):
        frame.loc[str(day_of(prices, number)) :, "AAA"] *= factor
    return prices, day_of(prices, number)


def test_10_a_split_that_paper_would_ignore_is_left_before_it_happens(tmp_path):
    prices, day = with_jump(11, 1 / 2, [3] * 13)
    with story(tmp_path, prices, [CorporateAction("AAA", "split", day, 2)], applies=False) as told:
        told.fake.broker.market.delay = timedelta(days=-7)
        told.run_to(12)
    assert told.trade.exit_reason == "corporate_action" and told.trade.exited < day
    check_all(told.store, told.fake.broker)


def test_11_history_never_reaches_into_the_last_fifteen_minutes(fake, alpaca, today):
    for hour in (time(10), time(16, 1), time(16, 20), time(23, 59)):
        fake.clock.skip_to(moment(today, hour))
        alpaca.market.history(["ZZAA"], today + timedelta(days=1), 5)
    assert {status for _, status in fake.log} == {200}
    assert {request.query["feed"] for request in fake.requests(".*/bars")} == {"sip"}


def test_12_history_is_adjusted_and_closes_are_not(tmp_path):
    prices, day = with_jump(2, 1 / 4)
    with story(tmp_path, prices, [CorporateAction("AAA", "split", day, 4)]) as told:
        told.fake.clock.skip_to(moment(told.days[4]))
        closes = told.context.market.history(["AAA"], told.days[4], 4).close
        assert closes.min() == pytest.approx(closes.max())
        assert told.context.market.closes(["AAA"], told.days[1]) == {"AAA": 4 * closes.item(0)}


def test_13_a_jump_that_alpaca_failed_to_adjust_opens_no_trade(tmp_path):
    prices, _ = with_jump(2, 0.6, [0] * 6)
    with story(tmp_path, prices, settings={"stops.retest_z": "off"}) as told:
        told.run_to(3)
    assert [d.reason for d in told.store.plans.decisions(told.days[3])] == ["suspect_price"]
    assert not told.sent()


def test_14_long_lists_go_in_batches_which_shrink_after_a_414(fake, alpaca, today):
    letters = "ABCDEFGHIJKL"
    symbols = [f"Z{a}{b}{c}" for a in "XYZ" for b in letters for c in letters] * 2
    symbols += [f"Q{a}{b}{c}" for a in letters for b in letters for c in letters]
    assert len(alpaca.market.history(symbols, today, 2).columns) == 12
    assert {status for _, status in fake.log} == {200}
    fake.longest_url = 700
    assert len(alpaca.market.quotes(symbols)) == 12
    assert 414 in {status for _, status in fake.log}


def test_15_orders_are_day_orders_in_the_session_and_a_lone_leg_is_unwound(told):
    told.fake.script("POST /v2/orders", "halted", skip=1)
    told.run_to(1, time(9, 40))
    assert {(order["type"], order["time_in_force"]) for order in told.sent()} == {("limit", "day")}
    opens = moment(told.days[1], time(9, 30))
    assert all(request.at > opens for request in told.fake.requests("POST .*"))
    assert told.trade.stage is Stage.ABANDONED and told.events("lone_leg")
    assert told.fake.broker.positions() == {}
