"""History through the engine, on the simulated broker."""

import logging
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import structlog

from bot.analytics.results import Results
from bot.brokers.simulated.context import simulated_context
from bot.brokers.simulated.faults import Faults
from bot.core.config import as_settings
from bot.core.plugins import fresh_plugins
from bot.core.records import Job
from bot.core.session import Session, moment
from bot.core.settings import Settings
from bot.engine.agenda import Due
from bot.engine.context import Context
from bot.engine.engine import Engine
from bot.engine.execute import preview
from bot.engine.startup import start as start_up
from bot.market.columns import Columns
from bot.market.holidays import next_session_day
from bot.research.output import check_output, write_output
from bot.research.read_ahead import ReadingAhead
from bot.research.scenario import Scenario, unattended
from bot.stats.clustering import one_thread
from bot.store.store import memory_store
from bot.strategy.strategy import Strategy

Progress = Callable[[int, int], object]  # days done, days in all

SILENT = structlog.wrap_logger(
    structlog.ReturnLogger(), wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL)
).bind()


@fresh_plugins()
def replay(
    prices: Any,
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    start: date | str | None = None,
    end: date | str | None = None,
    membership: str | Path | pd.DataFrame | None = None,
    benchmark: Any = None,
    columns: Columns = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Results:
    """Trade `prices`, which is anything that `load_prices` takes. Days before `start` warm up.

    result = replay("prices.parquet", {"signal.entry": 2.5}, start="2010-01-01")
    result.summary["sharpe"], result.equity, result.trades, result.orders
    """
    settings = Strategy(unattended(as_settings(settings))).check().settings
    if out is not None:
        check_output(Path(out))
    index = settings.alpaca.benchmark
    scenario = Scenario.load(prices, start, end, membership, benchmark, columns, index)
    context = simulate(scenario, ReadingAhead(settings, scenario.prices), progress)
    preview(context, Session.on(next_session_day(scenario.prices.days[-1])))
    results = Results(context.store)
    if out is not None:
        write_output(results, Path(out))
    return results


def simulate(
    scenario: Scenario,
    strategy: Strategy,
    progress: Progress | None = None,
    faults: Faults | None = None,
    keeps_explanations: bool = True,
) -> Context:
    """Run the engine from the scenario's first day to its last, with its database in memory."""
    simulated, first_day = scenario.prices, scenario.first_day(strategy.warm_up)
    store = memory_store(is_durable=False)
    store.plans.keeps_explanations = keeps_explanations
    context = simulated_context(
        simulated, strategy, store, moment(first_day), SILENT, faults=faults
    )
    start_up(context, "replay", scenario.source)
    before = simulated.row(first_day) - 1

    def report(due: Due) -> None:
        if progress and due.job is Job.CLOSE:
            progress(simulated.row(due.session.day) - before, len(simulated.days) - 1 - before)

    with one_thread():  # the other cores read ahead, and idle BLAS threads would spin on them
        Engine(context).run_until(after_each=report)
    return context
