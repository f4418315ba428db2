"""The daemon on the paper account, with its dashboard and its alerts."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bot.brokers.alpaca import context as alpaca
from bot.brokers.alpaca.keys import read_keys
from bot.core.config import Source
from bot.core.plugin_timeout import plugin_timeouts
from bot.engine.startup import refuse_other_mode
from bot.service.alerts import alert_jobs
from bot.service.config_watch import ConfigWatch
from bot.service.daemon import Daemon
from bot.service.dashboard import serving
from bot.service.logs import make_logger
from bot.service.quotes import LOOK_SECONDS, refresh_quotes
from bot.store.store import DATABASE, own
from bot.strategy.strategy import Strategy


@plugin_timeouts()
def trade(source: Source, folder: Path) -> None:
    # Mistakes in these come to light before anything is written.
    settings, log = source.read(), make_logger()
    read_keys()
    strategy = Strategy(settings)
    if not (folder / DATABASE).exists():
        strategy.check()
    with own(folder) as store, ExitStack() as stack:
        refuse_other_mode(store, "paper")
        if not store.book.active():  # else a broken plug-in is an alert, and the exits go on
            strategy.check()
        context = alpaca.alpaca_context(settings, store, folder, log)
        jobs = alert_jobs(folder, settings, log)
        if settings.dashboard.enabled:
            stack.enter_context(serving(folder, settings.dashboard, log))
            market = alpaca.connect(settings, folder, context.clock).market
            jobs.append((partial(refresh_quotes, folder, market, context.clock), LOOK_SECONDS))
        watch = ConfigWatch(source, settings)
        Daemon(
            context, folder, "paper", alpaca.source(settings), companions=jobs, config=watch
        ).run()
