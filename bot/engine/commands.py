"""What the operator can ask for. A request waits in the database for the holder of the lock."""

from collections.abc import Callable
from datetime import datetime

from bot.core.errors import InputError, PairsbotError
from bot.core.pair import parse_pair
from bot.core.reasons import Reason
from bot.core.records import Request
from bot.core.symbols import checked_symbol, some
from bot.core.words import counted
from bot.execution.notifier import Notifier
from bot.execution.repairs import Repairs
from bot.store.store import Store


def take_requests(store: Store, notifier: Notifier, repairs: Repairs | None) -> bool:
    """Answer the waiting requests. Without `repairs`, those that need the broker wait on."""
    requests = store.journal.open_requests()
    for request in requests:
        if request.action in BOOK_COMMANDS or repairs:
            _take(store, notifier, repairs, request)
    return bool(requests)


def pause(store: Store, now: datetime, name: str | None) -> str:
    if name is None:
        store.journal.update(paused=True)
        return "paused: no trade opens until `pairsbot resume`; exits and stops go on"
    symbols = _symbols_of(name)
    name, reset = "/".join(symbols), store.plans.last_reset()
    store.journal.update(paused_names=tuple(sorted({*store.journal.state().paused_names, name})))
    answer = f"{name} opens nothing until `pairsbot resume {name}`; its exits and stops go on"
    known = [*(reset.pairs if reset else ()), *(t.pair for t in store.book.active().values())]
    if not any(set(symbols) <= set(pair.key) for pair in known):
        answer += ". It is neither watched nor held now, so check the spelling"
    return answer


def resume(store: Store, now: datetime, name: str | None) -> str:
    """Without a name it lifts what holds back the whole bot, and no pause of a pair or a stock."""
    answer = _resume_all(store, now) if name is None else _resume_one(store, name)
    state = store.journal.state()
    left = (["all entries"] if state.paused else []) + list(state.paused_names)
    return f"{answer}; still paused: {some(left)}" if left else answer


def _symbols_of(name: str) -> tuple[str, ...]:
    return tuple(map(checked_symbol, parse_pair(name) if "/" in name else [name]))


def _resume_one(store: Store, name: str) -> str:
    name, paused = "/".join(_symbols_of(name)), store.journal.state().paused_names
    if name not in paused:
        others = f"these have: {some(paused)}" if paused else "no pair or stock has"
        raise InputError(f"{name} has no pause of its own; {others}")
    store.journal.update(paused_names=tuple(other for other in paused if other != name))
    return f"resumed {name}"


def _resume_all(store: Store, now: datetime) -> str:
    journal = store.journal
    state = journal.state()
    if state.intruder:
        raise InputError("sending is halted by unknown orders: run `pairsbot reconcile --adopt`")
    journal.update(paused=False, halted=False)
    if state.rival:
        journal.update(rival=False, rivals_since=now)
    if state.halted:
        journal.update(peak_pnl=store.book.totals().pnl)
        return "resumed: the drawdown counts from today's equity"
    return "resumed"


def flatten(store: Store, now: datetime, name: str | None) -> str:
    trades = list(store.book.active().values())
    if name is None:
        store.journal.update(paused=True)
        afterwards = "entries are paused until `pairsbot resume`"
    else:
        symbols = parse_pair(name)
        trades = [trade for trade in trades if set(trade.pair.key) == set(symbols)]
        if not trades:
            raise InputError(f"no trade is open in {'/'.join(symbols)}")
        store.journal.update(resting=(*store.journal.state().resting, "/".join(symbols)))
        afterwards = "the pair rests until the next reset"
    store.book.save(*(trade.closing(Reason.FLATTENED) for trade in trades if trade.is_held))
    when = "as soon as the market is open"
    if store.journal.state().intruder:
        when = "only after `pairsbot reconcile --adopt`, since sending is halted"
    return f"closing {counted(len(trades), 'trade')} {when}; {afterwards}"


BOOK_COMMANDS = {"pause": pause, "resume": resume, "flatten": flatten}
BROKER_COMMANDS: dict[str, Callable[[Repairs, str | None], str]] = {
    "reconcile": Repairs.compare,
    "accept": Repairs.accept,
    "adopt": Repairs.adopt,
}


def _take(store: Store, notifier: Notifier, repairs: Repairs | None, request: Request) -> None:
    def answer(text: str, ok: bool) -> None:
        asked = f"{request.action} {request.argument or ''}".strip()
        with store.transaction():
            store.journal.answer(request, text, ok)
            notifier.tell("notice" if ok else "info", "operator", asked, f"{asked}: {text}")

    try:
        if repairs and request.action in BROKER_COMMANDS:
            # A broker's answer is never waited for inside a transaction.
            answer(BROKER_COMMANDS[request.action](repairs, request.argument), ok=True)
        else:
            now = notifier.clock.now()
            with store.transaction():
                answer(BOOK_COMMANDS[request.action](store, now, request.argument), ok=True)
    except PairsbotError as error:
        answer(str(error), ok=False)
    except Exception as error:  # left unanswered, it would stand in the way of every job
        answer(f"it failed: {error!r}", ok=False)
        raise
