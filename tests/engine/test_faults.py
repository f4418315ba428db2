"""The invariants, under any mix of the simulator's faults."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.brokers.simulated.faults import Faults
from bot.core.records import Job
from bot.engine.engine import Engine
from bot.market.synthetic import synthetic_market
from tests.support.contexts import started_context
from tests.support.invariants import check_account, check_lots, check_no_lone_leg, check_orders

# Few stocks and eager rules: many trades, most of which share symbols.
CROWDED = {
    "selection.formation_days": 40,
    "selection.reset_days": 5,
    "selection.max_pvalue": 0.9,
    "selection.max_per_symbol": 4,
    "signal.entry": 0.5,
    "signal.min_gain": "off",
    "signal.max_days": 3,
}
# The default method, as crowded. Its legs are large enough to fill in parts.
JOINT = {name: value for name, value in CROWDED.items() if name != "signal.min_gain"}
JOINT |= {"signal.entry": 1, "sizing.leg": 0.02}
chance = st.sampled_from([0, 0.1, 0.4])
any_faults = st.builds(
    Faults, st.integers(0, 10**6), chance, chance, chance, chance, chance, chance
)


@settings(max_examples=20)
@given(any_faults, st.integers(0, 50), st.booleans())
def test_no_fault_breaks_an_invariant(faults, seed, rebalances):
    prices = synthetic_market(seed, stocks=8, days=52, pairs=0, breaking=0).prices
    sizing = {"sizing.equal_capital": rebalances, "risk.max_symbol": "off"}
    context = started_context(prices, CROWDED | sizing, faults=faults)

    def check(due):
        check_orders(context.store, context.broker)
        if due.job is Job.TEND:
            check_no_lone_leg(context.store, context.clock.now())
        if due.job is Job.CLOSE:
            check_account(context.store, context.broker)

    Engine(context).run_until(after_each=check)
    check_lots(context.store)
    assert context.store.book.trades()
    assert not context.store.journal.events_of("mismatch")
