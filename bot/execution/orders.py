"""One order's life. It is saved before it is sent, and no answer means unknown, never refused.

While an order is unknown it is sent again under the same id, which the broker takes only once.
Whatever the broker later says of it is booked, in whichever state it is.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.order import Allocation, Order, Report, Status
from bot.core.prints import ABSURD_RATIO, is_jump
from bot.core.records import Level, Step
from bot.core.session import exchange_date
from bot.execution.ledger import book_order
from bot.execution.notifier import Notifier
from bot.execution.ports import Broker, Clock, MarketData
from bot.store.store import Store

# An unfilled order is cancelled after this long, to be priced again. Each miss doubles it.
PATIENCE = timedelta(seconds=20)
PATIENCE_IF_MARKETABLE = timedelta(seconds=150)  # it is only slow, as paper fills can be
LONGEST_PATIENCE = timedelta(minutes=30)
OVERDUE = timedelta(minutes=5)
SOONEST_RESEND, LATEST_RESEND = timedelta(seconds=3), timedelta(minutes=5)
VOID_AFTER = timedelta(seconds=90)  # from when it was last sent
VOID_LOOK_UPS = 3
MOST_LOOK_UPS = 3  # for more orders, one list is cheaper
CLOCK_ERROR = timedelta(minutes=1)
QUICK_ATTEMPTS = 3  # an entry gets this many; an exit goes on, with longer and longer pauses
LONGEST_REST_MINUTES = 30
NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class OrderManager:
    store: Store
    broker: Broker
    market: MarketData
    clock: Clock
    notifier: Notifier

    def place(self, order: Order) -> None:
        """Send a saved order for the first time. A refusal is recorded, and then raised."""
        try:
            self.take_report(order, self.broker.submit(order.ticket))
        except Unavailable as error:
            self._log(order, "order sent, outcome unknown", cause=str(error))
        except DuplicateOrder:
            self._disown(order)
        except Refused as refusal:
            with self.store.transaction():
                self.store.orders.save(order.replace(status=Status.REFUSED, message=str(refusal)))
                self._tell_refusal(order, refusal)
            raise

    def resolve(self, send_until: datetime = NEVER) -> bool:
        """Ask after each unresolved order. False if the broker answered about none of them."""
        live = self.store.orders.live()
        if not live and not self.store.journal.troubles():
            return True
        orders, unanswered = list(live.values()), 0
        listed = self._listed(orders) if len(orders) > MOST_LOOK_UPS else None
        for order in orders:
            try:
                report = listed.get(order.id) if listed else None
                self._resolve(order, report or self.find(order), send_until)
            except Unavailable as error:
                unanswered += 1
                self._log(order, "no answer about an order", cause=str(error))
        now = self.clock.now()
        stuck = {
            order.symbol: f"order {order.id} is unresolved, and holds up all others in its symbol"
            for order in self.store.orders.live().values()
            if now - order.created > OVERDUE
        }
        self.notifier.troubles("order_stuck", stuck, grace=timedelta(0))
        return not orders or unanswered < len(orders)

    def find(self, order: Order) -> Report | None:
        """The broker's word on an order. None only if it surely has no such order now."""
        try:
            report = self.broker.look_up(order.id)
        except Unavailable as error:
            if (listed := self._listed([order])) is None:
                raise
            if order.id in listed:
                self.notifier.failed(Step.LOOK_UP, error)
            elif order.status is not Status.UNCONFIRMED:
                raise
            return listed.get(order.id)
        if report is None and order.status is not Status.UNCONFIRMED:
            return (self._listed([order]) or {}).get(order.id)
        self.notifier.all_clear(Step.LOOK_UP)
        return report

    def take_report(self, order: Order, report: Report) -> None:
        """Book the broker's word on an order: its fills so far, and whether it has ended."""
        if report.symbol != order.symbol or report.shares != order.shares:
            self._disown(order)
            return
        after = _as_reported(order, report)
        if after == order:
            return
        successor = None
        if report.status == "replaced" and order.message != report.status:
            successor = self._successor(order, report)
            if successor is None:  # without its message, the next report of it looks again
                is_today = exchange_date(self.clock.now()) == order.day
                status = Status.WORKING if is_today else after.status
                after = after.replace(status=status, message=None)
        with self.store.transaction():
            self.store.orders.save(after)
            book_order(self.store.book, order, after)
            if after.status is Status.UNPRICED and order.status is not Status.UNPRICED:
                message = f"order {order.id} has no usable fill price: it is booked at its limit"
                self.notifier.tell("warning", "unpriced", order.symbol, message, order.id)
            if not order.is_live and (late := abs(after.filled - order.filled)):
                message = f"order {order.id} filled {late} more after its end; that is booked"
                self.notifier.tell("warning", "late_fill", order.symbol, message, order.id)
            if successor:
                self._inherit(after, *successor)
        if report.is_done:
            self._log(after, f"order {report.status}", filled=after.filled, price=after.price)

    def halt_sending(self, order_id: str) -> None:
        if self.store.journal.state().intruder:
            return
        with self.store.transaction():
            self.store.journal.update(intruder=True)
            message = (
                f"sending is halted: the broker has order {order_id}, unknown to this database. "
                "Stop any other pairsbot on this account, then run `pairsbot reconcile --adopt`"
            )
            self.notifier.tell("warning", "intruder", "orders", message, order_id)

    def _resolve(self, order: Order, report: Report | None, send_until: datetime) -> None:
        if report is None:
            if order.status is Status.UNCONFIRMED:
                self._not_found(order, send_until)
            return
        self.take_report(order, report)
        still = self.store.orders.live().get(order.id)
        is_working = not report.is_done and report.status != "pending_cancel"
        if still and is_working and (not self._is_wanted(still) or self._is_tired_of(still)):
            self.broker.cancel(report)

    def _not_found(self, order: Order, send_until: datetime) -> None:
        now, orders = self.clock.now(), self.store.orders
        is_today = exchange_date(now) == order.day
        if not is_today or order.message or not self._is_wanted(order) or send_until is NEVER:
            order = order.replace(not_found=order.not_found + 1)
            if order.not_found >= VOID_LOOK_UPS and now >= order.sent + VOID_AFTER:
                order = order.replace(status=Status.VOID)
                self._log(order, "order void: the broker does not have it")
            orders.save(order)
            return
        pause = min(max((order.sent - order.created) / 2, SOONEST_RESEND), LATEST_RESEND)
        if order.sent + pause <= now < send_until and not self.store.journal.state().intruder:
            orders.save(order := order.replace(sent=now, not_found=0))
            try:
                self.take_report(order, self.broker.submit(order.ticket))
            except DuplicateOrder:  # an earlier try has arrived
                orders.save(order.replace(status=Status.WORKING))
            except Refused as refusal:
                # It may have been refused because an earlier try has just arrived. Only look it up.
                orders.save(order.replace(message=str(refusal)))

    def _is_wanted(self, order: Order) -> bool:
        book = self.store.book
        lots = (book.trade(one.trade_id).lot(order.symbol) for one in order.allocations)
        wanted = sum(lot.gap for lot in lots if lot and lot.gap * order.shares > 0)
        return abs(wanted) >= abs(order.shares - order.filled)

    def _is_tired_of(self, order: Order) -> bool:
        age, now = self.clock.now() - order.sent, self.clock.now()
        growth = 2 ** min(len(self.misses(order.day, order.symbol, order.shares)), 10)
        if age < min(PATIENCE * growth, LONGEST_PATIENCE):
            return False
        with suppress(Unavailable):
            quote = self.market.quotes([order.symbol]).get(order.symbol)
            price = quote and quote.touch(order.shares, now)
            if price and (order.limit - price) * order.shares >= 0:
                return age >= min(PATIENCE_IF_MARKETABLE * growth, LONGEST_PATIENCE)
        return True

    def misses(self, day: date, symbol: str, direction: int) -> list[Order]:
        """The day's latest run of orders in this symbol and direction that fell short."""
        missed = []
        for order in reversed(self.store.orders.attempts(day, symbol)):
            if order.filled == order.shares or order.shares * direction < 0:
                break
            if not order.is_live:
                missed.append(order)
        return missed

    def _listed(self, orders: Sequence[Order]) -> dict[str, Report] | None:
        with suppress(Unavailable):
            since = min(order.created for order in orders) - CLOCK_ERROR
            return {report.id: report for report in self.broker.orders(since)}
        return None

    def _successor(self, order: Order, report: Report) -> tuple[Report, bool] | None:
        """The order that took its place, and whether that one's fills include its own."""
        for other in (self._listed([order]) or {}).values():
            if other.broker_id == report.replaced_by or other.replaces == report.broker_id:
                if not (report.filled and other.shares == report.shares):
                    return other, False
                # Alpaca does not say which way it counts, so the position must.
                booked = self.store.book.held()[order.symbol] - order.filled
                position = self.broker.positions().get(order.symbol, 0)
                return other, position - booked != report.filled + other.filled
        return None

    def _inherit(self, order: Order, successor: Report, is_cumulative: bool) -> None:
        if self.store.orders.get(successor.id):
            return
        if is_cumulative:
            self.store.orders.save(emptied := order.replace(filled=0))
            book_order(self.store.book, order, emptied)
            order = emptied
        left, allocations = abs(order.filled), []
        for trade_id, shares in order.allocations:
            served = min(abs(shares), left)
            left -= served
            allocations.append(Allocation(trade_id, shares - served * (1 if shares > 0 else -1)))
        heir = order.replace(
            id=successor.id,
            shares=successor.shares,
            limit=order.reference,
            allocations=allocations,
            sent=self.clock.now(),
            status=Status.WORKING,
            filled=0,
            price=None,
            message=None,
        )
        self.store.orders.save(heir)
        self.take_report(heir, successor)

    def _disown(self, order: Order) -> None:
        """The id is in use for an order that is not this one: a copy of this book is trading."""
        with self.store.transaction():
            self.store.orders.save(order.replace(status=Status.TAKEN))
            self.halt_sending(order.id)

    def _tell_refusal(self, order: Order, refusal: Refused) -> None:
        troubles, book = self.store.journal.troubles(), self.store.book
        names = [book.trade(one.trade_id).pair.name for one in order.allocations]
        stuck = [troubles.get(("exit_stuck", name)) for name in names]
        is_told = all(trouble and trouble.is_told for trouble in stuck)
        message = f"{order.intent} {abs(order.shares)} {order.symbol} was refused: {refusal}"
        level: Level = "info" if is_told else "warning"
        self.notifier.tell(level, "refused", order.symbol, message, order.id)

    def _log(self, order: Order, message: str, **details: object) -> None:
        if self.notifier.log.is_enabled_for(logging.INFO):
            trades = [self.store.book.trade(one.trade_id) for one in order.allocations]
            self.notifier.log.info(
                message,
                order=order.id,
                shares=order.shares,
                pair=",".join(trade.pair.name for trade in trades),
                trade=",".join(str(trade.id) for trade in trades),
                **details,
            )


def is_hopeless(missed: Sequence[Order]) -> bool:
    return len(missed) >= QUICK_ATTEMPTS or any(o.status is Status.REFUSED for o in missed)


def rests_until(missed: Sequence[Order]) -> datetime:
    if not missed or not is_hopeless(missed):
        return NEVER
    refusals = sum(order.status is Status.REFUSED for order in missed)
    doublings = max(refusals - 1, len(missed) - QUICK_ATTEMPTS)
    return missed[0].created + timedelta(minutes=min(2**doublings, LONGEST_REST_MINUTES))


def _as_reported(order: Order, report: Report) -> Order:
    """A report with fewer fills than are booked is an old one: it takes nothing back."""
    filled, price, is_priced = order.filled, order.price, order.status is not Status.UNPRICED
    if report.filled and abs(report.filled) >= abs(filled):
        is_priced = _is_credible(order, report.price)
        if is_priced or report.filled != filled:
            filled, price = report.filled, report.price if is_priced else order.limit
        elif price != order.limit:  # an earlier report gave it
            is_priced = True
    has_ended = order.status in (Status.DONE, Status.UNPRICED) and filled == order.filled
    if report.is_done or has_ended:
        status = Status.DONE if is_priced else Status.UNPRICED
        message = report.status if report.is_done else order.message
    else:
        status, message = Status.WORKING, None
    return order.replace(status=status, filled=filled, price=price, not_found=0, message=message)


def _is_credible(order: Order, price: float | None) -> bool:
    """No limit order fills far beyond its limit."""
    if price is None:
        return False
    is_beyond = (price - order.limit) * order.shares > 0
    return not (
        is_jump(price, order.limit) and (is_beyond or is_jump(price, order.limit, ABSURD_RATIO))
    )
