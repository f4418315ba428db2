"""After the close: settle, mark, accrue borrow, record the day, and check the drawdown."""

from datetime import timedelta

from bot.core.errors import Unavailable
from bot.core.money import Money, dollars
from bot.core.records import Day, Job, Outcome, Run, Step
from bot.core.sections import RiskSettings
from bot.core.session import Session, exchange_date
from bot.core.symbols import some
from bot.core.words import counted
from bot.engine.bookkeeping import check_books, fill_arrears, follow_actions, follow_capital
from bot.engine.context import Context
from bot.engine.marks import mark
from bot.execution.corporate.bookings import as_booked
from bot.execution.notifier import Notifier
from bot.store.journal import Journal
from bot.store.store import Store

WAIT_FOR_CLOSES = timedelta(minutes=35)  # from the bell; then the day is booked without them
OF_PRICES = {(Step.CLOSES, ""), ("old_prices", "")}


def close(context: Context, session: Session) -> None:
    store, notifier, market, day = context.store, context.notifier, context.market, session.day
    journal, book = store.journal, store.book
    context.trader(session).converge()
    # Catching up on a missed day, the account already shows later ones.
    in_arrears = exchange_date(context.clock.now()) > day
    account = None
    if in_arrears:
        follow_actions(context, day)
    else:
        account = check_books(context, day)
    closes = notifier.attempt(Step.CLOSES, lambda: market.closes(book.held(), day))
    if closes is None and context.clock.now() < session.close + WAIT_FOR_CLOSES:
        raise Unavailable("the closes have not come")
    closes = closes or {}
    if in_arrears:
        closes = {symbol: as_booked(book, symbol, price, day) for symbol, price in closes.items()}
    benchmark_return = notifier.attempt(Step.BENCHMARK, lambda: market.benchmark_return(day))

    with store.transaction():
        unmarked, any_jumped = mark(book, day, closes, context.settings.costs)
        if unmarked and not journal.troubles().keys() & OF_PRICES:  # the morning follows it up
            names = some(sorted({item.symbol for item in unmarked}))
            notifier.trouble("old_prices", f"{day} has no trusted close of {names}: P&L is old")
        state = journal.state()
        owed = (day,) if notifier.is_failing(Step.BENCHMARK) else ()
        journal.update(
            closed_through=day,
            unmarked=(*state.unmarked, *unmarked),
            unbenchmarked=(*state.unbenchmarked, *owed),
        )
        if account:
            follow_capital(store, notifier, account, context.settings.account.capital)
        totals = book.totals()
        values = [lot.value for trade in book.active().values() for lot in trade.lots]
        long_value = sum([value for value in values if value > 0])
        record = Day(
            day=day,
            equity=journal.state().capital + totals.pnl,
            pnl=totals.pnl,
            cost=totals.cost,
            borrow=totals.borrow,
            dividends=totals.dividends,
            unbooked=totals.unbooked(state.carry),
            account_equity=account.equity if account else None,
            long_value=long_value,
            short_value=long_value - sum(values),
            open_trades=len(book.active()),
            drawdown=_watch_drawdown(journal, notifier, context.settings.risk, totals.pnl),
            benchmark_return=benchmark_return,
            suspect=any_jumped,
        )
        _summarise(store, notifier, record, sorted({item.symbol for item in unmarked}), in_arrears)
        journal.save_day(record)
        if store.plans.keeps_explanations:
            store.open_totals.save(day, book.active().values())
        journal.record(Run(day, Job.CLOSE, Outcome.DONE, context.clock.now()))
    if state.unmarked or state.unbenchmarked:
        fill_arrears(context)


def _watch_drawdown(journal: Journal, notifier: Notifier, risk: RiskSettings, pnl: Money) -> float:
    """Halt entries at the limit."""
    state = journal.state()
    peak = max(state.peak_pnl, pnl)
    drawdown = (peak - pnl) / max(state.capital + peak, 1)
    if peak > state.peak_pnl:
        journal.update(peak_pnl=peak)
    if risk.max_drawdown is not None and drawdown >= risk.max_drawdown and not state.halted:
        journal.update(halted=True)
        until = "the next reset" if risk.auto_resume else "`pairsbot resume`"
        message = f"equity is {drawdown:.1%} below its peak: entries are halted until {until}"
        notifier.tell("warning", "halt", "risk", message)
    return drawdown


def _summarise(
    store: Store, notifier: Notifier, today: Day, unmarked: list[str], in_arrears: bool
) -> None:
    before = store.journal.last_day()
    gain = today.pnl - (before.pnl if before else 0)
    message = (
        f"{today.day}: equity {dollars(today.equity):,.2f} USD ({dollars(gain):+z,.2f}), "
        f"{counted(today.open_trades, 'open trade')}"
    )
    if store.journal.state().mode != "replay":  # it tells of the whole run, at its end
        message += f"; entries: {store.entries(today.day).words}"
    if unmarked:
        message += f"; at an earlier price, for want of a trusted close: {some(unmarked)}"
    notifier.tell("info" if in_arrears else "notice", "summary", str(today.day), message)
