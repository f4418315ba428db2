from datetime import time

import pytest
from rich.console import Console

from bot.analytics.findings import Slippage
from bot.core.errors import InputError, Refused
from bot.market.prices import Prices
from bot.research.drift import drift
from bot.views.terminal.research import drift_view
from tests.support.contexts import flat, pairs_context, prices_of, run_to, stretched, trading_day

PRICES = prices_of(
    {
        "AAA": stretched([3, 3, -0.1, 0, 0]),
        "BBB": flat(5),
        "CCC": stretched([0, 3, 3, 1, 1]),
        "DDD": flat(5),
    }
)


@pytest.fixture
def context():
    return pairs_context(PRICES, ["AAA/BBB", "CCC/DDD"])


def shown(found):
    console = Console(width=200)
    with console.capture() as capture:
        console.print(drift_view(found))
    return capture.get()


def test_an_undisturbed_run_has_not_drifted(context):
    found = drift(run_to(context, 4).store, PRICES)
    assert not found.drifted
    assert found.pnl == found.replay_pnl != 0
    assert "No drift" in shown(found)


def test_history_rewritten_by_a_later_split_is_no_slippage(context):
    halved = Prices(PRICES.close / 2, PRICES.open / 2, PRICES.volume * 2)
    found = drift(run_to(context, 4).store, halved)
    assert (found.slippage, found.decisions) == ([], [])
    assert set(found.gap) <= {"sizes_and_carry"}


def test_planted_slippage_and_a_refused_order_are_named(context, monkeypatch):
    fill, submit = context.broker._fill, context.broker.submit

    def slip(report, shares, price):
        return fill(report, shares, price + 0.02 * (report.symbol == "BBB" and shares > 0))

    def refuse(ticket):
        if ticket.symbol == "CCC":
            raise Refused("[bold]not today")
        return submit(ticket)

    monkeypatch.setattr(context.broker, "_fill", slip)
    monkeypatch.setattr(context.broker, "submit", refuse)
    found = drift(run_to(context, 4).store, PRICES)

    assert found.slippage == [Slippage(trading_day(context, 1), "BBB", -2.5)]
    assert {(o.symbol, o.status) for o in found.orders} == {("CCC", "refused")}
    assert found.decisions[0].pair == "CCC/DDD"
    assert set(found.gap) == {"slippage", "missed_trades"}
    assert sum(found.gap.values()) == pytest.approx(found.pnl - found.replay_pnl, abs=0.02)
    assert "[bold]not today" in shown(found)


def test_a_missed_day_shows_as_an_exit_on_another_day(context):
    run_to(context, 2)
    context.clock.sleep(24 * 3600)
    found = drift(run_to(context, 4).store, PRICES)
    assert found.decisions[0].replay == "exit: converged"
    assert "other_exits" in found.gap


def test_it_needs_a_closed_day_and_prices_that_reach_it(context):
    with pytest.raises(InputError, match="nothing to compare"):
        drift(run_to(context, 0, time(12)).store, PRICES)
    with pytest.raises(InputError, match="the prices end"):
        drift(run_to(context, 4).store, PRICES.close.iloc[:-1])
