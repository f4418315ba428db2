"""What no exit waits for. Each step may fail alone: it is a trouble until it is caught up."""

from collections.abc import Collection
from datetime import date, timedelta

from bot.core.broker import Account
from bot.core.errors import Unavailable
from bot.core.money import Money, dollars, money
from bot.core.prints import is_jump
from bot.core.records import Step
from bot.core.session import exchange_date
from bot.engine.context import Context
from bot.engine.marks import mark_late_closes
from bot.execution.notifier import AT_ONCE, Notifier
from bot.execution.ports import MarketData
from bot.store.store import Store

# The troubles that `catch_up` can end. Prepare and execute try the others again themselves.
CAUGHT_UP = frozenset(Step) - {Step.HISTORY, Step.PORTFOLIO, Step.RESET, Step.RULE, Step.SIZER}
MOST_PROBED = 100
BENCHMARK_OWED_FOR = timedelta(days=30)
# A smaller gap between the account and the book may be only a difference in prices.
SMALLEST_TRANSFER = 0.02


def check_books(context: Context, day: date) -> Account | None:
    """Bring the book up to date with the broker. Gives the account, if it could be read."""
    notifier = context.notifier
    context.orders.resolve()
    follow_actions(context, day)
    notifier.attempt(Step.RECONCILE, context.reconciler.reconcile)
    notifier.troubles("fallback", context.broker.fallbacks(), grace=AT_ONCE)
    return read_account(context)


def follow_actions(context: Context, day: date) -> None:
    def follow() -> None:
        context.actions.follow(day)
        if context.notifier.is_failing(Step.ACTIONS):  # an empty book has made no call
            context.actions.around(_some_symbols(context.store), day)

    context.notifier.attempt(Step.ACTIONS, follow)


def read_account(context: Context) -> Account | None:
    notifier, journal = context.notifier, context.store.journal
    since = exchange_date(journal.state().created)
    carry = notifier.attempt(Step.ACTIVITIES, lambda: context.broker.carry(since))
    if carry is not None and carry != journal.state().carry:
        journal.update(carry=carry)
    account = notifier.attempt(Step.ACCOUNT, lambda: _believed_account(context))
    if account and account.can_trade and account.can_short:
        notifier.all_clear("account_blocked")
    elif account:
        message = (
            "the account may not sell short, so nothing opens; exits go on"
            if account.can_trade
            else "the account may not trade, so nothing opens and exits may be refused"
        )
        stops_exits = not account.can_trade and bool(context.store.book.active())
        notifier.trouble("account_blocked", message, stops_exits=stops_exits, grace=AT_ONCE)
    return account


def fill_arrears(context: Context) -> None:
    """Put right the days that were booked without a close, or without the benchmark."""
    store, notifier = context.store, context.notifier
    if store.journal.state().unmarked:
        notifier.attempt(Step.CLOSES, lambda: mark_late_closes(store, context.market))
    else:
        notifier.all_clear(Step.CLOSES)
    if store.journal.state().unbenchmarked:
        notifier.attempt(Step.BENCHMARK, lambda: _fill_benchmark(context))


def catch_up(context: Context) -> None:
    """Try again whatever has failed. Where nothing is owed, one call shows if it is back."""
    store, notifier, market = context.store, context.notifier, context.market
    now = context.clock.now()
    fill_arrears(context)
    check_books(context, exchange_date(now))
    symbols = _some_symbols(store)
    if notifier.is_failing(Step.ASSETS):
        notifier.attempt(Step.ASSETS, lambda: context.broker.restricted(symbols[:1]))
    if notifier.is_failing(Step.LOOK_UP) and (order := store.orders.latest_done()):
        notifier.attempt(Step.LOOK_UP, lambda: context.broker.look_up(order.id))
    session = context.broker.next_session(store.journal.state().closed_through)
    if notifier.is_failing(Step.QUOTES) and session and session.open <= now < session.close:
        notifier.attempt(Step.QUOTES, lambda: fresh_prices(market, symbols))


def fresh_prices(market: MarketData, symbols: Collection[str]) -> dict[str, float]:
    prices = market.midpoints(symbols)
    if symbols and not prices:
        raise Unavailable("no symbol has one")
    return prices


def follow_capital(store: Store, notifier: Notifier, account: Account, cap: float | None) -> None:
    """Deposits and withdrawals change the capital. They are no gain, and leave the drawdown be."""
    state, totals = store.journal.state(), store.book.totals()
    capital = capital_of(true_equity(store, account) - totals.pnl, cap)
    before, after = state.capital + totals.pnl, capital + totals.pnl
    if abs(after - before) <= SMALLEST_TRANSFER * abs(before) or after <= 0:
        return
    is_in_doubt = any(block.kind == "mismatch" for block in store.book.blocks().values())
    is_in_doubt |= any(item.day == state.closed_through for item in state.unmarked)
    if is_in_doubt or store.orders.live() or notifier.is_failing(Step.ACTIONS):
        return
    # Only the fall up to the last close was on the old capital. Today's trades had the new.
    last = store.journal.last_day()
    fall = max(state.peak_pnl - (last.pnl if last else 0), 0)
    peak = state.peak_pnl + round(fall * (after / before - 1)) if before > 0 else totals.pnl
    with store.transaction():
        store.journal.update(capital=capital, peak_pnl=peak)
        message = (
            f"the account has {dollars(after - before):+,.0f} USD that trading did not bring: "
            f"sizes, limits and returns now count from equity of {dollars(after):,.0f} USD"
        )
        notifier.tell("notice", "capital", "account", message)


def true_equity(store: Store, account: Account) -> Money:
    """With the dividends, borrow and splits that a paper account leaves out."""
    return account.equity + store.book.totals().unbooked(store.journal.state().carry)


def capital_of(whole: Money, cap: float | None) -> Money:
    return whole if cap is None else min(whole, money(cap))


def _believed_account(context: Context) -> Account:
    """Equity that has jumped is read again: one false figure would pass for a transfer."""
    journal, account = context.store.journal, context.broker.account()
    last = journal.last_day()
    before = (last and last.account_equity) or journal.state().capital
    return context.broker.account() if is_jump(account.equity, before) else account


def _fill_benchmark(context: Context) -> None:
    journal = context.store.journal
    for day in reversed(journal.state().unbenchmarked):
        is_owed = journal.state().closed_through - day < BENCHMARK_OWED_FOR
        value = context.market.benchmark_return(day) if is_owed else None
        with context.store.transaction():
            if record := journal.day(day):
                journal.save_day(record.replace(benchmark_return=value))
            journal.update(unbenchmarked=journal.state().unbenchmarked[:-1])


def _some_symbols(store: Store) -> list[str]:
    reset = store.plans.last_reset()
    return sorted({*store.book.held(), *(reset.symbols if reset else ())})[:MOST_PROBED]
