"""Seeded days of trouble through the real SDK and the fake server. A failure names its seed."""

import math
import random
from datetime import time, timedelta

import pytest

from bot.brokers.simulated.faults import Faults
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.config import as_settings
from bot.core.decision import Choice
from bot.core.errors import Unavailable
from bot.core.money import DOLLAR, money
from bot.core.records import Job
from bot.core.session import moment
from bot.engine import engine as engine_module
from bot.engine.engine import Engine
from bot.engine.startup import start
from bot.market.synthetic import synthetic_market
from bot.store.store import memory_store
from tests.engine.test_faults import CROWDED, JOINT
from tests.faults.books import moody_rule
from tests.support import invariants
from tests.support.fake_alpaca.fates import Fate, Fates
from tests.support.fake_alpaca.faults import CALLS, SPOILT, HttpFaults
from tests.support.fake_alpaca.server import fake_alpaca
from tests.support.false_records import plant_false_records

DAYS, CALM_DAYS = 25, 3  # of trouble; then all must come right by itself
WARM_UP = CROWDED["selection.formation_days"]
SETTINGS = CROWDED | {"selection.max_pairs": 4}
DAY = timedelta(days=1)


class Soak:
    """One run on a new account. Faults are added before `run`."""

    def __init__(self, fake, folder, settings):
        self.fake, self.broker, self.clock = fake, fake.broker, fake.clock
        self.store, self.sessions = memory_store(), fake.data.prices.sessions[WARM_UP:-1]
        self.context = fake.context(as_settings(settings), self.store, folder)
        start(self.context, "paper", {})
        self.funded = self.store.journal.state().capital
        self.meddle = None  # the owner's doings, after a turn of tending
        self.must_tell = set()  # days on which the bot has something to say
        self.is_reported_late = False  # the broker may take back what it said of an order

    def on(self, day, action, hour=time(0)):
        self.clock.after((moment(day, hour) - self.clock.now()).total_seconds(), action)

    def run(self):
        told = []  # noted, not asserted: the bot rides out what is raised while it waits
        for day in self.must_tell:
            self.on(day, lambda: told.append(invariants.is_trouble_told(self.store)), time(23))
        engine, end = Engine(self.context), moment(self.sessions[-1].day) + DAY
        while self.clock.now() < end:
            try:
                engine.run_until(end, self.check)
                break
            except Unavailable:  # the calendar could not be had
                self.clock.sleep(30)
        invariants.check_lots(self.store)
        assert told == [True] * len(self.must_tell)
        return self.store

    def check(self, due):
        store, broker, session, now = self.store, self.broker, due.session, self.clock.now()
        invariants.check_no_fill_is_made_up(store, broker)
        if not self.is_reported_late:
            invariants.check_orders(store, broker)
        is_done = store.journal.runs(session.day)[due.job].outcome == "done"
        if due.job is Job.TEND and is_done and not self.is_reported_late:
            invariants.check_no_lone_leg(store, now)
        if due.job is Job.CLOSE and is_done and now.date() == session.day:
            invariants.check_exits(store, broker, session)
            invariants.check_account_unless_told(store, broker, self.funded)
        if self.meddle and due.job is Job.TEND and now < session.close - timedelta(hours=1):
            self.meddle()


def market(seed, faults):
    synthetic = synthetic_market(seed, 8, WARM_UP + DAYS + CALM_DAYS + 1, pairs=0, breaking=0)
    simulated = SimulatedPrices(synthetic.prices)
    return fake_alpaca(simulated, moment(simulated.days[WARM_UP]), as_settings(SETTINGS), faults)


def chances(dice, count):
    return [dice.choice([0, 0.03, 0.2]) for _ in range(count)]


def spoil_the_wire(soak, dice):
    outages = []
    for session in dice.sample(soak.sessions[:DAYS], 3):
        begins = session.open + timedelta(seconds=dice.choice([-7200, 300, 301, 305, 330]))
        outages.append((begins, begins + timedelta(minutes=dice.choice([2, 20, 200, 500]))))
    lag = timedelta(seconds=dice.choice([0, 10]))
    faults = HttpFaults(dice.random(), *chances(dice, 2), dice.choice([0, 0.3]), outages, lag)
    vars(soak.fake.faults).update(vars(faults))


def take_calls_down(soak, dice):
    for call in dice.sample(sorted(CALLS), 2):
        first, spoilt = dice.randrange(1, DAYS - 3), dice.choice(SPOILT)
        days = [session.day for session in soak.sessions[first : first + dice.randint(1, 3)]]
        soak.fake.down(call, spoilt, moment(days[0]), moment(days[-1]) + DAY)
        if call in ("account", "activities", "positions", "orders", "benchmark", "adjusted_bars"):
            soak.must_tell.update(days if spoilt != "empty" else ())


def deal_fates(soak, dice):
    chance, never = dice.choice([0, 0.05, 0.25]), math.inf
    last = moment(soak.sessions[DAYS - 1].day)
    soak.is_reported_late = chance > 0

    def choose(_):
        if soak.clock.now() >= last or dice.random() >= chance:
            return None
        wait, part = dice.choice([5, 30, 150, 600, 3600]), dice.choice([0, 0.5])
        return dice.choice(
            [
                Fate(arrives_after=wait),
                Fate(fills_after=wait, part=part),
                Fate(fills_after=never, part=part, replaced_after=dice.choice([2, 10, 100])),
                Fate(fills_after=never, part=part, fills_after_cancel=wait),
                Fate(fills_after=never, part=part, cancel_takes=dice.choice([wait, 72_000])),
                Fate(unpriced_for=dice.choice([wait, 86_400])),
            ]
        )

    Fates(soak.fake, choose)


def spoil_the_data(soak, dice):
    """False closes stay for good. No two in a stock are near: those would be a move."""
    data = soak.fake.data
    for symbol in sorted(data.prices.columns):
        for session in soak.sessions[dice.randrange(5) : DAYS - 1 : 5]:
            if dice.random() < 0.15:
                data.misprints[symbol][session.day] = dice.choice([100, 0.01, math.nan, math.nan])
    plant_false_records(soak.fake, dice)


def break_the_rule(soak, dice, fails):
    first = dice.randrange(1, DAYS - 3)
    soak.on(soak.sessions[first].day, fails.touch)
    soak.on(soak.sessions[first + 3].day, fails.unlink)


def be_the_owner(soak, dice):
    """Moves money, and trades a stock that the bot has no lot in, and later sells it again."""
    fake, book, amount = soak.fake, soak.store.book, dice.choice([900_000, 50_000, -50_000])

    def transfer():
        fake.deposit(amount)
        soak.funded += money(amount)

    def meddle():
        symbol = dice.choice(sorted(fake.data.prices.columns))
        is_ours = any(trade.lot(symbol) for trade in book.active().values())
        is_ours |= any(ticket.symbol == symbol for ticket in fake.broker.records.working.values())
        if dice.random() < 0.1 and not (is_ours or soak.is_reported_late):
            fake.user_order(symbol, -fake.broker.positions().get(symbol, 0) or 10)

    soak.on(dice.choice(soak.sessions[:DAYS]).day, transfer, time(dice.choice([6, 9, 12])))
    soak.meddle = meddle


def run_seed(folder, seed):
    dice, (rule, fails) = random.Random(seed), moody_rule(folder)
    with market(seed, Faults(seed, *chances(dice, 6))) as fake:
        joint = JOINT | {"selection.max_pairs": 4}
        soak = Soak(fake, folder, SETTINGS | {"signal.rule": rule} if seed % 2 else joint)
        for add in (spoil_the_wire, take_calls_down, deal_fates, spoil_the_data, be_the_owner):
            add(soak, dice)
        break_the_rule(soak, dice, fails)

        def calm():
            vars(fake.faults).update(vars(HttpFaults()))
            fake.broker.faults, soak.meddle = Faults(), None

        soak.on(soak.sessions[DAYS].day, calm)
        store = soak.run()

        invariants.check_orders(store, fake.broker)
        invariants.check_account(store, fake.broker, soak.funded)
        state = store.journal.state()
        assert not (store.orders.live() or store.book.unsettled())
        # Bars that are missing for good put a reset off for longer than the calm days last.
        assert all(
            t.is_told and "enough bars" in t.message for t in store.journal.troubles().values()
        )
        assert not state.entry_blocks and not store.journal.events_of("mismatch")
        assert state.capital == pytest.approx(soak.funded, abs=1000 * DOLLAR)
        # The same can leave no pair to trade, and that is told.
        assert store.book.trades() or store.journal.events_of("no_pairs")
        assert len(store.journal.days()) == len(soak.sessions)
        invariants.check_days(store, fake.broker, within=max(soak.funded, money(1e5)) / 200)


@pytest.fixture(autouse=True)
def _rare_retries(monkeypatch):
    """Tries every quarter of an hour, for days, would be most of a run's time."""
    monkeypatch.setattr(engine_module, "SLOWEST_RETRY", timedelta(hours=6))


@pytest.mark.parametrize("seed", range(3))
def test_days_of_trouble_break_no_invariant(tmp_path, seed):
    run_seed(tmp_path, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3, 10_000 // DAYS + 3))
def test_ten_thousand_days(tmp_path, seed):
    run_seed(tmp_path, seed)


@pytest.mark.parametrize("seeds", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_bad_quotes_are_no_excuse_for_standing_still(tmp_path, seeds):
    signals = filled = 0
    for seed in range(seeds):
        with market(seed, Faults(seed, part_fill=0.1)) as fake:
            soak = Soak(fake, tmp_path / str(seed), SETTINGS)
            vars(fake.faults).update(vars(HttpFaults(seed, bad_quote=0.3)))
            store = soak.run()
        trades = {trade.id: trade for trade in store.book.trades()}
        for day in store.journal.days():
            for decision in store.plans.decisions(day.day):
                if decision.choice is Choice.EXIT:
                    assert trades[decision.trade_id].exited == day.day
                signals += decision.choice is Choice.ENTER or decision.reason == "no_quote"
        filled += sum(trade.opened for trade in trades.values())
    print(f"{filled} of {signals} entries filled")
    assert filled >= 0.9 * signals > 20
