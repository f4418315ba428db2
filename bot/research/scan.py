"""One reset on its own: the funnel, the chosen pairs, and what the morning would make of them."""

from datetime import date

import numpy as np

from bot.analytics.findings import Scan, ScannedPair
from bot.brokers.simulated.clock import FastClock
from bot.brokers.simulated.market import SimulatedMarket
from bot.core.errors import InputError
from bot.core.pair import Candidate, Pair
from bot.core.session import moment
from bot.core.settings import Settings
from bot.market.holidays import next_session_day
from bot.research.scenario import Scenario
from bot.stats.reversion import half_life
from bot.strategy.funnel import why_empty
from bot.strategy.spreads import day_prices, spreads
from bot.strategy.strategy import Strategy
from bot.strategy.universe import Universe, eligible, refuse_missing
from bot.strategy.user_rules import fresh_rules


@fresh_rules()
def scan(scenario: Scenario, settings: Settings, day: date | None = None) -> Scan:
    """The reset on the morning of `day`: by default, the one after the last close."""
    simulated, strategy = scenario.prices, Strategy(settings).check()
    refuse_missing(simulated.columns, settings)
    after_the_last = next_session_day(simulated.days[-1])
    day = min(day or after_the_last, after_the_last)
    market = SimulatedMarket(
        simulated, FastClock(moment(day)), settings.costs, settings.own_symbols()
    )
    candidates = eligible(market.candidates(day), settings)
    history = market.history(candidates, day, strategy.warm_up)
    if len(history.days) < strategy.warm_up:
        raise InputError(
            f"too little history before {day}: {len(history.days)} days, and {strategy.warm_up} "
            "are needed; give more, or lower selection.formation_days"
        )
    universe = strategy.universe(history, candidates)
    reset, screening = strategy.select(history, universe, day)
    opinion = strategy.signals(history, reset, [])
    if opinion.failure:
        raise opinion.failure
    tested, pairs = {candidate.key: candidate for candidate in screening.candidates}, []
    half_lives = _half_lives(reset.pairs, universe, settings.spread.kind)
    for d in opinion.watched.rows():
        numbers = tested.get(d.key, Candidate(d.y, d.x, None, None, None)).as_dict()
        numbers |= {"pair": d.pair, "half_life": half_lives[d.key], "z": d.z}
        pairs.append(ScannedPair(**numbers, decision=f"{d.choice}: {d.reason}"))
    return Scan(day, reset.funnel, pairs, why_empty(reset.funnel))


def _half_lives(pairs: list[Pair], universe: Universe, kind: str) -> dict[tuple[str, str], float]:
    """Of each pair's spread over the formation window, as the half-life filter has them."""
    if not pairs:
        return {}
    places = {symbol: place for place, symbol in enumerate(universe.symbols)}
    y, x = universe.closes.T[np.array([(places[pair.y], places[pair.x]) for pair in pairs]).T]
    hedge_ratios = np.array([pair.hedge_ratio for pair in pairs])
    found = half_life(spreads(kind, y, x, hedge_ratios, day_prices(y, x, -1)).values)
    return {pair.key: days for pair, days in zip(pairs, found.tolist(), strict=True)}
