"""Checking the book against the broker. Booked fills say what is held; positions only check it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from bot.core.broker import Block
from bot.core.errors import Unavailable
from bot.core.order import ORDER_TAG, Report, Status
from bot.core.reasons import Reason
from bot.core.records import Step
from bot.core.session import exchange_date
from bot.execution.corporate.follow import CorporateActions
from bot.execution.notifier import AT_ONCE
from bot.execution.orders import OrderManager

# Alpaca's positions can lag its orders by ten seconds.
SECOND_LOOK_SECONDS = 12
ORDERS_OVERLAP = timedelta(days=1)
LATE_NEWS = timedelta(days=30)  # how long an order's last report may be in coming
FRESH_FOR = timedelta(seconds=30)


@dataclass
class Reconciler:
    orders: OrderManager
    actions: CorporateActions

    def __post_init__(self) -> None:
        self.store, self.clock = self.orders.store, self.orders.clock
        self.broker, self.notifier = self.orders.broker, self.orders.notifier

    def refresh(self) -> bool:
        """Reconcile unless that was just tried, and say if it was done. A failure stops no exit."""
        tried = self.store.db.cache.get("reconciled")
        if tried and tried <= self.clock.now() < tried + FRESH_FOR:
            return False
        self.notifier.attempt(Step.RECONCILE, self.reconcile)
        self.store.db.cache["reconciled"] = self.clock.now()
        return True

    def reconcile(self) -> None:
        """Block the symbols in which the account is not what the book says, and free the others."""
        book = self.store.book
        others = self._check_orders()
        filled = [report for report in others if report.filled]
        blocks = self._read_positions(filled)
        if doubts := [symbol for symbol, block in blocks.items() if self._may_be_ours(block)]:
            self._ask_after_old_orders(doubts)
            self.clock.sleep(SECOND_LOOK_SECONDS)
            blocks = self._read_positions(filled, is_final=True)
        for report in others:
            block = blocks.get(report.symbol) or Block.of_outside_shares(report.symbol, 0)
            if not report.is_done and block.kind != "mismatch":
                detail = "an order that is not the bot's is open"
                blocks[report.symbol] = block.replace(kind="outside_order", detail=detail)
        book.set_blocks(blocks)
        mismatches = {
            symbol: f"{symbol} is not traded: {block.detail}; see `pairsbot reconcile`"
            for symbol, block in blocks.items()
            if block.kind == "mismatch"
        }
        self.notifier.troubles("mismatch", mismatches, grace=AT_ONCE)

    def recent_orders(self) -> list[Report]:
        """The account's open orders, and all that may have come since the last check."""
        state = self.store.journal.state()
        return self.broker.orders(max(state.created, state.orders_checked - ORDERS_OVERLAP))

    def is_stray(self, report: Report) -> bool:
        """A pairsbot order that this database does not know."""
        if not report.id.startswith(ORDER_TAG):
            return False
        order, state = self.store.orders.get(report.id), self.store.journal.state()
        is_ours = report.id.startswith(f"{ORDER_TAG}{state.prefix}-")
        is_new = report.submitted >= (state.created if is_ours else state.rivals_since)
        return is_new and (order is None or order.status is Status.TAKEN)

    def _is_rival(self, report: Report) -> bool:
        own = f"{ORDER_TAG}{self.store.journal.state().prefix}-"
        return report.id.startswith(ORDER_TAG) and not report.id.startswith(own)

    def _check_orders(self) -> list[Report]:
        """Book any news of our orders, and give the orders that are not ours."""
        journal, orders, now = self.store.journal, self.store.orders, self.clock.now()
        unknown = []
        for report in self.recent_orders():
            order = orders.get(report.id)
            if order is None or order.status is Status.TAKEN:
                unknown.append(report)
            elif order.filled != order.shares or order.price != report.price or order.is_live:
                self.orders.take_report(order, report)
        for order in orders.unpriced():
            with suppress(Unavailable):
                if now - order.created < LATE_NEWS and (found := self.orders.find(order)):
                    self.orders.take_report(order, found)
        # One of them may just have been found to be the successor of an order of ours.
        others = [r for r in unknown if not (o := orders.get(r.id)) or o.status is Status.TAKEN]
        for report in filter(self.is_stray, others):
            if self._is_rival(report):
                self._stop_entries(report)
            else:
                self.orders.halt_sending(report.id)
        state = journal.state()
        if not (state.intruder or state.rival) and now - state.orders_checked >= ORDERS_OVERLAP / 2:
            journal.update(orders_checked=now)
        return others

    def _stop_entries(self, report: Report) -> None:
        if not self.store.journal.state().rival:
            with self.store.transaction():
                self.store.journal.update(rival=True)
                message = f"nothing opens, and exits go on: {Reason.RIVAL.words}"
                self.notifier.tell("warning", "rival", "orders", message, report.id)

    def _may_be_ours(self, block: Block) -> bool:
        """A new difference in a symbol that we hold, or have lately sent orders in."""
        known = self.store.book.blocks().get(block.symbol)
        if block.kind == "mismatch":
            return block != known
        if known and known.outside == block.outside:
            return False
        since = exchange_date(self.clock.now()) - LATE_NEWS
        return any(order.symbol == block.symbol for order in self.store.orders.between(since))

    def _ask_after_old_orders(self, symbols: Collection[str]) -> None:
        """One that we saw end unfilled may have filled since, too long ago to be in the list."""
        for order in self.store.orders.between(exchange_date(self.clock.now()) - LATE_NEWS):
            is_short = order.filled != order.shares and order.status in (Status.DONE, Status.VOID)
            if is_short and order.symbol in symbols:
                with suppress(Unavailable):
                    if report := self.broker.look_up(order.id):
                        self.orders.take_report(order, report)

    def _read_positions(self, others: list[Report], is_final: bool = False) -> dict[str, Block]:
        """`others` are the recent orders with fills that are not ours."""
        book, positions = self.store.book, self.broker.positions()
        held, known = book.held(), book.blocks()
        # Believed, a reply that is empty by mistake would block every exit as a mismatch, or let a
        # trade open on top of the owner's shares.
        is_shared = bool(others) or any(block.outside for block in known.values())
        is_doubted = is_final if any(held.values()) else is_shared
        if not positions and is_doubted and self.broker.account().is_invested:
            raise Unavailable("the broker lists no positions, though the account has some")
        rivals = {report.symbol for report in others if self._is_rival(report)}
        in_motion = {order.symbol for order in self.store.orders.live().values()}
        blocks = {symbol: known[symbol] for symbol in in_motion if symbol in known}
        differing = {symbol for symbol, _ in positions.items() ^ held.items()}
        for symbol in sorted(differing - in_motion):
            position = positions.get(symbol, 0)
            if position != held[symbol]:
                self.actions.follow_broker_split(symbol, position)
            if position == held[symbol]:
                continue
            surplus = position - held[symbol]
            accepted = book.outside(symbol)
            is_explained = symbol not in held or surplus == accepted or symbol in rivals
            if is_explained or int(position) == held[symbol]:
                blocks[symbol] = Block.of_outside_shares(symbol, surplus)
            else:
                detail = f"the book has {held[symbol]} shares and the broker {position:g}"
                blocks[symbol] = Block(symbol, "mismatch", accepted, detail)
        return blocks
