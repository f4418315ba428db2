"""Carrying out an operator's request: through the running daemon, or in its place."""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bot.brokers.simulated.clock import FastClock
from bot.core.errors import InputError, PairsbotError
from bot.core.plugin_timeout import plugin_timeouts
from bot.core.records import Request
from bot.core.settings import Settings
from bot.engine.agenda import current_session
from bot.engine.bookkeeping import follow_actions
from bot.engine.commands import BROKER_COMMANDS, take_requests
from bot.engine.context import Context
from bot.engine.startup import check_account
from bot.execution.notifier import Notifier
from bot.execution.repairs import Repairs
from bot.service.logs import make_logger
from bot.store.backups import back_up
from bot.store.restore import restore
from bot.store.store import Locked, Store, own, visit

ANSWER_SECONDS = 90
FLATTEN_TURNS = 4


def ask(folder: Path, settings: Settings, action: str, argument: str | None = None) -> str:
    """The answer to a request. Raises if it was turned down."""
    with visit(folder) as store:
        if store.journal.is_new() or store.journal.state().mode == "replay":
            raise InputError(f"{folder} is not the state of a daemon that has started")
    with suppress(Locked), own(folder) as store:
        return _stand_in(store, folder, settings, action, argument)
    with visit(folder) as store:
        left = store.journal.add_request(action, argument)
        deadline = time.monotonic() + ANSWER_SECONDS
        while (request := store.journal.request(left)).answer is None:
            if time.monotonic() > deadline:
                raise PairsbotError("the daemon is busy; it has the request, and takes it up next")
            time.sleep(0.1)
            with suppress(Locked), own(folder) as owned:  # its holder has ended meanwhile
                return _stand_in(owned, folder, settings, action, argument, left)
    return _outcome(request)


def back_up_now(folder: Path) -> Path:
    with visit(folder) as store:
        path = back_up(store.db, folder, "manual")
        if not store.journal.is_new():
            _notifier(store).tell("info", "operator", "backup", f"backup: {path.name}")
    return path


def restore_and_adopt(folder: Path, settings: Settings, backup: Path | None) -> str:
    restored = f"restored {restore(folder, backup).name}"
    with visit(folder) as store:
        _notifier(store).tell("notice", "operator", "restore", restored)
    try:
        return f"{restored}; {ask(folder, settings, 'adopt')}"
    except PairsbotError as error:
        halted = "nothing is sent until `pairsbot reconcile --adopt` succeeds"
        raise type(error)(f"{restored}, but {halted}: {error}") from error


def _notifier(store: Store) -> Notifier:
    state = store.journal.state()
    now = datetime.now(UTC) if state.mode == "paper" else store.journal.last_activity()
    clock = FastClock(now or state.created)
    return Notifier(store.journal, clock, make_logger(level=logging.WARNING))


def _outcome(request: Request) -> str:
    if not request.ok:
        raise InputError(request.answer)
    return request.answer or ""


@plugin_timeouts()
def _stand_in(
    store: Store,
    folder: Path,
    settings: Settings,
    action: str,
    argument: str | None,
    left: int | None = None,
) -> str:
    notifier, repairs = _notifier(store), None
    if action in BROKER_COMMANDS:
        context = _connect(store, folder, settings)
        notifier, repairs = context.notifier, Repairs(context.reconciler, settings.parameters)
    request_id = left or store.journal.add_request(action, argument)
    take_requests(store, notifier, repairs)
    answer = _outcome(store.journal.request(request_id))
    if action == "flatten" and store.journal.state().mode == "paper":
        return f"{answer}; {_send_exits(_connect(store, folder, settings))}"
    return answer


def _connect(store: Store, folder: Path, settings: Settings) -> Context:
    # Both are slow to import, and most requests need neither.
    if store.journal.state().mode == "demo":
        from bot.service.demo import Recipe, demo_context, recipe_for

        context = demo_context(
            recipe_for(folder, Recipe()).scenario(settings), settings, store, folder
        )
    else:
        from bot.brokers.alpaca.context import alpaca_context

        context = alpaca_context(settings, store, folder, make_logger())
    check_account(store, context.broker)
    return context


def _send_exits(context: Context) -> str:
    """With no daemon to do it, send the closing orders now, if the market is open."""
    session = current_session(context.broker, context.clock.now())
    if session and session.open <= context.clock.now() < session.close:
        follow_actions(context, session.day)
        repairs = Repairs(context.reconciler, context.settings.parameters)
        for _ in range(FLATTEN_TURNS):
            while context.trader(session).converge() <= context.clock.now():
                take_requests(context.store, context.notifier, repairs)
    left = sum(not trade.is_held for trade in context.store.book.active().values())
    return f"{left} still to close, which needs `pairsbot run`" if left else "done"
