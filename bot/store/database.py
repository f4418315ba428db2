"""The SQLite connection: transactions, records by column name, and a cache of what was read."""

import json
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import date
from functools import cached_property, lru_cache
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from bot.core.files import replacing

if TYPE_CHECKING:
    import sqlite_utils

T = TypeVar("T")
Row = dict[str, Any]
Columns = dict[str, Iterable[Any]]
_INNER = nullcontext()


@lru_cache(maxsize=64, typed=True)
def _iso(when: date | None) -> str | None:
    return None if when is None else when.isoformat()


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


# By the first word of a column's declared type. sqlite3's own adapters are shared by the whole
# process, so they would change a notebook's other connections.
_ENCODERS: dict[str, Callable[[Any], Any]] = {"DAY": _iso, "MOMENT": _iso, "JSON": _json}


class Database:
    """Saved records are written when their transaction commits, or when SQL is about to read them.

    A replay's database need not be durable, so has no transactions: it keeps what it works on in
    the cache, and writes each trade once instead of each day.
    """

    def __init__(self, path: Path | str, is_durable: bool = True) -> None:
        """`path` may be a `file:` URI."""
        # The scheduler's worker thread takes the connection over; two threads never share it.
        self.connection = sqlite3.connect(
            path, timeout=30, isolation_level=None, check_same_thread=False, uri=True
        )
        self.is_durable = is_durable
        self.connection.execute(f"PRAGMA foreign_keys = {self.is_durable}")
        self.cache: dict[str, Any] = {}
        self.unwritten: dict[Table[Any], dict[Hashable, Any]] = {}
        self._columns: dict[str, list[Row]] = {}

    @cached_property
    def utils(self) -> "sqlite_utils.Database":
        import sqlite_utils  # it imports pandas, which commands that only read can do without

        return sqlite_utils.Database(self.connection, execute_plugins=False)

    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing. An inner transaction is part of the outer one."""
        if self.is_durable and not self.connection.in_transaction:
            return self._outer_transaction()
        return _INNER

    @contextmanager
    def _outer_transaction(self) -> Iterator[None]:
        # Begun deferred, it would fail at once if another process wrote after our first read.
        self.connection.execute("BEGIN IMMEDIATE")
        try:
            self.connection.execute("PRAGMA defer_foreign_keys = ON")
            yield
            self.flush()
            self.commit()
        except BaseException:
            self.cache.clear()
            self.unwritten.clear()
            self.connection.rollback()
            raise

    def skip_syncing(self) -> None:
        """Stay safe from a killed process, but not from a power cut. For simulations."""
        self.connection.execute("PRAGMA synchronous = OFF")

    def commit(self) -> None:
        self.connection.commit()

    def cached(self, name: str, load: Callable[[], T]) -> T:
        """Only the lock's holder changes the book, so what it has read stays true."""
        try:
            value: T = self.cache[name]
        except KeyError:
            value = self.cache[name] = load()
        return value

    def flush(self, sql: str | None = None) -> None:
        """Write the records that a statement may be about, or all of them."""
        for table in [table for table in self.unwritten if sql is None or table.name in sql]:
            table.write(list(self.unwritten.pop(table).values()))

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        self.flush(sql)
        values = [_iso(value) if isinstance(value, date) else value for value in parameters]
        return self.connection.execute(sql, values)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        cursor = self.execute(sql, *parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=False)) for row in cursor]

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, *parameters).fetchall()
        return rows[0][0] if rows else None

    def write(self, sql: str, *parameters: object) -> int:
        """Run one statement, and give the id of the row that it inserted."""
        return self.execute(sql, *parameters).lastrowid or 0

    def columns(self, table: str) -> list[Row]:
        if table not in self._columns:
            self._columns[table] = self.rows("SELECT * FROM pragma_table_info(?)", table)
        return self._columns[table]

    def upsert(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert rows, by column name, in place of any that have the same key."""
        if rows:
            self.upsert_columns(table, {name: map(itemgetter(name), rows) for name in rows[0]})

    def upsert_columns(self, table: str, cells: Mapping[str, Iterable[Any]]) -> None:
        """The same from columns. Those that the table lacks are left out."""
        columns = [column for column in self.columns(table) if column["name"] in cells]
        names = [f'"{column["name"]}"' for column in columns]
        sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        if keys := ", ".join(column["name"] for column in columns if column["pk"]):
            # Not INSERT OR REPLACE: its delete would search every table that refers to this one.
            changes = ", ".join(f"{name} = excluded.{name}" for name in names)
            sql += f" ON CONFLICT ({keys}) DO UPDATE SET {changes}"
        values: list[Iterable[Any]] = []
        for column in columns:
            encode = _ENCODERS.get(column["type"].partition(" ")[0])
            values.append(map(encode, cells[column["name"]]) if encode else cells[column["name"]])
        self.connection.executemany(sql, zip(*values, strict=True))

    def check(self) -> None:
        """Read every page, and raise if one is damaged."""
        if (finding := self.value("PRAGMA quick_check(1)")) != "ok":
            raise sqlite3.DatabaseError(" ".join(finding.split()))

    def copy_to(self, path: Path) -> None:
        """A consistent copy, which appears whole or not at all."""
        self.flush()
        with replacing(path) as draft, closing(sqlite3.connect(draft)) as copy:
            self.connection.backup(copy)
            copy.execute("PRAGMA journal_mode = WAL")


class Table(Generic[T]):
    """Records in a table whose columns have the names of their fields."""

    def __init__(self, db: Database, name: str, kind: type[T]) -> None:
        self.db, self.name, self.kind = db, name, kind

    def put(self, key: Hashable, record: T) -> None:
        """Save a record, in place of any earlier one that has this key."""
        db = self.db
        if db.is_durable and not db.connection.in_transaction:
            with db.transaction():
                self.put(key, record)
        elif self in db.unwritten:
            db.unwritten[self][key] = record
        else:
            db.unwritten[self] = {key: record}

    def add(self, record: T) -> None:
        self.put(len(self.db.unwritten.get(self, ())), record)

    def select(self, condition: str = "", *parameters: object) -> list[T]:
        rows = self.db.rows(f"SELECT * FROM {self.name} {condition}", *parameters)
        for column in self.db.columns(self.name):
            if column["type"].startswith("JSON"):
                name = column["name"]
                for row in rows:
                    row[name] = json.loads(row[name] or "null")
        return self.read(rows)

    def first(self, condition: str = "", *parameters: object) -> T | None:
        return next(iter(self.select(f"{condition} LIMIT 1", *parameters)), None)

    def read(self, rows: list[Row]) -> list[T]:
        return msgspec.convert(rows, list[self.kind], strict=False)  # type: ignore[name-defined]

    def write(self, records: Sequence[T]) -> None:
        self.db.upsert_columns(self.name, self.cells(records))

    def cells(self, records: Sequence[T]) -> Columns:
        return columns_of(records)


def columns_of(records: Sequence[Any], *properties: str) -> Columns:
    """The fields of records of one kind, and those properties. Each is read only if it is used."""
    names = (*records[0].__struct_fields__, *properties)
    return {name: map(attrgetter(name), records) for name in names}
