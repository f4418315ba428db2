"""`status` and `plan`, held to what the broker has and to what the engine then does."""

import subprocess
import sys
from datetime import time

import pytest

from bot.analytics.plan import plan
from bot.analytics.status import status
from bot.core.broker import Asset
from bot.core.health import Health
from bot.core.session import Session, moment
from bot.engine.execute import preview
from bot.service.health import NOT_RUNNING
from bot.store.store import own
from bot.views.web.live import now_page
from tests.support.command import pairsbot
from tests.support.contexts import ask, run_to, scripted_context, trade_by_hand, trading_day

WELL = Health(True, None)


def look_ahead(context, number):
    preview(context, Session.on(trading_day(context, number)))
    return context


def planned(context):
    orders = plan(context.store).orders
    return {o.symbol: o.qty if o.side == "buy" else -o.qty for o in orders}


def filled(context, number):
    day = trading_day(context, number)
    return {order.symbol: order.filled for order in context.store.orders.between(day, day)}


def test_an_open_trade_has_the_brokers_shares_and_the_scripted_distances():
    context = look_ahead(run_to(scripted_context([3, 3, 3, 3, 2.5, 2.5]), 4), 5)
    found = status(context.store, WELL)
    (trade,) = found.open_trades
    legs = {leg.symbol: leg.shares for leg in (trade.long, trade.short)}
    assert legs == context.broker.positions() and legs["AAA"] < 0
    assert trade.to_exit == pytest.approx(2.5)
    assert trade.z == pytest.approx(2.5, abs=0.2) and trade.to_stop == 4 - trade.z
    assert trade.age == len(context.market.prices.days) - 1 - context.market.prices.row(
        trade.entry_date
    )
    assert trade.to_loss_stop == pytest.approx(0.25 * 2500 + trade.pnl, rel=0.05)
    assert found.equity == pytest.approx(context.broker.account().equity / 1e6, abs=0.2)
    assert found.exposure.long == pytest.approx(legs["BBB"] * 20)
    assert found.attention == []


def test_each_plan_is_what_is_then_filled_and_sends_nothing():
    context, traded = scripted_context([3, 3, 3, -1, -1, -1]), 0
    for number in range(6):
        reports = len(context.broker.records.reports)
        orders = planned(look_ahead(context, number))
        assert len(context.broker.records.reports) == reports
        assert filled(run_to(context, number), number) == orders
        assert plan(context.store).date is None and not planned(context)  # that preview is spent
        traded += bool(orders)
    assert traded == 2


def test_the_plan_follows_a_pause_made_after_the_preview():
    context = look_ahead(run_to(scripted_context([3, 3, 3]), 0), 1)
    assert planned(context)
    ask(context, "pause")
    assert not planned(context)
    assert [d.reason for d in plan(context.store).decisions] == ["paused"]
    assert "paused" in status(context.store, WELL).attention[0]


@pytest.mark.parametrize("pair", [None, "AAA/BBB"])
@pytest.mark.parametrize("is_previewed_again", [False, True])
def test_unsettled_lots_are_in_the_plan_once(pair, is_previewed_again):
    context = look_ahead(run_to(scripted_context([3] * 5), 2), 3)
    ask(context, "flatten", pair)
    orders = planned(look_ahead(context, 3) if is_previewed_again else context)
    assert orders and orders == filled(run_to(context, 3), 3)


def test_a_mismatch_needs_attention_for_as_long_as_it_lasts():
    context = run_to(scripted_context([3] * 6), 2, time(11))
    trade_by_hand(context.broker, "BBB", -10)
    (line,) = status(run_to(context, 3, time(11)).store, WELL).attention
    assert line.startswith("BBB is blocked")
    trade_by_hand(context.broker, "BBB", 10)
    assert status(run_to(context, 3).store, WELL).attention == []


def test_an_exit_needs_attention_only_if_no_daemon_is_there_to_make_it():
    context = run_to(scripted_context([3] * 4, mode="demo"), 2)
    ask(context, "flatten", "AAA/BBB")
    assert status(context.store, WELL).attention == []
    assert "AAA/BBB is closing" in status(context.store, NOT_RUNNING).attention[0]


def test_a_stuck_exit_needs_attention():
    context = run_to(scripted_context([3, 3, -1, -1, -1]), 2)
    context.broker.assets["AAA"] = Asset(tradable=False)
    found = status(run_to(context, 3).store, WELL)
    shares = context.broker.positions()["AAA"]
    assert f"AAA/BBB could not get rid of {shares} AAA; it keeps trying" in found.attention
    assert planned(context) == {"AAA": -context.broker.positions()["AAA"]}


@pytest.mark.parametrize(("mode", "is_alarming"), [("paper", True), ("replay", False)])
def test_a_stopped_daemon_is_alarming_only_where_one_should_run(mode, is_alarming):
    found = status(scripted_context([0], mode=mode).store, NOT_RUNNING)
    assert found.attention == [NOT_RUNNING.problem] * is_alarming


@pytest.mark.parametrize("command", ["status", "plan", "report"])
def test_commands_answer_on_a_replay_a_new_database_and_no_database(command, folder, tmp_path):
    out = ["--out", tmp_path / "page.html"] if command == "report" else []
    with own(tmp_path / "new"):
        for state in (folder, tmp_path / "new"):
            assert pairsbot(command, "--state", state, *out, "--json").json
            code, text, _ = pairsbot(command, "--state", state, *out)
            assert code == 0 and text.strip() and "None" not in text
    code, _, err = pairsbot(command, "--state", tmp_path / "nowhere")
    assert code == 2 and "no pairsbot database" in err and not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize(
    ("asked", "shown"),
    [(["status"], "Equity"), (["plan"], "Decisions"), (["explain", "ZZAA/ZZAB"], "ZZAA/ZZAB")],
)
def test_a_look_loads_none_of_the_heavy_libraries(folder, asked, shown):
    command = [sys.executable, "-X", "importtime", "-m", "bot", *asked, "--state", folder]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "rich" in loaded and shown in done.stdout
    assert not loaded & {"pandas", "numba", "sklearn", "scipy", "statsmodels", "flask", "plotly"}


def test_a_start_in_the_afternoon_shows_the_watched_pairs_at_once():
    context = scripted_context([3, 3])
    context.clock.skip_to(moment(trading_day(context, 1), time(14)))
    (watched,) = status(run_to(context, 1, time(14)).store, WELL).watched
    assert (watched.pair, watched.reason) == ("AAA/BBB", "too_late")
    assert watched.z == context.store.plans.decisions(trading_day(context, 1))[0].z > 2


def test_a_trouble_shows_in_status_and_on_the_dashboard_for_as_long_as_it_lasts():
    context, message = run_to(scripted_context([0] * 3), 1), "the prices are three days old"
    context.notifier.trouble("old_prices", message)
    assert status(context.store, WELL).attention == [message]
    assert now_page(context.store, WELL).count(f"<li>{message}</li>") == 1
    context.notifier.all_clear("old_prices")
    assert not any(message == line for line in status(context.store, WELL).attention)
    assert f"<li>{message}</li>" not in now_page(context.store, WELL)
