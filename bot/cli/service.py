"""The daemon: on a paper account, or as the demo."""

import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import options
from bot.cli.options import answer, progress_bar, say
from bot.core.errors import InputError

if TYPE_CHECKING:
    from bot.core.config import Source

DEMO_TICK_SECONDS = 0.0005
PACED_TICK_SECONDS = 0.01
MAX_SPEED = 100_000
SERVED_SPEED = 60.0  # sessions a minute: the synthetic market lasts over an hour


def run(*, source: "Source", state: Path) -> None:
    """Trade the Alpaca paper account until stopped."""
    from bot.service.paper import trade

    trade(source, state)


def demo(
    prices: Annotated[
        Path | None, typer.Option(help="Your prices, in place of made-up ones.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    membership: options.Membership = None,
    columns: options.Columns = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the synthetic market.")] = 0,
    serve: Annotated[
        bool, typer.Option("--serve", help="Trade slowly, and serve the dashboard until Ctrl-C.")
    ] = False,
    speed: Annotated[
        float | None,
        typer.Option(help=f"Sessions a minute. With --serve {SERVED_SPEED:g}, else flat out."),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(help="Keep the demo's state here, and resume from it.")
    ] = None,
    *,
    source: "Source",
    as_json: bool,
) -> None:
    """Watch the real daemon trade on a fast clock and a simulated broker. Needs no keys."""
    from bot.analytics.results import Results
    from bot.core.plugin_timeout import plugin_timeouts
    from bot.core.session import Session
    from bot.engine.execute import preview
    from bot.engine.startup import refuse_other_mode
    from bot.market.holidays import next_session_day
    from bot.service.config_watch import ConfigWatch
    from bot.service.daemon import Daemon, stop_on_signals
    from bot.service.demo import (
        SERVED_YEARS,
        YEARS,
        PacedClock,
        Recipe,
        demo_context,
        recipe_for,
        remember,
    )
    from bot.store.store import own
    from bot.strategy.strategy import Strategy
    from bot.views.terminal.research import summary_view

    settings = source.read()
    if speed is not None and not 0 < speed <= MAX_SPEED:
        raise InputError(f"--speed is in sessions a minute: above 0, and at most {MAX_SPEED:,}")
    with plugin_timeouts(), ExitStack() as stack, ExitStack() as owning:
        folder = state or Path(stack.enter_context(TemporaryDirectory(prefix="pairsbot-demo-")))
        paths = [str(path.resolve()) if path else None for path in (prices, membership)]
        years = SERVED_YEARS if serve else YEARS
        recipe = recipe_for(folder, Recipe(paths[0], paths[1], start, end, seed, columns, years))
        scenario = recipe.scenario(settings)
        simulated = scenario.prices
        first = simulated.row(scenario.first_day(Strategy(settings).check().warm_up))

        store = owning.enter_context(own(folder))
        refuse_other_mode(store, "demo")
        remember(folder, recipe)
        context = demo_context(scenario, settings, store, folder)
        context.log.info(f"demo prices: {scenario.source['prices']}")
        url, tick = None, DEMO_TICK_SECONDS
        if serve:
            from bot.service.dashboard import serving

            url = stack.enter_context(serving(folder, settings.dashboard, context.log)).url
        if speed or serve:
            context = replace(context, clock=PacedClock(context.clock, speed or SERVED_SPEED))
            tick = PACED_TICK_SECONDS
            context.log.info(f"for status, plan, pause and the like, give --state {folder}")
        daemon = Daemon(
            context, folder, "demo", scenario.source, tick, config=ConfigWatch(source, settings)
        )
        with progress_bar(f"Trading; watch at {url}" if url else "Trading") as progress:
            days = len(simulated.days) - first
            daemon.after_each = lambda due: progress(simulated.row(due.session.day) - first, days)
            daemon.run()
        if store.journal.is_new():
            return
        if daemon.upcoming is None:
            preview(context, Session.on(next_session_day(simulated.days[-1])))
        answer(Results(store).figures, as_json, summary_view)
        owning.close()  # with no daemon to answer them, commands need the lock
        if url and daemon.upcoming is None:
            with stop_on_signals(stopping := threading.Event()):
                sys.stdout.flush()
                context.log.info(f"the demo is over; {url} stays up until Ctrl-C")
                while not stopping.wait(1):  # on Windows, an endless wait takes no signal
                    pass


def health(*, state: Path, as_json: bool) -> None:
    """Exit with 0 if the daemon is running and no job is stuck or overdue, else with 1."""
    from bot.service.health import read_health

    problem = read_health(state).problem
    say(problem or "healthy", as_json)
    raise typer.Exit(1 if problem else 0)
