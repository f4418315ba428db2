"""After the open: the morning's signals through the portfolio, into share targets.

Every size and deadline is committed here, so a restart decides nothing anew. The job runs again
only while an entry waits for a quote, or when prices that were missing have come.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from bot.core.broker import Account, Asset
from bot.core.decision import CODES, Choice
from bot.core.money import dollars
from bot.core.outlook import Conditions, Funds, Holdings, Outlook, Signals
from bot.core.prints import ABSURD_RATIO, is_jump
from bot.core.reasons import RESTING_EXITS, STOPS, Reason
from bot.core.records import Job, Outcome, Run, Step
from bot.core.session import Session
from bot.engine.agenda import EXECUTE_AFTER_OPEN
from bot.engine.bookkeeping import follow_actions, fresh_prices, read_account, true_equity
from bot.engine.context import Context
from bot.engine.prepare import decide
from bot.execution.notifier import AT_ONCE, GRACE
from bot.portfolio.targets import Targets, choose_targets
from bot.store.store import Store

# If these keep every entry out, the operator has something to put right.
OUT_OF_ORDER = frozenset({Reason.NO_QUOTE, Reason.BUYING_POWER})
# So do these, unless they only pick among the trades of a book that has some.
NOTHING_FITS = frozenset({Reason.UNMATCHED, Reason.NOT_SHORTABLE, Reason.NOT_TRADABLE})


def execute(context: Context, session: Session) -> None:
    store, day = context.store, session.day
    outlook = store.plans.outlook()
    assert outlook is not None  # prepare has stored it
    signals, waiting = outlook.signals, outlook.waiting
    if waiting and context.clock.now() >= _deadline(context, session):
        store.journal.record(Run(day, Job.EXECUTE, Outcome.DONE, context.clock.now()))
        return

    conditions, holdings = _conditions(context, session, signals), _holdings(store, outlook)
    targets = context.notifier.attempt(
        Step.PORTFOLIO, lambda: choose_targets(signals, holdings, conditions, context.settings)
    ) or choose_targets(
        signals.replace(forecast=None), holdings, conditions.replace(funds=None), context.settings
    )
    if targets.failure:
        context.notifier.failed(Step.SIZER, targets.failure)
    else:
        context.notifier.all_clear(Step.SIZER)

    with store.transaction():
        has_exits = any(not trade.is_held for trade in targets.trades.values())
        if not waiting or waiting != targets.waiting or has_exits:  # else nothing is new
            _commit(context, signals, targets, is_first=not outlook.is_executed)
            deferred = {t.id for t in targets.trades.values() if t.deferred and t.is_held}
            store.plans.set_outlook(
                outlook.replace(
                    conditions=None,
                    is_executed=True,
                    waiting=targets.waiting,
                    deferred=outlook.deferred | deferred,
                )
            )
        _report_entries(context, targets, has_entered=bool(holdings.tried))
        outcome = Outcome.PARTIAL if targets.waiting else Outcome.DONE
        store.journal.record(Run(day, Job.EXECUTE, outcome, context.clock.now()))
    if any(
        trade.exit_reason is Reason.CORPORATE_ACTION for trade in store.book.unsettled().values()
    ):
        # The first quotes may bear out a split that was waiting for them.
        follow_actions(context, day)


def preview(context: Context, session: Session) -> Outlook | None:
    """Store what `plan` needs for that session, on the last closes. None once it is traded."""
    store = context.store
    outlook, runs = store.plans.outlook(), store.journal.runs(session.day)
    if outlook is None or outlook.signals.day != session.day or Job.PREPARE not in runs:
        outlook = Outlook(decide(context, session.day).signals)
    if outlook.is_executed:
        return None
    signals = outlook.signals
    now = max(context.clock.now(), session.open + EXECUTE_AFTER_OPEN)
    conditions = Conditions(now, _deadline(context, session), signals.closes())
    outlook = outlook.replace(conditions=_with_account(context, signals, conditions))
    store.plans.set_outlook(outlook)
    return outlook


def miss_day(context: Context, session: Session) -> None:
    """A missed day is never traded afterwards, and its record says so."""
    store = context.store
    outlook = store.plans.outlook()
    if outlook and outlook.signals.day == session.day:
        if outlook.is_executed:
            return
        if Job.PREPARE in store.journal.runs(session.day):
            conditions = Conditions(session.close, deadline=session.close)
            held, watched, *_ = choose_targets(
                outlook.signals, store.holdings(), conditions, context.settings
            )
            held.decide(held.chose(Choice.EXIT), Choice.HOLD, Reason.MISSED_DAY)
            wanted = outlook.signals.watched.chose(Choice.ENTER) & watched.chose(Choice.SKIP)
            wanted |= watched.codes == CODES[Choice.SKIP, Reason.TOO_LATE]
            watched.decide(wanted, Choice.SKIP, Reason.MISSED_DAY)
            store.plans.add_decisions(outlook.signals, held, watched)
        store.plans.set_outlook(outlook.replace(is_executed=True))
    context.notifier.tell("notice", "missed", str(session.day), f"{session.day} was not traded")


def _holdings(store: Store, outlook: Outlook) -> Holdings:
    holdings, day = store.holdings(), outlook.signals.day
    if not outlook.is_executed:
        return holdings
    # A trade that was put off this morning has not waited its day yet.
    trades = {
        key: trade.replace(deferred=False) if key in outlook.deferred else trade
        for key, trade in holdings.trades.items()
    }
    tried = store.book.entered_on(day) | store.book.closed_jointly_on(day)
    return holdings.replace(trades=trades, tried=tried, is_retry=bool(outlook.waiting))


def _deadline(context: Context, session: Session) -> datetime:
    return session.open + timedelta(minutes=context.settings.execution.entry_minutes)


def _conditions(context: Context, session: Session, signals: Signals) -> Conditions:
    """Quotes come last, so that they are fresh when the trades are sized."""
    clock, notifier = context.clock, context.notifier
    conditions = Conditions(clock.now(), _deadline(context, session))
    entries = signals.entry_symbols()
    if (entries or context.settings.sizing.equal_capital) and conditions.now < conditions.deadline:
        context.reconciler.refresh()
        conditions = _with_account(context, signals, conditions)
    symbols: Collection[str] = entries.union(context.store.book.held())
    prices = notifier.attempt(Step.QUOTES, lambda: fresh_prices(context.market, symbols)) or {}
    funds = conditions.funds
    if funds and _has_absurd_price(context.store, prices):  # so has the account's equity
        funds = funds.replace(equity=context.store.equity())
    return conditions.replace(now=clock.now(), prices=prices, funds=funds)


def _with_account(context: Context, signals: Signals, conditions: Conditions) -> Conditions:
    if context.notifier.is_failing(Step.RECONCILE) or (account := read_account(context)) is None:
        return conditions
    symbols = signals.entry_symbols()
    restricted: dict[str, Asset] | None = {}
    if symbols:
        restricted = context.notifier.attempt(
            Step.ASSETS, lambda: context.broker.restricted(symbols)
        )
    if restricted is None:
        return conditions
    return conditions.replace(funds=_funds(context, account), restricted=restricted)


def _funds(context: Context, account: Account) -> Funds:
    store = context.store
    equity = dollars(true_equity(store, account))
    if context.settings.account.capital is not None:
        equity = min(equity, store.equity())
    return Funds(equity, dollars(account.buying_power), account.can_trade and account.can_short)


def _has_absurd_price(store: Store, prices: Mapping[str, float]) -> bool:
    trades = store.book.active().values()
    believed = {lot.symbol: lot.believed or lot.mark for trade in trades for lot in trade.lots}
    return any(
        is_jump(prices[symbol], believed[symbol], ABSURD_RATIO)
        for symbol in believed.keys() & prices.keys()
    )


def _commit(context: Context, signals: Signals, targets: Targets, is_first: bool) -> None:
    store = context.store
    store.book.save(*targets.trades.values())
    store.plans.add_decisions(signals, targets.held, targets.watched)
    if book := targets.book:
        earlier = [] if is_first else store.plans.forecasts(last=1)
        if earlier and earlier[0].day == book.day:  # only it saw the book as the last close left it
            book = book.replace(factor_pnl=earlier[0].factor_pnl)
        store.plans.add_forecast(book)
    for trade in targets.trades.values():
        reason, name = trade.exit_reason, trade.pair.name
        if reason in RESTING_EXITS:
            store.journal.update(resting=(*store.journal.state().resting, name))
        if reason and reason in STOPS:
            context.notifier.tell("notice", "stop", trade, f"{name}: {reason.words}")


def _report_entries(context: Context, targets: Targets, has_entered: bool) -> None:
    """Entries were wanted, none could open, and no trouble says why yet."""
    watched, notifier = targets.watched, context.notifier
    skipped = set[Reason]()
    if not (has_entered or watched.trade_ids.any()):
        skipped = {watched.outcome(row)[1] for row in watched.rows_of(Choice.SKIP)}
    causes = skipped & (OUT_OF_ORDER if targets.held.pairs else OUT_OF_ORDER | NOTHING_FITS)
    if not causes or notifier.is_failing(Step.QUOTES):
        notifier.all_clear("no_entries")
    else:
        message = f"no entry can be made: {'; '.join(reason.words for reason in sorted(causes))}"
        notifier.trouble("no_entries", message, grace=GRACE if targets.waiting else AT_ONCE)
