"""Questions that only analytics and the views ask. None of them changes anything."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import lru_cache
from pathlib import Path
from sqlite3 import Cursor
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bot.core.money import Money
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.records import Event, Job, Run
from bot.core.sections import TradeParameters
from bot.store.packing import CODE, NUMBER, decode
from bot.store.store import Store, in_memory, refuse_unstarted, visit


class TradeMark(Record, frozen=True):
    """What a chart shows of a trade."""

    id: int
    entered: date
    side: int
    exited: date | None
    exit_reason: Reason | None
    pnl: Money


class Grouping(Record, frozen=True):
    """The clusters of a `Screening`, which are quick to read without the rest."""

    symbols: list[str]
    clusters: list[int]


@contextmanager
def snapshot(folder: Path) -> Iterator[Store]:
    """A visit that sees one moment, whatever the daemon commits meanwhile. It cannot write."""
    with visit(folder) as store:
        store.db.connection.execute("PRAGMA query_only = ON")
        store.db.connection.execute("BEGIN")
        yield store


def copy_of(folder: Path) -> Store:
    """The folder's results in memory, which stay as they are whatever the daemon does next."""
    with visit(folder) as store:
        refuse_unstarted(store, folder)
        return in_memory(store)


def revision(store: Store) -> tuple[object, ...]:
    """Changes whenever the results do.

    A close and a reset leave an event. A day that is put right later leaves none, but is no longer
    owed.
    """
    newest = (f"(SELECT max(rowid) FROM {table})" for table in ("events", "trades", "fills"))
    sql = f"SELECT {', '.join(newest)}, prefix, unmarked, unbenchmarked FROM bot_state"
    outlook = store.db.value("SELECT outlook FROM outlook") or b""  # it may hold the coming reset
    return *(store.db.execute(sql).fetchone() or ()), zlib.crc32(outlook)


def sessions(store: Store) -> list[date]:
    """Every session whose close a morning has read: those booked, and the one before them."""
    anchor = "json_extract(pairs, '$[0].anchor')"
    first = store.db.value(f"SELECT {anchor} FROM resets ORDER BY day LIMIT 1")
    booked = [day for (day,) in store.db.execute("SELECT day FROM days")]
    return sorted(map(date.fromisoformat, {*booked, first} - {None}))


def close_before(store: Store, day: date) -> date:
    """`date.min` if there is none."""
    found = store.db.value("SELECT max(day) FROM days WHERE day < ?", day)
    return date.fromisoformat(found) if found else date.min


def first_and_last_close(store: Store) -> tuple[str | None, str | None]:
    first, last = store.db.execute("SELECT min(day), max(day) FROM days").fetchone()
    return first, last


def groupings(store: Store, last: date = date.max) -> Iterator[tuple[date, Grouping]]:
    """By the day of their reset, newest first."""
    sql = "SELECT day, screening FROM screenings WHERE day <= ? ORDER BY day DESC"
    for day, packed in store.db.execute(sql, last):
        yield date.fromisoformat(day), _grouping(packed)


@lru_cache(maxsize=256)  # each page of Selection lists every reset
def _grouping(screening: bytes) -> Grouping:
    grouping: Grouping = decode(zlib.decompress(screening), Grouping)
    return grouping


def latest_clusters(store: Store) -> dict[str, int]:
    """Of the stocks that the last reset put in one."""
    _, found = next(groupings(store), (None, Grouping([], [])))
    return {s: label for s, label in zip(found.symbols, found.clusters, strict=True) if label >= 0}


def trade_parameters(store: Store) -> dict[int, TradeParameters]:
    store.db.flush("trades")
    rows = store.db.execute("SELECT id, settings FROM trade_parameters")
    return {key: TradeParameters.model_validate_json(settings) for key, settings in rows}


def equity_and_pnl(store: Store) -> list[tuple[Money, Money]]:
    """At every close, oldest first."""
    return store.db.execute("SELECT equity, pnl FROM days ORDER BY day").fetchall()


def last_settled(store: Store, job: Job, until: date = date.max) -> Run | None:
    """The latest day on which this job was done, or missed for good."""
    condition = "WHERE day <= ? AND job = ? AND outcome IN ('done', 'partial', 'missed')"
    return next(
        iter(store.journal.find_runs(f"{condition} ORDER BY day DESC LIMIT 1", until, job)), None
    )


def failed_runs(store: Store, after: date) -> list[Run]:
    return store.journal.find_runs("WHERE day > ? AND outcome = 'failed'", after)


def latest_events(store: Store, count: int) -> list[Event]:
    """Newest first, without the daily summaries."""
    # Looking only so far back keeps this quick after years in which nothing else happened.
    recent = "id > (SELECT max(id) FROM events) - 500"
    condition = f"WHERE {recent} AND kind != 'summary' ORDER BY id DESC LIMIT ?"
    return store.journal.find_events(condition, count)


def events_about(store: Store, subjects: Sequence[str], first: date, last: date) -> list[Event]:
    condition = f"WHERE day BETWEEN ? AND ? AND subject IN ({', '.join('?' * len(subjects))})"
    return store.journal.find_events(f"{condition} ORDER BY id", first, last, *subjects)


def unsent_alerts(store: Store, only_refused: bool = False) -> int:
    store.db.flush("events")
    sql = (
        "SELECT count(DISTINCT id) FROM outbox JOIN receivers USING (digest) WHERE is_failing >= ?"
    )
    return int(store.db.value(sql, only_refused))


def funnels(store: Store) -> dict[date, dict[str, int]]:
    rows = store.db.execute("SELECT day, funnel FROM resets ORDER BY day")
    return {date.fromisoformat(day): json.loads(funnel) for day, funnel in rows}


def z_counts(store: Store, step: float, limit: float, *span: date) -> dict[float, int]:
    """Readings by the middle of their bin of z. Those beyond the limit count in the last bins."""
    last = round(2 * limit / step) - 1
    counts = np.zeros(last + 1, int)

    def add(z: NDArray[Any]) -> None:
        bins = ((z[np.isfinite(z)] + limit) / step).clip(0, last).astype(int)
        counts[:] += np.bincount(bins, minlength=last + 1)

    span, within = span or (date.min, date.max), "WHERE day BETWEEN ? AND ?"
    moves = store.db.execute(f"SELECT z FROM decisions {within}", *span)
    add(np.array(moves.fetchall(), float).ravel())
    mornings = store.db.execute(f"SELECT codes, z FROM mornings {within} AND length(z)", *span)
    while batch := mornings.fetchmany(500):
        codes, z = (b"".join(column) for column in zip(*batch, strict=True))
        add(np.frombuffer(z, NUMBER)[np.frombuffer(codes, CODE) > 0])
    return {(index + 0.5) * step - limit: n for index, n in enumerate(counts.tolist()) if n}


def days(store: Store) -> Cursor:
    """This and the next two have the columns of the CSV files, with money still as `Money`."""
    return store.db.execute(
        "SELECT day AS date, equity, pnl, cost, borrow, dividends, unbooked, account_equity,"
        " long_value, short_value, open_trades, drawdown, benchmark_return, suspect"
        " FROM days ORDER BY day"
    )


def filled_orders(store: Store) -> Cursor:
    return store.db.execute(
        "SELECT day AS date, symbol, iif(filled > 0, 'buy', 'sell') AS side, abs(filled) AS qty,"
        " price, reference AS quote, iif(status = 'booked', message, 'order') AS kind, id"
        " FROM orders WHERE filled ORDER BY day, symbol, created, rowid"
    )


def trades(store: Store) -> Cursor:
    return store.db.execute(
        "SELECT entered AS entry_date, exited AS exit_date, l.symbol AS long, s.symbol AS short,"
        " l.entry_value AS long_value, s.entry_value AS short_value, pnl, exit_reason, id,"
        " y || '/' || x AS pair, stage, entry_z, trades.cost AS cost, borrow, dividends, suspect"
        " FROM trades JOIN lots l ON l.trade_id = id AND l.leg = (side <= 0)"
        " JOIN lots s ON s.trade_id = id AND s.leg = (side > 0) ORDER BY id"
    )


def net_fills(store: Store, first: date, last: date) -> list[str]:
    """`day,symbol,shares`, sorted."""
    sql = "SELECT day || ',' || symbol || ',' || sum(filled) FROM orders"
    sql += " WHERE day BETWEEN ? AND ? GROUP BY day, symbol HAVING sum(filled) ORDER BY day, symbol"
    return [line for (line,) in store.db.execute(sql, first, last)]


def traded_pairs(store: Store) -> dict[str, tuple[str, str]]:
    """By name."""
    return {f"{y}/{x}": (y, x) for y, x in store.db.execute("SELECT DISTINCT y, x FROM trades")}


def trade_marks(store: Store, y: str, x: str) -> list[TradeMark]:
    columns = ", ".join(TradeMark.__struct_fields__)
    rows = store.db.rows(f"SELECT {columns} FROM trades WHERE y = ? AND x = ? ORDER BY id", y, x)
    return msgspec.convert(rows, list[TradeMark])


def cash_by_side(store: Store, first: date, last: date) -> tuple[Money, Money]:
    """What the fills of long lots and of short lots brought in, before costs."""
    long, both = store.db.execute(
        "SELECT sum(iif((side > 0) = (leg = 0), fills.cash + fills.cost, 0)),"
        " sum(fills.cash + fills.cost) FROM trades CROSS JOIN lots ON lots.trade_id = id"
        " JOIN fills USING (trade_id, symbol) WHERE day BETWEEN ? AND ?",
        first,
        last,
    ).fetchone()
    return (long, both - long) if both is not None else (0, 0)


def forecasts(store: Store) -> list[tuple[str, float, float, float, float]]:
    sql = "SELECT day, equity, gain, risk, factor_pnl FROM book_forecasts ORDER BY day"
    return store.db.execute(sql).fetchall()
