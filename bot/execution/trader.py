"""While anything is unsettled: move the account to the book's targets, some trades at a time.

Each round reads what to do from the book alone, so it can be killed anywhere and run again.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.core.broker import Quote
from bot.core.errors import Refused, Unavailable
from bot.core.money import dollars
from bot.core.order import ORDER_TAG, Allocation, Intent, Order
from bot.core.prints import is_jump
from bot.core.records import Step
from bot.core.sections import ExecutionSettings
from bot.core.session import Session
from bot.core.trade import Lot, Stage, Trade
from bot.execution import queue
from bot.execution.ledger import cross
from bot.execution.notifier import AT_ONCE, GRACE
from bot.execution.orders import OVERDUE, OrderManager, rests_until
from bot.execution.progress import LEG_WAIT, advance_trades, close_bare_lots
from bot.execution.reconcile import Reconciler
from bot.portfolio.sizing import resized

POLL_SECONDS = 3
LONGEST_TURN = timedelta(seconds=50)  # then the other jobs get theirs
MINUTE = timedelta(minutes=1)
RECHECK = timedelta(minutes=10)  # a block, or an order that we have given up on
# Alpaca keeps an order that arrives after the close, and works it the next morning.
LAST_ORDER_BEFORE_CLOSE = timedelta(minutes=2)
WIDEST_COLLAR = 0.10
NO_QUOTE = Quote()


@dataclass
class Trader:
    """One turn of one session."""

    orders: OrderManager
    reconciler: Reconciler
    settings: ExecutionSettings
    session: Session
    _unquoted: set[int] = field(default_factory=set)  # entries that must wait for the next turn

    def __post_init__(self) -> None:
        self.store, self.clock = self.orders.store, self.orders.clock
        self.notifier, self.day = self.orders.notifier, self.session.day
        self.last_order = self.session.close - LAST_ORDER_BEFORE_CLOSE

    def converge(self) -> datetime:
        """Go round until the book is settled, nothing more can be done now, or the turn is over.

        Gives the time at which another turn can achieve something.
        """
        store, clock = self.store, self.clock
        if store.orders.ended_short(self.day) or self._is_held_up():
            self.reconciler.refresh()
        turn_ends, has_worked, is_checked = clock.now() + LONGEST_TURN, False, False
        while True:
            is_answering = self.orders.resolve(self.last_order)
            advance_trades(self.orders, self.day)
            now = clock.now()
            if has_worked and (now >= turn_ends or store.journal.open_requests()):
                self._report_stuck_exits(waiting_counts=False)
                return now
            if batch := self._next_batch(now):
                if not is_checked:
                    is_checked = True
                    if self.reconciler.refresh():
                        continue  # it may have changed what is wanted
                self._send(batch)
            elif is_answering and any(
                now - o.created < OVERDUE for o in store.orders.live().values()
            ):
                clock.sleep(POLL_SECONDS)
            else:
                self._report_stuck_exits(waiting_counts=True)
                return max(now + MINUTE, self._idle_until(now))
            has_worked = True

    def _may_send(self, now: datetime) -> bool:
        return (
            self.session.open <= now < self.last_order and not self.store.journal.state().intruder
        )

    def _blocked(self) -> set[str]:
        return {symbol for symbol, block in self.store.book.blocks().items() if block.stops_exits}

    def _wanting_lots(self) -> list[Lot]:
        return [lot for t in self.store.book.unsettled().values() for lot in t.lots if lot.gap]

    def _is_held_up(self) -> bool:
        """An exit waits behind a block, which only another look at the account can lift."""
        blocked = self._blocked()
        is_waiting = bool(blocked) and any(lot.symbol in blocked for lot in self._wanting_lots())
        return is_waiting and self._may_send(self.clock.now())

    def _rests_until(self, lot: Lot) -> datetime:
        return rests_until(self.orders.misses(self.day, lot.symbol, lot.gap))

    def _idle_until(self, now: datetime) -> datetime:
        lots, blocked = self._wanting_lots(), self._blocked()
        if self.store.orders.live() or any(lot.is_adding for lot in lots):
            return now
        tries = [now + RECHECK if lot.symbol in blocked else self._rests_until(lot) for lot in lots]
        tries += [
            now + min((now - o.sent) / 4, RECHECK) for o in self.store.orders.ended_short(self.day)
        ]
        return min(tries, default=now)

    def _next_batch(self, now: datetime) -> dict[int, list[str]]:
        """The symbols to send orders in now, by trade: those under way, and the next few."""
        store = self.store
        if not store.book.unsettled() or not self._may_send(now):
            return {}
        live = store.orders.live().values()
        busy = {order.symbol for order in live} | self._blocked()
        working = {one.trade_id for o in live if now - o.created < OVERDUE for one in o.allocations}
        batch, symbols = {}, {}
        under_way, ready, others = list[Trade](), list[Trade](), list[Trade]()
        for trade in store.book.unsettled().values():
            wanting = [lot for lot in trade.lots if lot.shares != lot.target]
            free = symbols[trade.id] = [
                lot.symbol
                for lot in wanting
                if lot.symbol not in busy and self._rests_until(lot) <= now
            ]
            if trade.admitted:
                if free:
                    batch[trade.id] = free
                if free or trade.id in working:
                    under_way.append(trade)
            # An exit takes any leg that it can get. An entry needs both.
            elif free and (trade.stage is not Stage.OPENING or len(free) == len(wanting)):
                (others if trade.id in self._unquoted else ready).append(trade)
            else:
                others.append(trade)
        if ready:
            last = store.journal.last_day()
            equity = dollars(store.journal.state().capital + (last.pnl if last else 0))
            batch |= {t.id: symbols[t.id] for t in queue.admit(under_way, ready, others, equity)}
        return batch

    def _send(self, batch: Mapping[int, Sequence[str]]) -> None:
        book = self.store.book
        quotes = self._quotes({symbol for symbols in batch.values() for symbol in symbols})
        admitted = self._admit([book.trade(trade_id) for trade_id in batch], quotes)
        symbols = {s for key, listed in batch.items() if key not in self._unquoted for s in listed}
        wanting: dict[str, list[int]] = {symbol: [] for symbol in sorted(symbols)}
        net = dict.fromkeys(wanting, 0)
        for trade in book.unsettled().values():
            for lot in trade.lots:
                if lot.symbol in wanting and lot.gap:
                    wanting[lot.symbol].append(trade.id)
                    net[lot.symbol] += lot.gap

        def turn(symbol: str) -> tuple[bool, bool]:
            """Reductions free buying power. Short sales, likelier to be refused, go before buys."""
            return net[symbol] * self._position(symbol) >= 0, net[symbol] > 0

        for symbol in sorted(wanting, key=turn):
            if not self._may_send(self.clock.now()):
                return
            try:
                starting = [admitted.pop(key) for key in wanting[symbol] if key in admitted]
                self._move(symbol, wanting[symbol], starting, quotes.get(symbol, NO_QUOTE))
            except Refused:
                return  # the rest of the batch may no longer be wanted

    def _quotes(self, symbols: Collection[str]) -> dict[str, Quote]:
        """An exit does not wait for data: without a quote it has a collar around the last mark."""

        def fetch() -> dict[str, Quote]:
            quotes = self.orders.market.quotes(symbols)
            if len(symbols) > 1 and not quotes:
                raise Unavailable("no symbol has one")
            return quotes

        return self.notifier.attempt(Step.QUOTES, fetch) or {}

    def _admit(self, trades: Sequence[Trade], quotes: Mapping[str, Quote]) -> dict[int, Trade]:
        """The queued trades as they will start. An untouched entry is sized on these quotes."""
        now, admitted = self.clock.now(), {}
        for trade in trades:
            if trade.admitted:
                continue
            y, x = trade.lots
            sized: Trade | None = trade
            if trade.stage is Stage.OPENING and not (y.shares or x.shares):
                price_y, price_x = (quotes.get(lot.symbol, NO_QUOTE).price(now) for lot in (y, x))
                if (
                    not (price_y and price_x)
                    or is_jump(price_y, y.quote)
                    or is_jump(price_x, x.quote)
                ):
                    sized = None
                elif price_y != y.quote or price_x != x.quote:
                    value = (abs(y.target) * y.quote + abs(x.target) * x.quote) / 2
                    sized = resized(trade, value, price_y, price_x)
            if sized:
                admitted[trade.id] = sized.replace(admitted=True, deadline=now + LEG_WAIT)
            else:
                self._unquoted.add(trade.id)
        return admitted

    def _position(self, symbol: str) -> int:
        book = self.store.book
        return book.held().get(symbol, 0) + int(book.outside(symbol))

    def _wants(self, symbol: str, trade_ids: Sequence[int]) -> list[tuple[Trade, Lot]]:
        """The lots that still need shares: reductions first, then by trade id."""
        trades = self.store.book.active()
        found = [
            (trades[key], lot) for key in trade_ids if (lot := trades[key].lot(symbol)) and lot.gap
        ]
        if len(found) > 1:
            found.sort(key=lambda want: (want[1].is_adding, want[0].id))
        return found

    def _move(
        self, symbol: str, trade_ids: Sequence[int], starting: Sequence[Trade], quote: Quote
    ) -> None:
        """Cross what trades want of each other in one symbol, and order the rest."""
        store, now = self.store, self.clock.now()
        with store.transaction():
            if starting:  # with their first order, the wait for their other leg begins
                store.book.save(*starting)
            if not (wants := self._wants(symbol, trade_ids)):
                return
            reference = quote.price(now) or wants[0][1].price
            if len({lot.gap > 0 for _, lot in wants}) > 1:
                self._cross(symbol, wants, reference)
                wants = self._wants(symbol, trade_ids)
            position = self._position(symbol)
            if not (allocations := _allocations(wants, position)):
                return
            shares = sum([one.shares for one in allocations])
            attempt = len(store.orders.attempts(self.day, symbol)) + 1
            missed = len(self.orders.misses(self.day, symbol, shares)) if attempt > 1 else 0
            day = self.day.isoformat().replace("-", "")
            order = Order(
                id=f"{ORDER_TAG}{store.journal.state().prefix}-{day}-{symbol}-{attempt}",
                day=self.day,
                symbol=symbol,
                shares=shares,
                limit=self._limit(quote.touch(shares, now) or reference, shares, missed),
                intent=Intent.of(shares, position),
                reference=reference,
                allocations=allocations,
                created=now,
                sent=now,
            )
            store.orders.save(order)
        try:
            self.orders.place(order)
        except Refused as refusal:
            if order.intent.opens and refusal.is_about_opening:
                close_bare_lots(store.book, order)
            raise

    def _cross(self, symbol: str, wants: Sequence[tuple[Trade, Lot]], price: float) -> None:
        """A queued trade takes part too, and then may not wait long for its turn."""
        book, deadline = self.store.book, self.clock.now() + LEG_WAIT
        cross(book, self.day, symbol, [Allocation(t.id, lot.gap) for t, lot in wants], price)
        for before, lot in wants:
            if not before.admitted and (trade := book.trade(before.id)).lot(symbol) is not lot:
                # A queued resizing can be called off only while its lots are as they were.
                is_due = trade.stage is Stage.RESIZING
                until = min(deadline, trade.deadline or deadline)
                book.save(trade.replace(deadline=until, admitted=is_due))

    def _limit(self, price: float, shares: int, missed: int) -> float:
        """A price past the quote, further with each miss, on a tick that the broker accepts."""
        collar = min(self.settings.collar_bps / 10_000 * 2**missed, WIDEST_COLLAR)
        limit = price * (1 + collar if shares > 0 else 1 - collar)
        ticks = 100 if limit >= 1 else 10_000
        return max(1, math.ceil(limit * ticks) if shares > 0 else math.floor(limit * ticks)) / ticks

    def _report_stuck_exits(self, waiting_counts: bool) -> None:
        """An exit that has been tried in vain for a while, or until the close, is a trouble."""
        now, known = self.clock.now(), self.store.journal.troubles()
        is_sending_time = self.session.open <= now < self.last_order
        stuck = {}
        for trade in self.store.book.unsettled().values():
            left = [
                f"{-lot.gap} {lot.symbol}" for lot in trade.lots if lot.gap and not lot.is_adding
            ]
            is_tried = is_sending_time and (trade.admitted or waiting_counts)
            if left and (is_tried or ("exit_stuck", trade.pair.name) in known):
                name = trade.pair.name
                stuck[name] = f"{name} could not get rid of {', '.join(left)}; it keeps trying"
        grace = GRACE if is_sending_time else AT_ONCE
        self.notifier.troubles("exit_stuck", stuck, stops_exits=True, grace=grace)


def _allocations(wants: Sequence[tuple[Trade, Lot]], position: int) -> list[Allocation]:
    """Whose shares an order carries. It stops at a flat position: no order may cross zero."""
    allocations: list[Allocation] = []
    room = math.inf
    for trade, lot in wants:
        if trade.admitted:
            shares = lot.gap
            if not allocations and shares * position < 0:
                room = abs(position)
            if count := int(min(abs(shares), room)):
                allocations.append(Allocation(trade.id, count if shares > 0 else -count))
                room -= count
    return allocations
