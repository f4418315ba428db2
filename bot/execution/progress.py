"""Moving trades on: to open, to closed, or back out when a leg cannot be had."""

from datetime import date, timedelta

from bot.core.money import dollars
from bot.core.order import Order
from bot.core.reasons import Reason
from bot.core.session import exchange_date
from bot.core.trade import Lot, Trade
from bot.execution.notifier import Notifier
from bot.execution.orders import OrderManager, is_hopeless
from bot.portfolio.sizing import shrunk_targets
from bot.store.book import Book

# From a trade's first order until it stops waiting for a missing leg.
LEG_WAIT = timedelta(minutes=4)


def advance_trades(orders: OrderManager, day: date) -> None:
    book, notifier = orders.store.book, orders.notifier
    live = orders.store.orders.live().values()
    awaited = {one.trade_id for order in live for one in order.allocations}
    is_catching_up = exchange_date(orders.clock.now()) > day
    for trade in list(book.unsettled().values()):
        if trade.is_held and _cannot_fill(orders, day, trade, trade.id in awaited):
            trade = _cut_back(book, notifier, trade)
        if trade.is_at_target and trade.id not in awaited:
            # After a restore, its fills can be later than the day that is being caught up on.
            later = [fill.day for fill in book.fills(trade.id)] if is_catching_up else ()
            _settle(book, notifier, trade, max((day, *later)))


def close_bare_lots(book: Book, refused: Order) -> None:
    """An exit needs a position that the broker will not open, because other lots offset it.

    Closing those trades too lets the lots cancel out in the book, with no order.
    """
    if all(book.trade(one.trade_id).is_held for one in refused.allocations):
        return
    bare = [
        trade
        for trade, lot in book.holders(refused.symbol)
        if trade.is_held and lot.shares * refused.shares > 0
    ]
    book.save(*(trade.closing(Reason.BARE_LOT) for trade in bare))


def _cannot_fill(orders: OrderManager, day: date, trade: Trade, is_awaited: bool) -> bool:
    adding, store = [lot for lot in trade.lots if lot.is_adding], orders.store
    if not adding:
        return False
    if trade.deadline is None or orders.clock.now() >= trade.deadline:
        return True
    state = store.journal.state()
    if not trade.admitted and (state.entry_blocks or state.veto(*trade.pair.key)):
        return True

    def is_stuck(lot: Lot) -> bool:
        if is_awaited and lot.shares:
            return False  # how far to shrink is not known until the other leg's order ends
        is_blocked = lot.symbol in store.book.blocks()
        return is_blocked or is_hopeless(orders.misses(day, lot.symbol, lot.gap))

    return any(map(is_stuck, adding))


def _cut_back(book: Book, notifier: Notifier, trade: Trade) -> Trade:
    """Keep what has filled on both legs alike, or else give the trade up."""
    y, x = trade.lots
    has_not_begun = trade.opened and not trade.admitted
    targets = (y.shares, x.shares) if has_not_begun else shrunk_targets(trade)
    cut = trade.with_targets(*targets) if targets else trade.closing(Reason.UNFILLED)
    with book.db.transaction():
        book.save(cut := cut.replace(admitted=True))
        if not cut.is_at_target:
            filled = " and ".join(f"{lot.shares} of {lot.target} {lot.symbol}" for lot in (y, x))
            remedy = "shrinking both legs to match" if targets else "unwinding"
            message = f"{trade.pair.name} filled {filled}: {remedy}"
            notifier.tell("warning", "lone_leg", trade, message)
    return cut


def _settle(book: Book, notifier: Notifier, trade: Trade, day: date) -> None:
    settled, name = trade.settled(day), trade.pair.name
    with book.db.transaction():
        book.save(settled)
        if settled.exit_reason:
            gain = f"{dollars(trade.pnl):+z,.2f} USD"
            message = f"{settled.stage} {name}, {gain}: {settled.exit_reason.words}"
            notifier.tell("notice", settled.stage, trade, message)
        elif not trade.opened:
            y, x = trade.lots
            legs = f"{y.shares:+} {y.symbol}, {x.shares:+} {x.symbol}"
            level = "" if trade.parameters.is_joint else f" at z = {trade.entry_z or 0:z.2f}"
            message = f"opened {name}{level}: {legs}"
            notifier.tell("notice", "opened", trade, message)
