"""Valuing lots at the close. A close that jumps is a claim until the next one bears it out."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple

from bot.core.money import Money, apportion, money
from bot.core.prints import ABSURD_RATIO, SUSPECT_RATIO, is_jump, is_spike
from bot.core.records import Day, Unmarked
from bot.core.sections import CostSettings
from bot.core.trade import Lot, Trade
from bot.execution.corporate.bookings import as_booked
from bot.execution.ports import MarketData
from bot.store.book import Book
from bot.store.store import Store

CLOSE_OWED_FOR = timedelta(days=14)


class Marks(NamedTuple):
    unmarked: list[Unmarked]
    any_jumped: bool


def mark(book: Book, day: date, closes: Mapping[str, float], costs: CostSettings) -> Marks:
    """Mark every lot and charge borrow."""
    # After a restore, the book has trades from later than the day that it is closing.
    trades = [trade for trade in book.active().values() if trade.entered <= day]
    fees = _borrow(trades, book.held(), closes, costs)
    marked, unmarked, any_jumped = [], [], False
    for trade in trades:
        y, x = trade.lots
        y, x = _marked(y, closes.get(y.symbol), day), _marked(x, closes.get(x.symbol), day)
        jumped = False
        if y.believed or x.believed or y.marked != day or x.marked != day:
            doubtful = [lot for lot in (y, x) if lot.shares and (lot.believed or lot.marked != day)]
            unmarked += [
                Unmarked(day, o.symbol, o.shares * o.scale, o.price, trade.id) for o in doubtful
            ]
            jumped = any(lot.marked == day for lot in doubtful)
            any_jumped |= jumped
        borrow = trade.borrow + fees.get(trade.id, 0)
        marked.append(trade.replace(lots=(y, x), borrow=borrow, suspect=trade.suspect or jumped))
    book.save_marks(marked)
    return Marks(unmarked, any_jumped)


def mark_late_closes(store: Store, market: MarketData) -> None:
    """Restate the days whose closes have come since, or have been borne out since."""
    journal, book = store.journal, store.book
    last = journal.state().closed_through
    for day in sorted({item.day for item in journal.state().unmarked}):
        items = [item for item in journal.state().unmarked if item.day == day]
        closes = (
            market.closes({item.symbol for item in items}, day)
            if last - day < CLOSE_OWED_FOR
            else {}
        )
        jumped = {i.symbol for i in items if is_jump(closes.get(i.symbol, i.price), i.price)}
        later = market.closes(jumped, last) if jumped and day < last else {}
        record, owed, gains = journal.day(day), [], []
        for item in items:
            close = closes.get(item.symbol)
            if close is None or (item.symbol in jumped and item.symbol not in later):
                owed += [item] if last - day < CLOSE_OWED_FOR else []
            elif record and not is_spike(item.price, close, later.get(item.symbol, close)):
                before, record = record.pnl, _restated(record, item, close)
                gains.append((item.trade_id, record.pnl - before))
        with store.transaction():
            if record:
                journal.save_day(record)
            for trade_id, gain in gains:
                store.open_totals.restate(day, trade_id, gain)
            others = [item for item in journal.state().unmarked if item.day != day]
            journal.update(unmarked=(*others, *owed))
            for trade in list(book.active().values()):
                for lot in trade.lots:
                    is_behind = trade.entered <= day and (lot.marked is None or lot.marked < day)
                    if is_behind and lot.symbol in closes:
                        close = as_booked(book, lot.symbol, closes[lot.symbol], day)
                        book.save_marks([trade := trade.with_lot(_marked(lot, close, day))])


def _marked(lot: Lot, close: float | None, day: date) -> Lot:
    if not (close and lot.shares):
        return lot
    before = lot.mark
    if lot.believed and is_spike(lot.believed, before, close):
        before = lot.believed
    jumped = close > before * SUSPECT_RATIO or close * SUSPECT_RATIO < before
    return lot.replace(mark=close, marked=day, believed=before if jumped else None)


def _borrow(
    trades: list[Trade], held: Mapping[str, int], closes: Mapping[str, float], costs: CostSettings
) -> dict[int, Money]:
    """Each trade's fee. Only the account's net short is borrowed."""
    shorts = defaultdict[str, list[tuple[int, Lot]]](list)
    for trade in trades:
        for lot in trade.lots:
            if lot.shares < 0 and held[lot.symbol] < 0:
                shorts[lot.symbol].append((trade.id, lot))
    fees = defaultdict[int, Money](int)
    for symbol, lots in shorts.items():
        trade_id, lot = lots[0]
        close = closes.get(symbol)
        if close is None or (
            is_jump(close, lot.mark, ABSURD_RATIO) and is_jump(close, lot.price, ABSURD_RATIO)
        ):
            close = lot.price
        fee = costs.borrow(-held[symbol] * close)
        if len(lots) == 1:
            fees[trade_id] += fee
        else:
            parts = apportion(fee, [lot.shares for _, lot in lots])
            for (trade_id, _), part in zip(lots, parts, strict=True):
                fees[trade_id] += part
    return fees


def _restated(record: Day, item: Unmarked, close: float) -> Day:
    gain = money(item.shares * close) - money(item.shares * item.price)
    equity = record.equity + gain
    return record.replace(
        equity=equity,
        pnl=record.pnl + gain,
        long_value=record.long_value + (gain if item.shares > 0 else 0),
        short_value=record.short_value - (gain if item.shares < 0 else 0),
        drawdown=max(0.0, 1 - (1 - record.drawdown) * equity / max(record.equity, 1)),
    )
