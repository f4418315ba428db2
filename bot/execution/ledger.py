"""Giving shares and cash to lots. Call these inside the transaction that records their cause."""

from collections.abc import Sequence
from datetime import date, datetime

from bot.core.money import Money, apportion, money
from bot.core.order import Allocation, Intent, Order, Status
from bot.core.prints import is_jump
from bot.core.reasons import Reason
from bot.core.trade import Fill, Stage, Trade
from bot.store.book import Book
from bot.store.store import Store


def book_order(book: Book, before: Order, after: Order) -> None:
    """Book what has changed in an order's fills: more shares, or another price."""
    if after.price is None or (after.filled, after.price) == (before.filled, before.price):
        return
    fills = _fills_of(after)
    if before.filled:
        fills = [
            new.replace(
                shares=new.shares - old.shares, cash=new.cash - old.cash, cost=new.cost - old.cost
            )
            for new, old in zip(fills, _fills_of(before), strict=True)
        ]
    _book(book, fills, after.price)


def cross(book: Book, day: date, symbol: str, wants: Sequence[Allocation], price: float) -> None:
    """Let trades that want opposite things in a symbol meet at the quote, with no order."""
    buys = [want for want in wants if want.shares > 0]
    sells = [want for want in wants if want.shares < 0]
    count = min(sum(want.shares for want in buys), -sum(want.shares for want in sells))
    for side, shares in ((buys, count), (sells, -count)):
        _book(book, allocate(day, symbol, side, shares, price, price), price)


def write_off(
    store: Store,
    now: datetime,
    day: date,
    symbol: str,
    allocations: Sequence[Allocation],
    price: float,
    why: str,
) -> None:
    """Take shares out of lots where no order of ours did: a merger, or a sale by hand."""
    order_id = None
    if net := sum(allocation.shares for allocation in allocations):
        order_id = f"{why}-{day:%Y%m%d}-{symbol}-{len(store.orders.attempts(day, symbol)) + 1}"
        record = Order(
            id=order_id,
            day=day,
            symbol=symbol,
            shares=net,
            limit=price,
            intent=Intent.of(net, -net),
            reference=price,
            allocations=list(allocations),
            created=now,
            sent=now,
            status=Status.BOOKED,
            filled=net,
            price=price,
            message=why,
        )
        store.orders.save(record)
    for one in allocations:
        _book(store.book, allocate(day, symbol, [one], one.shares, price, price, order_id), price)


def allocate(
    day: date,
    symbol: str,
    allocations: Sequence[Allocation],
    shares: int,
    price: float,
    reference: float,
    order_id: str | None = None,
) -> list[Fill]:
    """Serve the allocations in order, all at one price. Not a cent is lost in rounding.

    The last takes any shares beyond them all, as when the owner has enlarged our order.
    """
    cash: Money = -money(shares * price)
    cost: Money = money(shares * (price - reference))
    if len(allocations) == 1:
        return [Fill(allocations[0].trade_id, symbol, day, shares, cash, cost, order_id)]
    counts, left = [], abs(shares)
    for allocation in allocations:
        counts.append(min(abs(allocation.shares), left))
        left -= counts[-1]
    counts[-1] += left
    sign = 1 if shares > 0 else -1
    parts = zip(allocations, counts, apportion(cash, counts), apportion(cost, counts), strict=True)
    return [
        Fill(allocation.trade_id, symbol, day, sign * count, paid, lost, order_id)
        for allocation, count, paid, lost in parts
    ]


def _fills_of(order: Order) -> list[Fill]:
    price = order.price or 0.0
    # The distance from a false quote is no cost.
    reference = price if is_jump(price, order.reference) else order.reference
    return allocate(
        order.day, order.symbol, order.allocations, order.filled, price, reference, order.id
    )


def _book(book: Book, fills: Sequence[Fill], price: float) -> None:
    for fill in fills:
        if fill.shares or fill.cash:
            book.save(_filled(book.trade(fill.trade_id), fill, price))
            book.add_fill(fill)


def _filled(trade: Trade, fill: Fill, price: float) -> Trade:
    y, x = trade.lots
    lot = y if y.symbol == fill.symbol else x
    shares, entry_value = lot.shares + fill.shares, lot.entry_value
    if not trade.opened:
        if abs(shares) > abs(lot.shares):
            entry_value += abs(fill.cash)
        elif trade.is_held and lot.shares:  # shrunk to match its other leg
            entry_value = entry_value * shares // lot.shares
    filled = lot.replace(
        shares=shares, cash=lot.cash + fill.cash, cost=lot.cost + fill.cost, entry_value=entry_value
    )
    trade = trade.replace(
        lots=(filled, x) if lot is y else (y, filled),
        split_cash=trade.split_cash + round(fill.cash * (lot.scale - 1)),
        suspect=trade.suspect or is_jump(price, lot.price),
    )
    # A fill can come after we had stopped waiting for it. Its trade goes back to its targets.
    if fill.shares and trade.exited:
        return trade.closing(Reason.UNFILLED)
    return trade.resizing(None) if fill.shares and trade.stage is Stage.OPEN else trade
