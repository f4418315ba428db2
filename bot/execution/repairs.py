"""Bringing the book back in line with the account, at the operator's word."""

import secrets
from dataclasses import dataclass
from datetime import date

from bot.core.broker import Block, Quote
from bot.core.errors import InputError, Unavailable
from bot.core.order import Allocation, Intent, Order, Report, Status
from bot.core.pair import Pair
from bot.core.reasons import Reason
from bot.core.records import Step
from bot.core.sections import TradeParameters
from bot.core.session import exchange_date
from bot.core.symbols import normal_symbol
from bot.core.trade import Lot, Trade
from bot.core.words import counted
from bot.execution.ledger import book_order, write_off
from bot.execution.orders import OVERDUE
from bot.execution.reconcile import Reconciler

CANCEL_POLLS = 10
CANCEL_POLL_SECONDS = 3


def new_prefix() -> str:
    return secrets.token_hex(4)


@dataclass
class Repairs:
    reconciler: Reconciler
    parameters: TradeParameters  # for shares that belong to no known trade

    def __post_init__(self) -> None:
        self.orders = orders = self.reconciler.orders
        self.store, self.broker, self.clock = orders.store, orders.broker, orders.clock

    def compare(self, _: str | None = None) -> str:
        self.orders.resolve()
        today, actions = exchange_date(self.clock.now()), self.reconciler.actions
        self.orders.notifier.attempt(Step.ACTIONS, lambda: actions.follow(today))
        self.reconciler.reconcile()
        findings = []
        for symbol, block in sorted(self.store.book.blocks().items()):
            remedy = f" (`pairsbot reconcile --accept {symbol}` books that)"
            findings.append(f"{symbol}: {block.detail}{remedy if block.kind == 'mismatch' else ''}")
        state = self.store.journal.state()
        if state.intruder or state.rival:
            findings.append("the broker has unknown pairsbot orders (`--adopt` takes them in)")
        return "; ".join(findings) or "the book matches the broker"

    def accept(self, argument: str | None) -> str:
        """Take the broker's word on a symbol, or write off a holding that cannot be sold."""
        self.compare()
        book, symbol, now = self.store.book, normal_symbol(argument or ""), self.clock.now()
        if ended := self._end_stuck_orders(symbol):
            return ended
        if not (holders := book.holders(symbol)):
            raise InputError(f"the bot holds no {symbol}: there is nothing to accept")
        held, position = book.held()[symbol], self.broker.positions().get(symbol, 0)
        block = book.blocks().get(symbol)
        if not self.broker.asset(symbol).tradable:
            allocations = [Allocation(trade.id, -lot.shares) for trade, lot in holders]
        elif block and block.kind == "mismatch":
            still_there = sorted((0, held, int(position)))[1]
            allocations = _reductions(holders, still_there - held)
        else:
            raise InputError(
                f"{symbol} matches the broker and can be traded; use `pairsbot flatten`"
            )
        quotes = self.orders.notifier.attempt(
            Step.QUOTES, lambda: self.orders.market.quotes([symbol])
        )
        price = (quotes or {}).get(symbol, Quote()).price(now) or holders[0][1].price
        gone = -sum(one.shares for one in allocations)
        with self.store.transaction():
            book.save(*(trade.closing(Reason.ACCEPTED) for trade, _ in holders))
            write_off(self.store, now, exchange_date(now), symbol, allocations, price, "accepted")
            blocks = {other: found for other, found in book.blocks().items() if other != symbol}
            if outside := position - (held - gone):
                blocks[symbol] = Block.of_outside_shares(symbol, outside)
            book.set_blocks(blocks)
            self.orders.notifier.all_clear("mismatch", symbol)
        closing = counted(len(holders), "trade")
        return f"{abs(gone)} {symbol} booked out at {price:.2f}; closing {closing}"

    def adopt(self, _: str | None = None) -> str:
        """Take in pairsbot orders that this database lacks, as after a restore.

        Their fills go first to lots that were waiting for them, then to lots that they reduce. What
        is left belongs to trades that we know nothing about, and is closed.
        """
        self.orders.resolve()
        strays = self._ended_strays()
        with self.store.transaction():
            for report in sorted(strays, key=lambda report: report.submitted):
                day, price = exchange_date(report.submitted), report.price or 0.0
                if report.filled and not price:
                    raise Unavailable(
                        f"order {report.id} has no usable fill price; try again later"
                    )
                order = Order(
                    id=report.id,
                    day=day,
                    symbol=report.symbol,
                    shares=report.shares,
                    limit=price,
                    intent=Intent.of(report.shares, 0),
                    reference=price,
                    allocations=self._place_fill(report, day) if report.filled else [],
                    created=report.submitted,
                    sent=report.submitted,
                    status=Status.DONE,
                    message="adopted",
                )
                filled = order.replace(filled=report.filled, price=report.price)
                self.store.orders.save(filled)
                book_order(self.store.book, order, filled)
            self.store.journal.update(prefix=new_prefix(), paused=True, intruder=False, rival=False)
        taken = counted(len(strays), "order")
        return f"took in {taken}; {self.compare()}; paused until `pairsbot resume`"

    def _end_stuck_orders(self, symbol: str) -> str | None:
        """The broker will not say what became of an order, so the position must."""
        stuck = [order for order in self.store.orders.live().values() if order.symbol == symbol]
        if not stuck:
            return None
        order, book = stuck[-1], self.store.book
        if self.clock.now() - order.created < OVERDUE:
            raise InputError(f"an order in {symbol} is still unresolved; try again in a minute")
        position = self.broker.positions().get(symbol, 0)
        surplus = position - book.held()[symbol] - book.outside(symbol)
        filled = sorted((order.filled, order.filled + int(surplus), order.shares))[1]
        ended = order.replace(status=Status.DONE, message="accepted")
        if filled != order.filled:
            ended = ended.replace(status=Status.UNPRICED, filled=filled, price=order.limit)
        with self.store.transaction():
            self.store.orders.save(ended)
            book_order(book, order, ended)
        return f"order {order.id} is taken as ended, with {abs(filled)} {symbol} filled"

    def _ended_strays(self) -> list[Report]:
        reconciler = self.reconciler
        for _ in range(CANCEL_POLLS):
            strays = [
                report for report in reconciler.recent_orders() if reconciler.is_stray(report)
            ]
            working = [report for report in strays if not report.is_done]
            if not working:
                return strays
            for report in working:
                self.broker.cancel(report)
            self.clock.sleep(CANCEL_POLL_SECONDS)
        raise Unavailable(f"order {working[0].id} is still being cancelled; try again later")

    def _place_fill(self, report: Report, day: date) -> list[Allocation]:
        book, symbol = self.store.book, report.symbol
        holders = [(trade, lot) for trade in book.active().values() if (lot := trade.lot(symbol))]
        waiting = [(trade, lot.replace(shares=-lot.gap)) for trade, lot in holders]
        allocations = _reductions(waiting, report.filled)
        idle = [(trade, lot) for trade, lot in holders if not lot.gap]
        reduced = _reductions(idle, report.filled - sum(one.shares for one in allocations))
        book.save(*(book.trade(one.trade_id).closing(Reason.ADOPTED) for one in reduced))
        allocations += reduced
        if rest := report.filled - sum(one.shares for one in allocations):
            lot = Lot(symbol, target=0, quote=report.price or 0.0, mark=report.price or 0.0)
            orphan = Trade(
                id=book.next_id(),
                pair=Pair(symbol, "", day),  # it has no known partner
                parameters=self.parameters,
                side=1 if rest > 0 else -1,
                entered=day,
                entry_z=None,
                max_days=None,
                lots=(lot, lot.replace(symbol="")),
            )
            book.save(orphan.closing(Reason.ADOPTED))
            allocations.append(Allocation(orphan.id, rest))
        return allocations


def _reductions(holders: list[tuple[Trade, Lot]], shares: int) -> list[Allocation]:
    """Share out a change among the lots that it brings toward zero, as far as they go."""
    allocations = []
    for trade, lot in holders:
        if lot.shares * shares < 0:
            taken = shares if abs(shares) < abs(lot.shares) else -lot.shares
            allocations.append(Allocation(trade.id, taken))
            shares -= taken
    return allocations
