"""History through the engine, on the simulated broker."""

import logging
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import structlog

from bot.brokers.simulated.desk import simulated_desk
from bot.brokers.simulated.faults import Faults
from bot.brokers.simulated.scenario import Scenario, unattended
from bot.core.config import as_settings
from bot.core.records import Job
from bot.core.session import Session, moment, next_weekday
from bot.core.settings import Settings
from bot.research.output import check_output, write_output
from bot.store.store import memory_store
from bot.strategy.rules import fresh_rules
from bot.strategy.strategy import Strategy
from bot.trading.agenda import Due
from bot.trading.desk import Desk
from bot.trading.engine import Engine
from bot.trading.preview import preview
from bot.trading.startup import start as start_up
from bot.views.results import Results

Progress = Callable[[int, int], object]  # days done, days in all

SILENT = structlog.wrap_logger(
    structlog.ReturnLogger(), wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL)
).bind()


@fresh_rules()
def replay(
    prices: Any,
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    start: date | str | None = None,
    end: date | str | None = None,
    membership: str | Path | pd.DataFrame | None = None,
    benchmark: Any = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Results:
    """Trade `prices`, which is anything that `load_prices` takes. Days before `start` warm up.

    result = replay("prices.parquet", {"signal.entry": 2.5}, start="2010-01-01")
    result.summary["sharpe"], result.equity, result.trades, result.orders
    """
    strategy = Strategy(unattended(as_settings(settings)))
    if out is not None:
        check_output(Path(out))
    scenario = Scenario.load(prices, start, end, membership, benchmark)
    desk = simulate(scenario, strategy, progress)
    preview(desk, Session.on(next_weekday(scenario.tape.days[-1])))
    results = Results(desk.store)
    if out is not None:
        write_output(results, Path(out))
    return results


def simulate(
    scenario: Scenario,
    strategy: Strategy,
    progress: Progress | None = None,
    faults: Faults | None = None,
) -> Desk:
    """Run the engine from the scenario's first day to its last, with its database in memory."""
    tape, first_day = scenario.tape, scenario.first_day(strategy.warm_up)
    desk = simulated_desk(tape, strategy, memory_store(), moment(first_day), SILENT, faults=faults)
    start_up(desk, "replay", scenario.source)
    before = tape.row(first_day) - 1

    def report(due: Due) -> None:
        if progress and due.job is Job.CLOSE:
            progress(tape.row(due.session.day) - before, len(tape.days) - 1 - before)

    Engine(desk).run_until(after_each=report)
    return desk
