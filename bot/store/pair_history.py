"""Chosen pairs' decisions over all mornings, as arrays. Each stored morning is read once."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bot.core.decision import CODES, Choice
from bot.core.record import Record
from bot.store.database import Database
from bot.store.packing import INDEX, Legs, Packed, gather

Key = tuple[str, str]
Columns = dict[str, NDArray[Any]]
READINGS = ("close_y", "close_x", "spread", "state", "centre", "width", "threshold", "z", *"ABCD")
WORTHS = ("gain", "risk", "hurdle")
NUMBERS = (*READINGS, *WORTHS)
ON_TRADES = [code for (choice, _), code in CODES.items() if choice in (Choice.HOLD, Choice.EXIT)]

_WANTED = "(SELECT key AS place, json_extract(value, '$[0]') AS y, json_extract(value, '$[1]') AS x"
_WANTED += " FROM json_each(?))"
_AT_ONCE = 250  # mornings, which bounds the memory


class PairHistory(Record, frozen=True):
    """A row for each decision, oldest first. Where a morning has two, the trade's is first."""

    days: NDArray[np.datetime64]
    codes: NDArray[np.uint16]
    numbers: NDArray[np.float64]  # a column for each of `NUMBERS`; NaN where it was not kept


Histories = dict[Key, PairHistory]


class _Watched(Record, frozen=True):
    y: str
    x: str


def pair_histories(db: Database, keys: Sequence[Key], most_rows: float = np.inf) -> Histories:
    """Of the pairs that have any, in order. Those after the first `most_rows` may be left out."""
    resets = _resets(db, keys)
    sizes = np.zeros(len(keys))
    counts = dict(db.execute("SELECT reset_day, count(*) FROM mornings GROUP BY 1"))
    for day, (_, places) in resets.items():
        sizes[places[places >= 0]] += counts.get(day, 0)
    keys = keys[: int(np.searchsorted(sizes.cumsum(), most_rows)) + 1]

    wanted = json.dumps(keys)
    parts = [*_with_own_rows(db, wanted), *_held(db, wanted), *_watched(db, resets, len(keys))]
    if not parts:
        return {}
    rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort((~np.isin(rows["code"], ON_TRADES), rows["day"], rows["place"]))
    order = order[rows["code"][order] > 0]
    by_pair = np.split(order, np.searchsorted(rows["place"][order], range(1, len(keys))))
    return {
        key: PairHistory(rows["day"][own], rows["code"][own], rows["numbers"][own])
        for key, own in zip(keys, by_pair, strict=True)
        if len(own)
    }


def _resets(db: Database, keys: Sequence[Key]) -> dict[str, tuple[list[Any], NDArray[np.intp]]]:
    """By day: each reset's pairs, and their places in `keys`, or -1."""
    places, decoder = {key: n for n, key in enumerate(keys)}, msgspec.json.Decoder(list[_Watched])
    found = {}
    # For one pair, finding its text is far quicker than decoding every reset.
    few = keys if len(keys) <= 2 else ()
    texts = [msgspec.json.encode(_Watched(*key)).removesuffix(b"}") for key in few]
    for day, listed in db.execute("SELECT day, CAST(pairs AS BLOB) FROM resets"):
        if not few or any(text in listed for text in texts):
            pairs = decoder.decode(listed)
            found[day] = pairs, np.array([places.get((p.y, p.x), -1) for p in pairs], np.intp)
    return found


def _with_own_rows(db: Database, wanted: str) -> Iterator[Columns]:
    columns = ", ".join([*READINGS, *(f"json_extract(numbers, '$.{name}')" for name in WORTHS)])
    sql = f"SELECT place, day, choice, reason, {columns} FROM {_WANTED}"
    if rows := db.execute(f"{sql} JOIN decisions USING (y, x) ORDER BY id", wanted).fetchall():
        places, days, choices, reasons, *numbers = zip(*rows, strict=True)
        codes = [CODES[outcome] for outcome in zip(choices, reasons, strict=True)]
        yield _columns(places, days, codes, np.array(numbers, float).T)


def _held(db: Database, wanted: str) -> Iterator[Columns]:
    trades = f"{_WANTED} JOIN trades USING (y, x)"
    places = dict(db.execute(f"SELECT id, place FROM {trades}", wanted))
    spans = "mornings ON day > entered AND day <= coalesce(exited, '9999')"
    condition = f"is_held AND day IN (SELECT day FROM {trades} CROSS JOIN {spans})"
    for days, mornings in _mornings(db, condition, wanted):
        ids = [np.frombuffer(packed.trade_ids, INDEX) for packed in mornings]
        starts, every = np.cumsum([0, *map(len, ids)]), np.concatenate(ids)
        chosen = np.isin(every, list(places)).nonzero()[0]
        morning = np.searchsorted(starts, chosen, "right") - 1
        found = gather(mornings, morning, chosen - starts[morning], NUMBERS, None)
        yield _columns([places[n] for n in every[chosen].tolist()], days[morning], *found)


def _watched(
    db: Database, resets: dict[str, tuple[list[Any], NDArray[np.intp]]], count: int
) -> Iterator[Columns]:
    for day, (pairs, places) in resets.items():
        if len(chosen := ((places >= 0) & (places < count)).nonzero()[0]):
            legs = Legs.of(pairs)
            for days, mornings in _mornings(db, "reset_day = ?", day):
                morning, row = (a.ravel() for a in np.meshgrid(np.arange(len(days)), chosen))
                found = gather(mornings, morning, row, NUMBERS, legs)
                yield _columns(places[row], days[morning], *found)


def _mornings(
    db: Database, condition: str, parameter: str
) -> Iterator[tuple[NDArray[np.datetime64], list[Packed]]]:
    columns = ", ".join(Packed.__struct_fields__)
    rows = db.execute(f"SELECT {columns} FROM mornings WHERE {condition}", parameter)
    while batch := [Packed(*row) for row in rows.fetchmany(_AT_ONCE)]:
        yield np.array([packed.day for packed in batch], "M8[D]"), batch


def _columns(places: Any, days: Any, codes: Any, numbers: Any) -> Columns:
    places, days = np.asarray(places, np.intp), np.asarray(days, "M8[D]")
    return {"place": places, "day": days, "code": np.asarray(codes, np.uint16), "numbers": numbers}
