"""Reaching the targets, and backing out when a leg cannot be had."""

from dataclasses import replace
from datetime import time, timedelta
from itertools import pairwise

import pytest

from bot.core.broker import Asset, Quote
from bot.core.errors import Refused, Unavailable
from bot.core.money import apportion
from bot.core.order import Intent, Status
from bot.core.session import moment
from bot.core.trade import Stage
from tests.support.contexts import (
    ask,
    events,
    flat,
    pairs_context,
    prices_of,
    reasons,
    run_to,
    run_to_targets,
    scripted_context,
    stretched,
    trade_by_hand,
    trading_day,
)
from tests.support.invariants import check_all


@pytest.fixture
def intercept(monkeypatch):
    """Put `handler(ticket, send)` between the bot and the broker for one symbol's orders."""

    def install(context, symbol, handler):
        send = context.broker.submit
        monkeypatch.setattr(
            context.broker, "submit", lambda t: handler(t, send) if t.symbol == symbol else send(t)
        )

    return install


def cap_fills(monkeypatch, context, symbol, most):
    """The market in a symbol dries up once the account has so many shares."""
    fill = context.broker._fill

    def capped(report, shares, price):
        position = context.broker.records.balances.positions.get(symbol, 0)
        if report.symbol == symbol and shares * position >= 0:
            shares = max(-most, min(most, position + shares)) - position
        return fill(report, shares, price) if shares else report

    monkeypatch.setattr(context.broker, "_fill", capped)


def refuse(message):
    def handler(ticket, send):
        raise Refused(message)

    return handler


def sent(context):
    return [(report.symbol, report.shares) for report in context.broker.records.reports.values()]


def finish(context, day):
    run_to(context, day)
    check_all(context.store, context.broker)
    return context.store.book.trades()


def sharing_context(first, second, settings=None):
    """AAA/MMM and MMM/ZZZ. With both stretched the same way, their MMM lots have the same sign."""
    closes = {"AAA": stretched(first), "MMM": flat(len(first)), "ZZZ": stretched(second)}
    return pairs_context(prices_of(closes), ["AAA/MMM", "MMM/ZZZ"], settings)


def test_an_order_is_in_the_database_before_it_is_sent(intercept):
    context, seen = scripted_context([3, 3]), []

    def look(ticket, send):
        seen.append(
            (context.store.orders.get(ticket.id).status, context.store.db.connection.in_transaction)
        )
        return send(ticket)

    intercept(context, "AAA", look)
    finish(context, 1)
    assert seen == [(Status.UNCONFIRMED, False)]


def test_reductions_go_first_then_short_sales_then_buys():
    context = sharing_context([3, -0.1, 0], [0, -3, -3])
    finish(context, 2)
    orders = {order.id: order for order in context.store.orders.between()}
    assert [(orders[id].symbol, orders[id].intent) for id in context.broker.records.reports] == [
        ("AAA", Intent.SELL_TO_OPEN),
        ("MMM", Intent.BUY_TO_OPEN),
        ("MMM", Intent.SELL_TO_CLOSE),
        ("AAA", Intent.BUY_TO_CLOSE),
        ("ZZZ", Intent.BUY_TO_OPEN),
        ("MMM", Intent.SELL_TO_OPEN),  # only once the position is flat: no order crosses zero
    ]
    closing, opening = context.store.orders.attempts(trading_day(context, 2), "MMM")
    assert [order.allocations[0][0] for order in (closing, opening)] == [1, 2]
    assert closing.limit == opening.limit  # an order that filled was no miss


def test_opposite_lots_cross_in_the_book_at_no_cost():
    context = sharing_context([3, 3], [-3, -3])
    first, second = finish(context, 1)
    assert first.lot("MMM").shares == -second.lot("MMM").shares != 0
    assert first.lot("MMM").cost == second.lot("MMM").cost == 0
    assert "MMM" not in dict(sent(context))
    assert sorted([first.borrow > 0, second.borrow > 0]) == [False, True]


def test_trades_that_share_a_symbol_share_one_order():
    context = sharing_context([3, 3], [3, 3])
    finish(context, 1)
    assert [shares for symbol, shares in sent(context) if symbol == "MMM"] == [250]


def test_borrow_is_charged_on_the_account_s_net_short_only():
    for z_scores, net_short in [([3, -3, -3], 125), ([3, 3, -3], 0)]:
        closes = {f"A{n}": stretched([z, z]) for n, z in enumerate(z_scores)} | {"MMM": flat(2)}
        pairs = [f"A{n}/MMM" for n in range(3)]
        context = pairs_context(prices_of(closes), pairs, {"risk.max_symbol": "off"})
        trades = finish(context, 1)
        assert sum(trade.borrow for trade in trades) == context.broker.records.balances.borrow_paid
        assert (trades[2].borrow > 0) == (net_short > 0)


def test_a_shared_fill_loses_nothing_in_rounding():
    assert apportion(100, [1, 0, 1, 1]) == [33, 0, 33, 34]


def test_a_part_fill_goes_to_the_earlier_trade(monkeypatch):
    context = sharing_context([3, 3], [3, 3])
    cap_fills(monkeypatch, context, "MMM", 130)
    assert [trade.stage for trade in finish(context, 1)] == [Stage.OPEN, Stage.ABANDONED]


def test_a_refused_short_sale_saves_the_buy(intercept):
    context = scripted_context([3, 3])
    intercept(context, "AAA", refuse('asset "AAA" cannot be sold short'))
    (trade,) = finish(context, 1)
    assert (trade.stage, trade.pnl, sent(context)) == (Stage.ABANDONED, 0, [])


def test_a_lone_leg_is_unwound_at_once_and_its_loss_is_kept(intercept):
    context = scripted_context([3, 3])
    intercept(context, "BBB", refuse("insufficient buying power"))
    (trade,) = finish(context, 1)
    assert sent(context) == [("AAA", -47), ("AAA", 47)]
    assert (trade.stage, trade.exit_reason) == (Stage.ABANDONED, "unfilled")
    assert trade.pnl == pytest.approx(-trade.cost, abs=2) and trade.cost > 0
    assert events(context, "lone_leg")[0].at == moment(trade.entered, time(9, 35))


def test_a_part_filled_leg_shrinks_both_legs_alike(monkeypatch):
    context = scripted_context([3, 3])
    cap_fills(monkeypatch, context, "BBB", 64)
    (trade,) = finish(context, 1)
    assert trade.stage is Stage.OPEN
    assert [lot.shares for lot in trade.lots] == [-24, 64]
    assert trade.lots[0].entry_value == pytest.approx(trade.lots[1].entry_value, rel=0.02)
    limits = [order.limit for order in context.store.orders.attempts(trade.entered, "BBB")]
    assert limits == [20.08, 20.14]


def test_a_crumb_of_a_fill_is_not_kept(monkeypatch):
    context = scripted_context([3, 3])
    cap_fills(monkeypatch, context, "BBB", 16)
    assert finish(context, 1)[0].stage is Stage.ABANDONED
    sale = context.store.orders.attempts(trading_day(context, 1), "BBB")[-1]
    assert sale.limit == 19.93  # the buys that missed do not widen its collar


@pytest.mark.parametrize("arrives", [True, False])
def test_a_timeout_is_resolved_under_the_same_id(intercept, arrives):
    context, tries = scripted_context([3, 3]), []

    def time_out_once(ticket, send):
        tries.append(ticket.id)
        if len(tries) > 1:
            return send(ticket)
        if arrives:
            send(ticket)
        raise Unavailable("timed out")

    intercept(context, "BBB", time_out_once)
    assert finish(context, 1)[0].stage is Stage.OPEN
    assert len(set(tries)) == 1
    assert len(tries) == 2 - arrives


def test_an_order_that_never_arrives_is_void_and_its_partner_unwound_in_time(intercept):
    context, tries = scripted_context([3, 3]), []

    def lose(ticket, send):
        tries.append((ticket.id, context.clock.now()))
        raise Unavailable("timed out")

    intercept(context, "BBB", lose)
    (trade,) = finish(context, 1)
    orders = {order.id: order for order in context.store.orders.attempts(trade.entered, "BBB")}
    assert {order.status for order in orders.values()} == {Status.VOID}
    assert len(orders) == 1 and tries[-1][1] < events(context, "lone_leg")[0].at
    assert trade.stage is Stage.ABANDONED
    assert events(context, "lone_leg")[0].at - tries[0][1] <= timedelta(minutes=5)


def test_a_void_order_that_turns_up_after_all_is_booked_and_unwound(intercept):
    context, lost = scripted_context([3, 3, 0]), []

    def delay(ticket, send):
        if ticket.shares < 0:
            return send(ticket)
        lost.append(lambda: send(ticket))
        raise Unavailable("timed out")

    intercept(context, "BBB", delay)
    run_to(context, 1, time(12))
    lost[0]()
    assert run_to(context, 1, time(12, 10)).store.orders.between()[-2].filled == 125
    assert run_to(context, 1).broker.positions() == {}
    check_all(context.store, context.broker)
    assert finish(context, 2)[0].stage is Stage.ABANDONED
    assert context.broker.positions() == {}


def test_a_refusal_of_a_resend_is_not_believed(intercept):
    context, tries = scripted_context([3, 3]), []

    def overtaken(ticket, send):
        tries.append(ticket)
        if len(tries) == 1:
            raise Unavailable("timed out")
        send(ticket)  # the first try lands just ahead of the second
        raise Refused("potential wash trade detected")

    intercept(context, "BBB", overtaken)
    assert finish(context, 1)[0].stage is Stage.OPEN
    assert len(tries) == 2


def test_a_cancel_that_hangs_blocks_the_symbol_and_its_late_fill_is_unwound():
    context = run_to(scripted_context([3, 3]), 0)
    context.broker.faults.late_fill = context.broker.faults.slow_cancel = 1
    run_to(context, 1, time(10))
    assert sent(context) == [("AAA", -47), ("BBB", 125)]
    assert len(events(context, "order_stuck")) == 2
    assert context.store.book.trade(1).stage is Stage.UNWINDING  # not over while a fill can come
    context.broker.faults.late_fill = 0
    (trade,) = finish(context, 1)
    assert trade.stage is Stage.ABANDONED
    assert len(sent(context)) == 4


def test_an_exit_is_never_given_up(intercept, monkeypatch):
    context = run_to(scripted_context([3, -0.1, 3, 3, 3]), 1)
    intercept(context, "AAA", refuse("trading halt"))
    (trade,) = finish(context, 3)
    assert (trade.stage, context.broker.positions()) == (Stage.CLOSING, {"AAA": -47})
    tries = context.store.orders.attempts(trading_day(context, 3), "AAA")
    assert 5 < len(tries) < 25
    assert max(b.created - a.created for a, b in pairwise(tries)) == timedelta(minutes=30)
    assert tries[-1].limit == pytest.approx(1.1 * tries[-1].reference, rel=0.001)
    assert reasons(context, 3) == [("skip", "still_closing")]
    assert len(events(context, "exit_stuck")) == 1
    monkeypatch.undo()
    assert finish(context, 4)[0].stage is Stage.CLOSED


def test_a_stuck_exit_holds_no_slot(intercept):
    closes = {"AAA": stretched([3, -0.1, 0, 0]), "BBB": flat(4), "CCC": stretched([0, 0, 3, 3])}
    context = run_to(pairs_context(prices_of(closes), ["AAA/BBB", "BBB/CCC"]), 1)
    one_slot = context.settings.selection.model_copy(update={"max_pairs": 1})
    context = replace(context, settings=context.settings.model_copy(update={"selection": one_slot}))
    intercept(context, "AAA", refuse("trading halt"))
    assert [trade.stage for trade in finish(context, 3)] == [Stage.CLOSING, Stage.OPEN]


def test_an_exit_that_would_need_a_forbidden_short_closes_the_offsetting_trade_too():
    context = run_to(sharing_context([3, -0.1, 0], [-3, -3, -3]), 1)
    context.broker.assets["MMM"] = Asset(shortable=False)
    assert {trade.exit_reason for trade in finish(context, 2)} == {"converged", "bare_lot"}
    assert context.broker.positions() == {}


@pytest.mark.parametrize(
    ("symbol", "asset", "reason"),
    [
        ("AAA", Asset(shortable=False), "not_shortable"),
        ("BBB", Asset(tradable=False), "not_tradable"),
        ("BBB", Asset(shortable=False), "signal"),
    ],
)
def test_an_entry_needs_tradable_legs_and_a_shortable_rich_one(symbol, asset, reason):
    context = scripted_context([3, 3])
    context.broker.assets[symbol] = asset
    assert reasons(run_to(context, 1), 1)[0][1] == reason


class Feed:
    """The bot's own view of the quotes, which may be worse than the broker's."""

    def __init__(self, market, spoil):
        self.market, self.spoil = market, spoil

    def quotes(self, symbols):
        return {symbol: self.spoil(quote) for symbol, quote in self.market.quotes(symbols).items()}

    def midpoints(self, symbols):
        now = self.market.clock.now()
        return {
            s: price for s, quote in self.quotes(symbols).items() if (price := quote.price(now))
        }

    def __getattr__(self, name):
        return getattr(self.market, name)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda quote: quote.replace(bid=0),
        lambda quote: quote.replace(ask=quote.ask * 1.5),
        lambda quote: quote.replace(bid=1, ask=1, quoted=quote.quoted - timedelta(hours=1)),
    ],
)
def test_a_bad_quote_falls_back_on_a_collar_around_the_last_trade(spoil):
    context = scripted_context([3, 3])
    context = replace(context, market=Feed(context.market, spoil))
    assert finish(context, 1)[0].stage is Stage.OPEN
    assert context.store.orders.attempts(trading_day(context, 1), "BBB")[0].limit == 20.06


def test_without_any_price_nothing_enters():
    context = scripted_context([3, 3])
    context = replace(context, market=Feed(context.market, lambda quote: Quote()))
    assert reasons(run_to(context, 1), 1) == [("skip", "no_quote")]


def test_an_exit_does_not_wait_for_the_quote_feed():
    def down(quote):
        raise Unavailable("no quotes")

    context = run_to(scripted_context([3, -0.1, 0]), 1)
    context = replace(context, market=Feed(context.market, down))
    assert finish(context, 2)[0].stage is Stage.CLOSED


def many_pairs(z_scores):
    closes = {f"A{n}": stretched(z) for n, z in enumerate(z_scores)}
    closes |= {f"B{n}": flat(len(z)) for n, z in enumerate(z_scores)}
    return pairs_context(prices_of(closes), [f"A{n}/B{n}" for n in range(len(z_scores))])


def test_trades_go_a_few_at_a_time():
    context = many_pairs([[3, 3]] * 9)
    finish(context, 1)
    assert "".join(symbol[0] for symbol, _ in sent(context)) == "AAABBB" * 3  # 10% of equity


def test_the_next_trades_wait_while_orders_are_fresh():
    context = run_to(many_pairs([[3, 3]] * 5), 0)
    context.broker.faults.late_fill = 1
    orders = run_to(context, 1, time(9, 35)).store.orders.between()
    assert sum(order.created == orders[0].created for order in orders) == 2 * 3


def test_a_lone_leg_is_unwound_while_other_orders_are_fresh(intercept):
    context = many_pairs([[3, 3]] * 2)
    intercept(context, "B0", refuse("insufficient buying power"))
    intercept(context, "A1", lambda ticket, send: send(ticket.replace(limit=1000.0)))
    run_to(context, 1, time(9, 35))
    sale, cover = context.store.orders.attempts(trading_day(context, 1), "A0")
    assert cover.created == sale.created


def test_exits_get_their_turn_before_entries():
    context = many_pairs([[3, -0.1, 0]] * 4 + [[0, 3, 3]])
    finish(context, 2)
    assert [symbol for symbol, _ in sent(context)[-2:]] == ["A4", "B4"]


def test_a_stock_under_a_dollar_is_priced_in_hundredths_of_a_cent():
    context = pairs_context(prices_of({"AAA": stretched([3, 3]), "BBB": flat(2, 0.5)}), ["AAA/BBB"])
    finish(context, 1)
    assert context.store.orders.attempts(trading_day(context, 1), "BBB")[0].limit == 0.5018


def test_a_cheap_first_leg_needs_a_shortable_second():
    context = scripted_context([-3, -3])
    context.broker.assets["BBB"] = Asset(shortable=False)
    assert reasons(run_to(context, 1), 1) == [("skip", "not_shortable")]


@pytest.mark.parametrize("right", ["can_trade", "can_short"])
def test_nothing_enters_on_a_restricted_account(right):
    context = scripted_context([3, 3])
    account = context.broker.account
    context.broker.account = lambda: account().replace(**{right: False})
    assert reasons(run_to(context, 1), 1) == [("skip", "account_blocked")]


@pytest.mark.parametrize(
    "interrupt",
    [
        lambda context: ask(context, "pause"),
        lambda context: trade_by_hand(context.broker, "BBB", 10),
    ],
    ids=["pause", "block"],
)
def test_an_entry_that_is_barred_after_its_sizing_sends_nothing(interrupt):
    context = run_to_targets(scripted_context([3, 3]), 1)
    interrupt(context)
    context.clock.sleep(60)
    assert finish(context, 1)[0].stage is Stage.ABANDONED
    assert not context.store.orders.between()


def test_a_pause_lets_an_entry_that_has_begun_finish():
    context = run_to(scripted_context([3, 3]), 0)
    context.broker.faults.late_fill = context.broker.faults.slow_cancel = 1
    ask(run_to(context, 1, time(9, 35)), "pause")
    run_to(context, 1, time(9, 36))
    context.broker.faults.late_fill = context.broker.faults.slow_cancel = 0
    assert finish(context, 1)[0].stage is Stage.OPEN


def test_an_order_is_cancelled_as_soon_as_its_trade_is_given_up(intercept):
    context = scripted_context([3, 3])
    context.broker.faults.late_fill = 1
    intercept(context, "BBB", refuse("insufficient buying power"))
    (trade,) = finish(context, 1)
    assert events(context, "abandoned")[0].at < moment(trade.entered, time(9, 35, 10))


@pytest.mark.parametrize("why", ["given up", "intruder", "acknowledged"])
def test_an_order_that_is_not_found_is_not_sent_again_if(intercept, why):
    context, tries = scripted_context([3, 3]), []

    def lose(ticket, send):
        tries.append(ticket.id)
        if why == "acknowledged":
            report = send(ticket)
            context.broker.look_up = lambda _: None
            return report
        if why == "intruder":
            context.store.journal.update(intruder=True)
        else:
            ask(context, "flatten")
        raise Unavailable("timed out")

    context.broker.faults.late_fill = 1
    intercept(context, "BBB", lose)
    run_to(context, 1, time(9, 35))
    assert len(tries) == 1


def test_a_resend_that_meets_the_first_try_is_no_intruder(intercept):
    context, tries = scripted_context([3, 3]), []

    def overtaken(ticket, send):
        tries.append(ticket)
        if len(tries) == 1:
            raise Unavailable("timed out")
        return send(ticket) and send(ticket)

    intercept(context, "BBB", overtaken)
    assert finish(context, 1)[0].stage is Stage.OPEN
    assert not events(context, "intruder")


@pytest.mark.parametrize(
    ("silent_until", "unseen_until"),
    [(time(9, 35), time(9, 36, 25)), (time(9, 37), time(9, 37, 5))],
    ids=["for half a minute", "for two look-ups"],
)
def test_an_order_that_is_slow_to_show_is_not_taken_for_void(silent_until, unseen_until):
    context = run_to(scripted_context([3, 3]), 0)
    look_up, day = context.broker.look_up, trading_day(context, 1)

    def lagging(order_id):
        if context.clock.now() < moment(day, silent_until):
            raise Unavailable("timed out")
        return look_up(order_id) if context.clock.now() >= moment(day, unseen_until) else None

    context.broker.look_up, context.broker.faults.timeout_after = lagging, 1
    context.broker.orders = lambda since: []
    run_to(context, 1, time(9, 38))
    assert [order.status for order in context.store.orders.between()] == [Status.DONE] * 2


def test_another_order_under_our_id_is_not_booked(intercept):
    context = scripted_context([3, 3])

    def beaten_to_it(ticket, send):
        send(ticket.replace(shares=-5))
        raise Unavailable("timed out")

    intercept(context, "AAA", beaten_to_it)
    run_to(context, 1, time(9, 35))
    assert context.store.orders.attempts(trading_day(context, 1), "AAA")[0].status is Status.TAKEN
    assert events(context, "intruder") and "AAA" not in context.store.book.held()


def test_a_part_fill_waits_for_the_other_leg_s_order_before_it_is_judged(intercept, monkeypatch):
    context = scripted_context([3, 3])
    cap_fills(monkeypatch, context, "BBB", 64)

    look_up, answered = context.broker.look_up, moment(trading_day(context, 1), time(9, 35, 40))

    def slow(order_id):
        if "AAA" in order_id and context.clock.now() < answered:
            raise Unavailable("timed out")
        return look_up(order_id)

    context.broker.look_up = slow
    intercept(context, "AAA", lambda t, send: send(t).replace(is_done=False))
    intercept(
        context, "BBB", lambda t, send: send(t) if t.shares == 125 else refuse("halt")(t, send)
    )
    assert [lot.shares for lot in finish(context, 1)[0].lots] == [-24, 64]


def test_a_refused_entry_closes_no_other_trade(intercept):
    context = run_to(sharing_context([-3, -3, -3], [0, -3, -3]), 1)
    intercept(context, "MMM", refuse('asset "MMM" cannot be sold short'))
    assert [trade.stage for trade in finish(context, 2)] == [Stage.OPEN, Stage.ABANDONED]


def test_an_exit_refused_in_a_halt_closes_no_other_trade(intercept):
    context = run_to(sharing_context([3, -0.1, 0], [-3, -3, -3]), 1)
    intercept(context, "MMM", refuse("trading halt"))
    assert [trade.stage for trade in finish(context, 2)] == [Stage.CLOSING, Stage.OPEN]


def test_a_refused_sale_of_shares_that_are_held_closes_no_other_trade(intercept):
    z_scores = {"AAA": [3, -0.1, 0], "BBB": [3] * 3, "CCC": [-3] * 3}
    closes = {symbol: stretched(z) for symbol, z in z_scores.items()} | {"MMM": flat(3)}
    context = run_to(pairs_context(prices_of(closes), [f"{symbol}/MMM" for symbol in z_scores]), 1)
    intercept(context, "MMM", refuse("insufficient buying power"))
    assert [trade.exit_reason for trade in finish(context, 2)] == ["converged", None, None]


def test_a_forbidden_short_spares_the_trades_that_are_long():
    z_scores = {"AAA": [3, -0.1, 0], "BBB": [3] * 3, "CCC": [-3] * 3, "DDD": [-3] * 3}
    closes = {symbol: stretched(z) for symbol, z in z_scores.items()} | {"MMM": flat(3)}
    pairs = [f"{symbol}/MMM" for symbol in z_scores]
    context = run_to(pairs_context(prices_of(closes), pairs, {"risk.max_symbol": "off"}), 1)
    context.broker.assets["MMM"] = Asset(shortable=False)
    assert [t.exit_reason for t in finish(context, 2)] == [
        "converged",
        None,
        "bare_lot",
        "bare_lot",
    ]
