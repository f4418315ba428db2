"""Trades, their lots and fills, and what the book knows about each symbol.

The mappings that it gives out are its own: do not change them.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import takewhile

import msgspec

from bot.core.broker import Block, CorporateAction
from bot.core.records import Totals
from bot.core.sections import TradeParameters
from bot.core.trade import Fill, Lot, Stage, Trade
from bot.store.database import Database, Row, Table, columns_of

_read_parameters = lru_cache(TradeParameters.model_validate_json)


class _Trades(Table[Trade]):
    """A trade is a row of `trades`, with its pair's fields, and two rows of `lots`."""

    def write(self, records: Sequence[Trade]) -> None:
        known = {id(trade.parameters): trade.parameters for trade in records}
        ids = {key: self._parameters_id(parameters) for key, parameters in known.items()}
        trades = columns_of(records, "opened", "pnl", "cost")
        trades |= columns_of([trade.pair for trade in records])
        trades["parameters_id"] = [ids[id(trade.parameters)] for trade in records]
        self.db.upsert_columns("trades", trades)
        lots = columns_of([lot for trade in records for lot in trade.lots])
        lots["trade_id"] = [trade.id for trade in records for _ in trade.lots]
        lots["leg"] = [0, 1] * len(records)
        self.db.upsert_columns("lots", lots)

    def select(self, condition: str = "", *parameters: object) -> list[Trade]:
        chosen = f"SELECT id FROM trades {condition}"
        rows = self.db.rows(f"SELECT * FROM trades WHERE id IN ({chosen}) ORDER BY id", *parameters)
        lots = self.db.rows(
            f"SELECT * FROM lots WHERE trade_id IN ({chosen}) ORDER BY trade_id, leg", *parameters
        )
        settings = dict(self.db.execute("SELECT id, settings FROM trade_parameters"))

        def nested(row: Row, y: Row, x: Row) -> Row:
            own = _read_parameters(settings[row["parameters_id"]])
            return row | {"pair": row, "lots": (y, x), "parameters": own}

        found = list(map(nested, rows, lots[0::2], lots[1::2]))
        return msgspec.convert(found, list[Trade], strict=False, dec_hook=lambda _, value: value)

    def _parameters_id(self, parameters: TradeParameters) -> int:
        text = parameters.model_dump_json()
        self.db.write("INSERT OR IGNORE INTO trade_parameters (settings) VALUES (?)", text)
        return int(self.db.value("SELECT id FROM trade_parameters WHERE settings = ?", text))


class _Active:
    """The unfinished trades, and sums that follow them so that no order needs a scan."""

    def __init__(self, trades: Iterable[Trade], next_id: int) -> None:
        self.trades: dict[int, Trade] = {}
        self.unsettled: dict[int, Trade] = {}
        self.held: Counter[str] = Counter()
        self.next_id = next_id
        self._lots: dict[str, int] = {}  # those with shares, by symbol
        for trade in trades:
            self.update(trade)

    def update(self, trade: Trade) -> None:
        old = self.trades.get(trade.id)
        if old is None or old.lots is not trade.lots:
            for leg, lot in enumerate(trade.lots):
                before = old.lots[leg] if old else None
                if before is None or before.shares != lot.shares or before.symbol != lot.symbol:
                    if before and before.shares:
                        self._count(before.symbol, -before.shares, -1)
                    if lot.shares:
                        self._count(lot.symbol, lot.shares, 1)
        if trade.exited:
            self.trades.pop(trade.id, None)
        else:
            self.trades[trade.id] = trade
        if trade.exited or trade.stage is Stage.OPEN:
            self.unsettled.pop(trade.id, None)
        else:
            self.unsettled[trade.id] = trade
        if trade.id >= self.next_id:
            self.next_id = trade.id + 1

    def _count(self, symbol: str, shares: int, lots: int) -> None:
        if count := self._lots.get(symbol, 0) + lots:
            self._lots[symbol], self.held[symbol] = count, self.held.get(symbol, 0) + shares
        else:
            self._lots.pop(symbol)
            self.held.pop(symbol)


class Book:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._trades = _Trades(db, "trades", Trade)
        self._fills = Table(db, "fills", Fill)
        self._actions = Table(db, "corporate_actions", CorporateAction)
        self._blocks = Table(db, "blocks", Block)

    def active(self) -> dict[int, Trade]:
        """Unfinished trades by id."""
        return self._active().trades

    def unsettled(self) -> dict[int, Trade]:
        """Those of them that are not simply open."""
        return self._active().unsettled

    def held(self) -> Counter[str]:
        """Booked shares for each symbol that has any lot with shares, even where they net to 0."""
        return self._active().held

    def holders(self, symbol: str) -> list[tuple[Trade, Lot]]:
        """The unfinished trades that have shares of the symbol, each with its lot."""
        trades = self.active().values()
        return [(trade, lot) for trade in trades if (lot := trade.lot(symbol)) and lot.shares]

    def outside(self, symbol: str) -> float:
        """The account's shares that are known not to be ours."""
        block = self.blocks().get(symbol)
        return block.outside if block else 0

    def next_id(self) -> int:
        return self._active().next_id

    def trade(self, trade_id: int) -> Trade:
        found = self._active().trades.get(trade_id)
        return found or self._trades.select("WHERE id = ?", trade_id)[0]

    def trades(self) -> list[Trade]:
        return self._trades.select()

    def trades_of(self, y: str, x: str) -> list[Trade]:
        return self._trades.select("WHERE (y, x) IN (VALUES (?, ?), (?, ?))", y, x, x, y)

    def entered_on(self, day: date) -> frozenset[tuple[str, str]]:
        """The pairs of that day's trades."""
        return frozenset(self.db.execute("SELECT y, x FROM trades WHERE entered = ?", day))

    def entries_between(self, first: date, last: date) -> tuple[int, int]:
        """How many trades were entered, and how many of those opened."""
        sql = "SELECT count(*), total(opened) FROM trades WHERE entered BETWEEN ? AND ?"
        entered, opened = self.db.execute(sql, first, last).fetchone()
        return entered, int(opened)

    def closed_jointly_on(self, day: date) -> frozenset[tuple[str, str]]:
        """The pairs of the joint trades that ended that day. They do not turn around."""
        return frozenset(t.pair.key for t in self.exited_since(day) if t.parameters.is_joint)

    def exited_since(self, day: date) -> list[Trade]:
        return self._trades.select("WHERE exited >= ?", day)

    def symbols_since(self, day: date) -> set[str]:
        """The symbols of unfinished trades, and of those that ended on `day` or later."""
        active, by_day = self._active(), self._exits()
        left = map(by_day.__getitem__, takewhile(day.__le__, reversed(by_day)))
        unsettled = (trade.pair.key for trade in active.unsettled.values())
        return set(active.held).union(*left, *unsettled) - {""}

    def save(self, *trades: Trade) -> None:
        active, cache = self._active(), self.db.cache
        with self.db.transaction():
            for trade in trades:
                if trade.id not in active.trades and trade.id < active.next_id:
                    cache.pop("finished", None)  # a late dividend or fill changed the past
                elif trade.exited and "finished" in cache:
                    cache["finished"] = _totals([trade], cache["finished"])
                if trade.exited:
                    by_day = self._exits()
                    if trade.exited < next(reversed(by_day), date.min):
                        cache.pop("exits")  # out of order
                    by_day.setdefault(trade.exited, set()).update(trade.pair.key)
                active.update(trade)
                self._trades.put(trade.id, trade)
            cache.pop("totals", None)

    def save_marks(self, trades: Sequence[Trade]) -> None:
        """Save unfinished trades whose shares and stages are as they were."""
        active, put = self._active(), self._trades.put
        with self.db.transaction():
            for trade in trades:
                active.trades[trade.id] = trade
                put(trade.id, trade)
            active.unsettled.update({key: active.trades[key] for key in active.unsettled})
            self.db.cache.pop("totals", None)

    def totals(self) -> Totals:
        def add_up() -> Totals:
            finished = self.db.cached("finished", self._finished_totals)
            return _totals(self.active().values(), finished)

        return self.db.cached("totals", add_up)

    def add_fill(self, fill: Fill) -> None:
        self._fills.add(fill)

    def fills(self, trade_id: int) -> list[Fill]:
        return self._fills.select("WHERE trade_id = ? ORDER BY rowid", trade_id)

    def rename_fills(self, trade_id: int, old: str, new: str) -> None:
        sql = "UPDATE fills SET symbol = ? WHERE trade_id = ? AND symbol = ?"
        self.db.write(sql, new, trade_id, old)

    def booked_actions(self, symbol: str) -> list[CorporateAction]:
        return self._actions.select("WHERE symbol = ?", symbol)

    def renames(self) -> list[CorporateAction]:
        """Oldest first."""
        condition = "WHERE kind = 'rename' ORDER BY day"
        return self.db.cached("renames", lambda: self._actions.select(condition))

    def add_action(self, action: CorporateAction) -> None:
        self.db.cache.pop("renames", None)
        self._actions.put((action.symbol, action.kind, action.day), action)

    def blocks(self) -> dict[str, Block]:
        return self.db.cached("blocks", lambda: {b.symbol: b for b in self._blocks.select()})

    def set_blocks(self, blocks: dict[str, Block]) -> None:
        if blocks != self.blocks():
            with self.db.transaction():
                self.db.write("DELETE FROM blocks")
                for symbol, block in blocks.items():
                    self._blocks.put(symbol, block)
                self.db.cache["blocks"] = blocks

    def _active(self) -> _Active:
        return self.db.cache.get("active") or self.db.cached("active", self._read_active)

    def _read_active(self) -> _Active:
        next_id = self.db.value("SELECT coalesce(max(id), 0) + 1 FROM trades")
        return _Active(self._trades.select("WHERE exited IS NULL"), next_id)

    def _exits(self) -> dict[date, set[str]]:
        """The symbols of the trades that ended on each day, oldest first."""

        def read() -> dict[date, set[str]]:
            by_day: dict[date, set[str]] = {}
            sql = "SELECT exited, y, x FROM trades WHERE exited IS NOT NULL ORDER BY exited"
            for day, *symbols in self.db.execute(sql):
                by_day.setdefault(date.fromisoformat(day), set()).update(symbols)
            return by_day

        return self.db.cached("exits", read)

    def _finished_totals(self) -> Totals:
        (sums,) = self.db.rows(
            "SELECT sum(pnl) pnl, sum(cost) cost, sum(borrow) borrow, sum(dividends) dividends,"
            " sum(split_cash) splits FROM trades WHERE exited IS NOT NULL"
        )
        return Totals(**{name: value or 0 for name, value in sums.items()})


def _totals(trades: Collection[Trade], start: Totals) -> Totals:
    pnl, cost, borrow = start.pnl, start.cost, start.borrow
    dividends, splits = start.dividends, start.splits
    for trade in trades:
        y, x = trade.lots
        pnl += trade.pnl
        cost += y.cost + x.cost
        borrow += trade.borrow
        dividends += trade.dividends
        splits += trade.split_cash
        if y.scale != 1 or x.scale != 1:  # the shares that the broker has not added
            splits += sum(round(lot.value * (1 - 1 / lot.scale)) for lot in trade.lots)
    return Totals(pnl=pnl, cost=cost, borrow=borrow, dividends=dividends, splits=splits)
