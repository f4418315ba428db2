"""One reset on its own: the funnel, the chosen pairs, and what the morning would make of them."""

from datetime import date

from bot.analytics.findings import Scan, ScannedPair
from bot.brokers.simulated.clock import FastClock
from bot.brokers.simulated.market import SimulatedMarket
from bot.core.errors import InputError
from bot.core.pair import Candidate
from bot.core.plugins import fresh_plugins
from bot.core.session import moment, next_weekday
from bot.core.settings import Settings
from bot.research.scenario import Scenario
from bot.strategy.funnel import why_empty
from bot.strategy.strategy import Strategy
from bot.strategy.universe import eligible, refuse_missing


@fresh_plugins()
def scan(scenario: Scenario, settings: Settings, day: date | None = None) -> Scan:
    """The reset on the morning of `day`: by default, the one after the last close."""
    simulated, strategy = scenario.prices, Strategy(settings).check()
    refuse_missing(simulated.columns, settings)
    after_the_last = next_weekday(simulated.days[-1])
    day = min(day or after_the_last, after_the_last)
    market = SimulatedMarket(simulated, FastClock(moment(day)), settings.costs)
    candidates = eligible(market.candidates(day), settings, day)
    history = market.history(candidates, day, strategy.warm_up)
    if len(history.days) < strategy.warm_up:
        raise InputError(
            f"too little history before {day}: {len(history.days)} days, and {strategy.warm_up} "
            "are needed; give more, or lower selection.formation_days"
        )
    reset, screening = strategy.select(history, strategy.universe(history, candidates), day)
    opinion = strategy.signals(history, reset, [], day)
    if opinion.failure:
        raise opinion.failure
    tested, pairs = {candidate.key: candidate for candidate in screening.candidates}, []
    for d in opinion.watched.rows():
        numbers = tested.get(d.key, Candidate(d.y, d.x, None, None, None)).as_dict()
        pairs.append(ScannedPair(**numbers, pair=d.pair, z=d.z, decision=f"{d.choice}: {d.reason}"))
    return Scan(day, reset.funnel, pairs, why_empty(reset.funnel))
