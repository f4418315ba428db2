"""What the strategy concluded: resets, each morning's decisions, and the latest signals.

An entry or an exit is a row of `decisions`, written with the trade that it changed. The rest of a
morning is packed into `mornings`, so the database grows by a few bytes for each idle pair.
"""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from datetime import date
from operator import attrgetter

import msgspec
import numpy as np

from bot.core.decision import OUTCOMES, Choice, Decision, Decisions
from bot.core.forecast import BookForecast, StockModel
from bot.core.outlook import Outlook, Signals
from bot.core.pair import Pair, Reset, Screening
from bot.core.reasons import Reason
from bot.store.database import Columns, Database, Row, Table, columns_of
from bot.store.packing import CODE, INDEX, Legs, Packed, decode, encode, pack, unpack

Dated = tuple[date, Decision]


class _Decisions(Table[Dated]):
    """The numbers that only some decisions have share one column of JSON."""

    def cells(self, records: Sequence[Dated]) -> Columns:
        days, decisions = zip(*records, strict=True)
        own = {column["name"] for column in self.db.columns(self.name)}
        others = [name for name in Decision.__struct_fields__ if name not in own]
        numbers = (
            {name: value for name, value in zip(others, values, strict=True) if value is not None}
            for values in map(attrgetter(*others), decisions)
        )
        return columns_of(decisions) | {"day": days, "numbers": numbers}

    def read(self, rows: list[Row]) -> list[Dated]:
        for row in rows:
            row |= {
                k: v
                for k, v in (row["numbers"] or {}).items()
                if v is not None and math.isfinite(v)
            }
        days = msgspec.convert([row["day"] for row in rows], list[date])
        return list(zip(days, msgspec.convert(rows, list[Decision]), strict=True))


class _Outlook(Table[Outlook]):
    def cells(self, records: Sequence[Outlook]) -> Columns:
        return {"id": [1], "outlook": map(encode, records)}

    def read(self, rows: list[Row]) -> list[Outlook]:
        return [decode(row["outlook"], Outlook) for row in rows]


class _Model(Table[StockModel | None]):
    """Only the latest is kept: nothing reads an earlier one, and a reset can make it again."""

    def cells(self, records: Sequence[StockModel | None]) -> Columns:
        return {"id": [1], "model": [encode(model) if model else b"" for model in records]}

    def read(self, rows: list[Row]) -> list[StockModel | None]:
        return [decode(row["model"], StockModel) for row in rows if row["model"]]


class Plans:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.keeps_explanations = True  # a sweep's trials have no reader for them
        self._resets = Table(db, "resets", Reset)
        self._decisions = _Decisions(db, "decisions", tuple)
        self._mornings = Table(db, "mornings", Packed)
        self._outlook = _Outlook(db, "outlook", Outlook)
        self._model = _Model(db, "stock_model", StockModel)
        self._forecasts = Table(db, "book_forecasts", BookForecast)
        self._legs: tuple[Reset, Legs] | None = None

    def last_reset(self) -> Reset | None:
        """Of all resets, only this one comes with its model."""

        def read() -> Reset | None:
            reset = self.reset_on(date.max)
            return reset and reset.replace(model=self._model.first())

        return self.db.cached("reset", read)

    def reset_on(self, day: date) -> Reset | None:
        """The reset in force on `day`."""
        return self._resets.first("WHERE day <= ? ORDER BY day DESC", day)

    def resets(self) -> list[Reset]:
        return self._resets.select("ORDER BY day")

    def add_reset(self, reset: Reset, screening: Screening) -> None:
        with self.db.transaction():
            self._resets.put(reset.day, reset.replace(model=None))
            self._model.put(1, reset.model)
            if self.keeps_explanations:
                packed = zlib.compress(encode(screening), 1)
                self.db.upsert("screenings", [{"day": reset.day, "screening": packed}])
            self.db.cache["reset"] = reset

    def screening(self, reset: Reset) -> Screening:
        packed = self.db.value("SELECT screening FROM screenings WHERE day = ?", reset.day)
        screening: Screening = decode(zlib.decompress(packed), Screening)
        return screening

    def outlook(self) -> Outlook | None:
        return self.db.cached("outlook", self._outlook.first)

    def set_outlook(self, outlook: Outlook) -> None:
        self._outlook.put(1, outlook)
        self.db.cache["outlook"] = outlook

    def add_decisions(self, signals: Signals, held: Decisions, watched: Decisions) -> None:
        """Entries and exits are added. The others replace the day's earlier ones."""
        if not self.keeps_explanations:
            return
        day, reset = signals.day, signals.reset
        with self.db.transaction():
            for table, choice in ((held, Choice.EXIT), (watched, Choice.ENTER)):
                for row in table.rows_of(choice):
                    self._decisions.add((day, table.row(row)))
            if held.pairs:
                self._mornings.put((day, True), pack(day, held, None, None))
            if reset and reset.pairs:
                self._mornings.put(
                    (day, False), pack(day, watched, reset.day, self._legs_of(reset))
                )

    def add_forecast(self, forecast: BookForecast) -> None:
        self._forecasts.put(forecast.day, forecast)

    def forecasts(self, last: int = -1) -> list[BookForecast]:
        """Oldest first."""
        return self._forecasts.select("ORDER BY day DESC LIMIT ?", last)[::-1]

    def decisions(self, day: date) -> list[Decision]:
        """A day's decisions: those on trades first, then those on watched pairs, best first."""
        found = [decision for _, decision in self._decisions.select("WHERE day = ?", day)]
        ranks: dict[tuple[str, str], int] = {}
        for packed in self._mornings.select("WHERE day = ?", day):
            table = self._unpacked(packed)
            found += table.rows()
            if not packed.is_held:
                ranks = {pair.key: rank for rank, pair in enumerate(table.pairs)}

        def place(decision: Decision) -> tuple[bool, int]:
            if decision.choice in (Choice.HOLD, Choice.EXIT):
                return False, decision.trade_id or 0
            return True, ranks.get(decision.key, 0)

        return sorted(found, key=place)

    def entries_and_exits(self, y: str, x: str) -> list[Decision]:
        """Of the pair, in either order."""
        condition = "WHERE (y, x) IN (VALUES (?, ?), (?, ?)) AND choice IN ('enter', 'exit')"
        return [one for _, one in self._decisions.select(f"{condition} ORDER BY id", y, x, x, y)]

    def reason_counts(
        self, choice: Choice, first: date = date.min, last: date = date.max
    ) -> dict[Reason, int]:
        """How often each reason led to this choice, the commonest first."""
        within = "WHERE day BETWEEN ? AND ?"
        sql = f"SELECT reason, count(*) FROM decisions {within} AND choice = ? GROUP BY 1"
        counts = Counter({Reason(why): n for why, n in self.db.execute(sql, first, last, choice)})
        mornings = self.db.execute(f"SELECT codes FROM mornings {within}", first, last)
        packed = b"".join(codes for (codes,) in mornings)
        by_code = np.bincount(np.frombuffer(packed, CODE))[1:].tolist()
        for (chosen, reason), count in zip(OUTCOMES, by_code, strict=False):
            if chosen is choice and count:
                counts[reason] += count
        return dict(counts.most_common())

    def _unpacked(self, packed: Packed) -> Decisions:
        if packed.reset_day is None:
            ids = np.frombuffer(packed.trade_ids, INDEX).tolist()
            rows = self.db.rows(f"SELECT * FROM trades WHERE id IN ({', '.join(map(str, ids))})")
            pairs = {row["id"]: msgspec.convert(row, Pair) for row in rows}
            return unpack(packed, [pairs[trade_id] for trade_id in ids], None)
        (reset,) = self._resets.select("WHERE day = ?", packed.reset_day)
        return unpack(packed, reset.pairs, self._legs_of(reset))

    def _legs_of(self, reset: Reset) -> Legs:
        if self._legs is None or self._legs[0] is not reset:
            self._legs = (reset, Legs.of(reset.pairs))
        return self._legs[1]
