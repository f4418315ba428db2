"""Binding the database to its account, and noticing what changed while the bot was down."""

from datetime import datetime, timedelta

from bot.core.broker import Account
from bot.core.config import public_values
from bot.core.errors import InputError, Unavailable
from bot.core.order import ORDER_TAG
from bot.core.records import BotState, Mode
from bot.core.session import exchange_date
from bot.core.symbols import some
from bot.engine.agenda import current_session
from bot.engine.bookkeeping import capital_of, true_equity
from bot.engine.context import Context
from bot.execution.ports import AN_INSTANT, Broker
from bot.execution.repairs import new_prefix
from bot.store.store import Store

LONGEST_TRADE = timedelta(days=200)


def start(context: Context, mode: Mode, source: dict[str, str]) -> None:
    store = context.store
    refuse_other_mode(store, mode)
    if store.journal.is_new():
        account = context.broker.account()
        refuse_taken_account(context.broker, context.clock.now())
        store.journal.set_state(_first_state(context, account, mode, source))
    else:
        _note_changed_settings(context, check_account(store, context.broker))
        context.clock.sleep(AN_INSTANT)


def refuse_other_mode(store: Store, mode: Mode) -> None:
    if not store.journal.is_new() and (found := store.journal.state().mode) != mode:
        raise InputError(f"this is a {found} database, not a {mode} one; use another --state")


def check_account(store: Store, broker: Broker) -> Account | None:
    """Refuses another account's keys. If it cannot be read, an order of ours vouches for it."""
    try:
        account = broker.account()
    except Unavailable:
        if (order := store.orders.latest_done()) and broker.look_up(order.id):
            return None
        raise
    if (bound := store.journal.state().account_id) != account.id:
        raise InputError(
            f"this database belongs to account {bound}, but the keys are for {account.id}; "
            "use that account's keys, or another --state"
        )
    return account


def refuse_taken_account(broker: Broker, now: datetime) -> None:
    """A new book may not start where another pairsbot has positions or orders."""
    positions = broker.positions()
    taken = {
        report.symbol
        for report in broker.orders(now - LONGEST_TRADE if positions else now)
        if report.id.startswith(ORDER_TAG)
        and (not report.is_done or (report.filled and report.symbol in positions))
    }
    if taken:
        raise InputError(
            f"another pairsbot trades this account, in {some(sorted(taken))}: give this one "
            "its own paper account or that one's --state, or first close those positions"
        )


def _first_state(
    context: Context, account: Account, mode: Mode, source: dict[str, str]
) -> BotState:
    now = context.clock.now()
    yesterday = exchange_date(now) - timedelta(days=1)
    session = current_session(context.broker, now)
    return BotState(
        mode=mode,
        account_id=account.id,
        prefix=new_prefix(),
        created=now,
        capital=capital_of(account.equity, context.settings.account.capital),
        closed_through=session.day if session and session.close <= now else yesterday,
        orders_checked=now,
        rivals_since=now,
        settings=public_values(context.settings),
        source=source,
    )


def _note_changed_settings(context: Context, account: Account | None) -> None:
    """A default that an upgrade changed shows up here too: all values are stored, set or not."""
    store, journal = context.store, context.store.journal
    before, after = journal.state().settings, public_values(context.settings)
    changed = [name for name, value in after.items() if before.get(name, value) != value]
    with store.transaction():
        if before != after:
            journal.change_settings(after, context.clock.now())
        if account and "account.capital" in changed:
            whole = true_equity(store, account) - store.book.totals().pnl
            journal.update(capital=capital_of(whole, context.settings.account.capital))
        if changed:
            changes = "; ".join(f"{name}: {before[name]} -> {after[name]}" for name in changed)
            message = f"settings changed ({changes}); open trades keep their own"
            context.notifier.tell("notice", "settings", "settings", message)
