"""Before the open: check the book, choose pairs if a reset is due, and read the signals.

Whatever is missing, each held trade gets a signal. The job is then tried again through the day.
"""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from bot.core.errors import Unavailable
from bot.core.outlook import Outlook, Signals
from bot.core.pair import Reset, Screening
from bot.core.reasons import Reason
from bot.core.records import Job, Outcome, Run, Step
from bot.core.session import Session
from bot.core.symbols import some
from bot.core.trade import Trade
from bot.core.words import counted
from bot.engine.bookkeeping import check_books, fill_arrears, follow_capital
from bot.engine.context import Context
from bot.market.history import History
from bot.strategy.funnel import why_empty
from bot.strategy.strategy import days_needed
from bot.strategy.universe import eligible, why_incomplete

RESET_PUT_OFF_FOR = 5  # sessions at most, for prices that look incomplete
FAILED = "failed: "  # in `Signals.lacking`, before a step; the other entries are symbols


class Morning(NamedTuple):
    signals: Signals
    screening: Screening | None  # only if the reset is new
    unpriced: set[str]  # held or watched symbols that lack their last bar


def prepare(context: Context, session: Session) -> None:
    store, day = context.store, session.day
    journal, earlier = store.journal, store.plans.outlook()
    is_retry = journal.runs(day)[Job.PREPARE].outcome is Outcome.PARTIAL
    if not is_retry or earlier is None or earlier.signals.day != day:
        earlier = None
        fill_arrears(context)
        if account := check_books(context, day):
            follow_capital(store, context.notifier, account, context.settings.account.capital)

    signals, screening, unpriced = decide(context, day)
    _report_old_prices(context, signals, unpriced)
    now = context.clock.now()
    with store.transaction():
        if signals.reset and screening:
            _begin_reset(context, signals.reset, screening)
        if earlier is None or screening or earlier.signals.lacking - signals.lacking - unpriced:
            is_executed = earlier is not None and earlier.is_executed
            deferred = earlier.deferred if earlier else frozenset()
            store.plans.set_outlook(Outlook(signals, is_executed=is_executed, deferred=deferred))
            if is_executed:
                journal.record(Run(day, Job.EXECUTE, Outcome.PARTIAL, now))
        journal.record(
            Run(day, Job.PREPARE, Outcome.PARTIAL if signals.lacking else Outcome.DONE, now)
        )


def decide(context: Context, day: date) -> Morning:
    """The reset and the signals for `day`, from earlier closes. It stores nothing but troubles."""
    store, strategy, notifier = context.store, context.strategy, context.notifier
    held = [
        trade for trade in store.book.active().values() if trade.is_held and trade.entered < day
    ]
    reset, screening = store.plans.last_reset(), None
    symbols = {symbol for trade in held for symbol in trade.pair.key}
    length = _length(context, day, held, reset)
    wanted = symbols | reset.symbols if reset else symbols
    history = notifier.attempt(
        Step.HISTORY, lambda: context.market.history(wanted, day, length), stops_exits=bool(held)
    )
    if history is None:
        history = History.without_bars([one.day for one in store.journal.days(last=length)])
    elif not strategy.is_reset_due(reset, history, day):
        notifier.all_clear(Step.RESET)
    elif new := notifier.attempt(Step.RESET, lambda: _reset(context, day, held, reset)):
        history, reset, screening = new

    opinion = strategy.signals(history, reset, held, day)
    if opinion.failure:
        notifier.failed(Step.RULE, opinion.failure)
    else:
        notifier.all_clear(Step.RULE)
    signals = Signals(day, reset, opinion.held, opinion.watched, forecast=opinion.forecast)
    traded = symbols | signals.entry_symbols()
    actions = (
        notifier.attempt(Step.ACTIONS, lambda: context.actions.around(traded, day))
        if traded
        else []
    )

    unpriced = history.late(symbols | reset.symbols if reset else symbols)
    # A watched stock that has been gone for longer will not be back today.
    lacking = (
        (unpriced & symbols) | (unpriced - history.late(unpriced, row=-2)) if unpriced else set()
    )
    if store.journal.troubles():
        steps = (Step.HISTORY, Step.RESET, Step.RULE)
        lacking |= {FAILED + step for step in steps if notifier.is_failing(step)}
        lacking |= {FAILED + Step.ACTIONS} if actions is None else set()
    return Morning(
        signals.replace(actions=actions, lacking=frozenset(lacking)), screening, unpriced
    )


def _length(context: Context, day: date, held: Sequence[Trade], reset: Reset | None) -> int:
    """The sessions of history that reach the oldest anchor. Calendar days are never fewer."""
    anchors = {trade.pair.anchor for trade in held}
    anchors.add(min(reset.day, *(pair.anchor for pair in reset.pairs[:1]), day) if reset else day)
    parameters = {id(trade.parameters): trade.parameters for trade in held}.values()
    others = [days_needed(own) for own in parameters if own is not context.strategy.parameters]
    return max(context.strategy.warm_up, (day - min(anchors)) // timedelta(1), *others)


def _reset(
    context: Context, day: date, held: Sequence[Trade], last: Reset | None
) -> tuple[History, Reset, Screening]:
    strategy = context.strategy
    candidates = eligible(context.market.candidates(day), context.settings, day)
    symbols: Collection[str] = candidates.union(*(trade.pair.key for trade in held))
    # Joint trades are seen out on the last model, if the new reset should make none.
    model = last.model if last and any(trade.parameters.is_joint for trade in held) else None
    if model and not strategy.parameters.is_joint:
        symbols = {*symbols, *model.symbols}
    history = context.market.history(symbols, day, _length(context, day, held, None))
    universe = strategy.universe(history, candidates)
    trouble = context.store.journal.troubles().get((Step.RESET, ""))
    put_off = history.days_since(trouble.since.date()) if trouble else 0
    same = last if last and last.fingerprint == strategy.fingerprint else None
    if put_off < RESET_PUT_OFF_FOR and (cause := why_incomplete(universe, same)):
        raise Unavailable(cause)
    reset, screening = strategy.select(history, universe, day)
    return history, reset.replace(model=model) if model and not reset.model else reset, screening


def _report_old_prices(context: Context, signals: Signals, unpriced: set[str]) -> None:
    """Of watched stocks, a few may be halted or gone; of held ones, each one matters."""
    notifier, reset = context.notifier, signals.reset
    held = {symbol for pair in signals.held.pairs for symbol in pair.key} if unpriced else set()
    is_most = reset is not None and 2 * len(unpriced) > len(reset.symbols | held)
    if (is_most or unpriced & held) and not notifier.is_failing(Step.HISTORY):
        names = some(sorted(unpriced if is_most else unpriced & held))
        message = f"the last session has no bar of {names}: their signals and P&L are at old prices"
        stops_exits = bool(held) and (is_most or held <= unpriced)
        notifier.trouble("old_prices", message, stops_exits=stops_exits)
    else:
        notifier.all_clear("old_prices")


def _begin_reset(context: Context, reset: Reset, screening: Screening) -> None:
    store, notifier, funnel = context.store, context.notifier, reset.funnel
    store.plans.add_reset(reset, screening)
    store.journal.update(resting=())
    if emptied := why_empty(funnel):
        notifier.tell("warning", "no_pairs", "reset", emptied)
    else:
        tested = f"{counted(funnel['tested'], 'pair')} tested among {funnel['universe']} stocks"
        notifier.tell("info", "reset", "reset", f"reset: {tested}, {funnel['chosen']} chosen")
    settings = context.settings
    own = sorted(screening.excluded) if settings.selection.pairs_file else settings.own_symbols()
    if lacking := [symbol for symbol in own if screening.excluded.get(symbol) == Reason.FEW_BARS]:
        message = f"of your own symbols, these have too few bars to be traded: {', '.join(lacking)}"
        notifier.tell("notice", "left_out", "reset", message)
    if store.journal.state().halted and context.settings.risk.auto_resume:
        store.journal.update(halted=False, peak_pnl=store.book.totals().pnl)
        notifier.tell("notice", "resumed", "risk", "the reset ends the drawdown halt")
