"""One reset on its own: the funnel, the chosen pairs, and what the morning would make of them."""

from datetime import date

import numpy as np

from bot.analytics.findings import Scan, ScannedPair
from bot.brokers.simulated.context import simulated_context
from bot.core.decision import Decisions
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.outlook import Conditions, Funds, Signals
from bot.core.pair import Candidate, Pair
from bot.core.plugins import fresh_plugins
from bot.core.session import Session, moment
from bot.core.settings import Settings
from bot.engine.context import Context
from bot.engine.startup import start
from bot.market.holidays import next_session_day
from bot.portfolio.targets import choose_targets
from bot.research.replay import SILENT
from bot.research.scenario import Scenario
from bot.stats.reversion import half_life
from bot.store.store import memory_store
from bot.strategy.funnel import why_empty
from bot.strategy.spreads import day_prices, spreads
from bot.strategy.strategy import Strategy
from bot.strategy.universe import Universe, eligible


@fresh_plugins()
def scan(scenario: Scenario, settings: Settings, day: date | None = None) -> Scan:
    """The reset on the morning of `day`: by default, the one after the last close."""
    simulated, strategy = scenario.prices, Strategy(settings).check()
    after_the_last = next_session_day(simulated.days[-1])
    day = min(day or after_the_last, after_the_last)
    context = simulated_context(simulated, strategy, memory_store(False), moment(day), SILENT)
    market = context.market
    candidates = eligible(market.candidates(day), settings, day)
    history = market.history(candidates, day, strategy.warm_up)
    if len(history.days) < strategy.warm_up:
        raise InputError(
            f"too little history before {day}: {len(history.days)} days, and {strategy.warm_up} "
            "are needed; give more, or lower selection.formation_days"
        )
    universe = strategy.universe(history, candidates)
    reset, screening = strategy.select(history, universe, day)
    opinion = strategy.signals(history, reset, [], day)
    if opinion.failure:
        raise opinion.failure
    signals = Signals(day, reset, opinion.held, opinion.watched, [], forecast=opinion.forecast)
    tested, pairs = {candidate.key: candidate for candidate in screening.candidates}, []
    half_lives = _half_lives(reset.pairs, universe, settings.spread.kind)
    for d in _on_an_empty_book(context, signals, scenario).rows():
        numbers = tested.get(d.key, Candidate(d.y, d.x, None, None, None)).as_dict()
        numbers |= {"pair": d.pair, "half_life": half_lives[d.key], "z": d.z}
        pairs.append(ScannedPair(**numbers, decision=f"{d.choice}: {d.reason}"))
    return Scan(day, reset.funnel, pairs, why_empty(reset.funnel))


def _on_an_empty_book(context: Context, signals: Signals, scenario: Scenario) -> Decisions:
    """At the last closes. A signal alone is no decision: the joint method weighs them all."""
    start(context, "replay", scenario.source)
    session, holdings = Session.on(signals.day), context.store.holdings()
    funds = Funds(holdings.equity, dollars(context.broker.account().buying_power))
    conditions = Conditions(session.open, session.close, signals.closes(), funds)
    targets = choose_targets(signals, holdings, conditions, context.settings)
    if targets.failure:
        raise targets.failure
    return targets.watched


def _half_lives(pairs: list[Pair], universe: Universe, kind: str) -> dict[tuple[str, str], float]:
    """Of each pair's spread over the formation window, as the half-life filter has them."""
    if not pairs:
        return {}
    places = {symbol: place for place, symbol in enumerate(universe.symbols)}
    y, x = universe.closes.T[np.array([(places[pair.y], places[pair.x]) for pair in pairs]).T]
    hedge_ratios = np.array([pair.hedge_ratio for pair in pairs])
    found = half_life(spreads(kind, y, x, hedge_ratios, day_prices(y, x, -1)).values)
    return {pair.key: days for pair, days in zip(pairs, found.tolist(), strict=True)}
