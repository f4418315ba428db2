"""What the prices themselves do to a simulation's results."""

from bot.store import queries
from bot.store.store import Store

FULL_COVERAGE = 0.95


def coverage(store: Store) -> float:
    """The share of the eligible stocks that had enough prices, over all resets."""
    funnels = queries.funnels(store).values()
    members = sum(funnel["eligible"] for funnel in funnels)
    return sum(funnel["with_history"] for funnel in funnels) / members if members else 1.0


def bias_warnings_of(store: Store) -> list[str]:
    state = store.journal.state()
    return [] if state.mode == "paper" else bias_warnings(state.source, coverage(store))


def bias_warnings(source: dict[str, str], covered: float) -> list[str]:
    if source["prices"].startswith("SYNTHETIC"):
        return ["the prices are synthetic, with planted pairs: this says nothing of real returns"]
    if source["universe"] == "all symbols in the prices":
        return [
            "no --membership was given: if the prices lack stocks that later failed or were "
            "bought, survivorship flatters these results"
        ]
    if covered < FULL_COVERAGE:
        return [
            f"only {covered:.0%} of the members had enough prices: if the others are "
            "those that later failed or were bought, survivorship flatters these results"
        ]
    return []
