"""Seeded days of trouble through the real SDK and the fake server. A failure names its seed."""

import random
from datetime import timedelta

import pytest

from bot.brokers.simulated.faults import Faults
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.decision import Choice
from bot.core.errors import Unavailable
from bot.core.records import Job
from bot.core.session import moment
from bot.engine.engine import Engine
from bot.engine.startup import start
from bot.market.synthetic import synthetic_market
from bot.store.store import memory_store
from tests.engine.test_faults import CROWDED
from tests.support.fake_alpaca.faults import HttpFaults
from tests.support.fake_alpaca.server import fake_alpaca
from tests.support.invariants import check_account, check_lots, check_no_lone_leg, check_orders

DAYS = 25
WARM_UP = CROWDED["selection.formation_days"]
SETTINGS = as_settings(CROWDED | {"selection.max_pairs": 4})


def trade_through(folder, seed, faults, http_faults, meddle=None):
    simulated = SimulatedPrices(
        synthetic_market(seed, 8, WARM_UP + DAYS + 1, pairs=0, breaking=0).prices
    )
    now, store = moment(simulated.days[WARM_UP]), memory_store()
    with fake_alpaca(simulated, now, SETTINGS, faults) as fake:
        context, broker = fake.context(SETTINGS, store, folder), fake.broker
        start(context, "paper", {})
        vars(fake.faults).update(vars(http_faults(simulated.sessions[WARM_UP:-1])))

        def check(due):
            check_orders(store, broker)
            now = context.clock.now()
            is_done = store.journal.runs(due.session.day)[due.job].outcome == "done"
            if due.job is Job.TEND and is_done:
                check_no_lone_leg(store, now)
            if due.job is Job.CLOSE and is_done and now.date() == due.session.day:
                check_account(store, broker)
            if meddle and due.job is Job.TEND and now < due.session.close - timedelta(hours=1):
                meddle(fake, store)

        engine, end = Engine(context), moment(simulated.days[-1])
        while context.clock.now() < end:
            try:
                engine.run_until(end, check)
                break
            except Unavailable:  # the calendar could not be had
                context.clock.sleep(30)
        check_lots(store)
        return store


def run_seed(folder, seed):
    dice = random.Random(seed)

    def chances(count):
        return [dice.choice([0, 0.03, 0.2]) for _ in range(count)]

    def http_faults(sessions):
        outages = []
        for session in dice.sample(sessions, 3):
            begins = session.open + timedelta(seconds=dice.choice([-7200, 300, 301, 305, 330]))
            outages.append((begins, begins + timedelta(minutes=dice.choice([2, 20, 200, 500]))))
        lag = timedelta(seconds=dice.choice([0, 10]))
        return HttpFaults(seed, *chances(2), dice.choice([0, 0.3]), outages, lag)

    def meddle(fake, store):
        """The owner trades a stock that the bot has no lot in, and later sells it again."""
        symbol = dice.choice(sorted(fake.broker.market.prices.columns))
        is_ours = any(trade.lot(symbol) for trade in store.book.active().values())
        if dice.random() < 0.1 and not is_ours:
            fake.user_order(symbol, -fake.broker.positions().get(symbol, 0) or 10)

    store = trade_through(folder, seed, Faults(seed, *chances(6)), http_faults, meddle)
    assert not store.journal.events_of("mismatch")
    assert not store.journal.state().intruder
    assert len(store.journal.days()) >= DAYS - 1


@pytest.mark.parametrize("seed", range(6))
def test_days_of_trouble_break_no_invariant(tmp_path, seed):
    run_seed(tmp_path, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6, 10_000 // DAYS + 6))
def test_ten_thousand_days(tmp_path, seed):
    run_seed(tmp_path, seed)


@pytest.mark.parametrize("seeds", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_bad_quotes_are_no_excuse_for_standing_still(tmp_path, seeds):
    signals = filled = 0
    for seed in range(seeds):
        store = trade_through(
            tmp_path / str(seed),
            seed,
            Faults(seed, part_fill=0.1),
            lambda _, seed=seed: HttpFaults(seed, bad_quote=0.3),
        )
        trades = {trade.id: trade for trade in store.book.trades()}
        for day in store.journal.days():
            for decision in store.plans.decisions(day.day):
                if decision.choice is Choice.EXIT:
                    assert trades[decision.trade_id].exited == day.day
                signals += decision.choice is Choice.ENTER or decision.reason == "no_quote"
        filled += sum(trade.opened for trade in trades.values())
    print(f"{filled} of {signals} entries filled")
    assert filled >= 0.9 * signals > 20
