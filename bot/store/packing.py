"""A morning's decisions that moved no shares, packed as arrays.

Every watched pair keeps its choice, reason, z and closes. The other numbers are kept for held
trades and for pairs with a signal; on a short watch list, for all. They are single precision.
What the joint portfolio made of each pair on a long list is kept in half precision.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from bot.core.decision import NO_DECISION, Choice, Decisions
from bot.core.pair import Pair
from bot.core.record import Record

SHORT_WATCH_LIST = 100
CODE, NUMBER, INDEX = np.dtype("<u2"), np.dtype("<f4"), np.dtype("<u4")
WORTH, WORTHS = np.dtype("<f2"), ("gain", "risk", "hurdle", "overlap")


class Legs(Record, frozen=True):
    """A list of pairs has far fewer symbols than legs, so closes are stored by symbol."""

    symbols: NDArray[np.intp]  # of each leg: every y, then every x
    first: NDArray[np.intp]  # for each symbol, its first leg

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        names = [pair.y for pair in pairs] + [pair.x for pair in pairs]
        places = {name: place for place, name in enumerate(sorted(set(names)))}
        symbols = np.array([places[name] for name in names], np.intp)
        _, first = np.unique(symbols, return_index=True)
        return cls(symbols, first)


class Packed(Record, frozen=True):
    day: date
    is_held: bool  # the rows are held trades; otherwise the pairs of a reset, in its order
    reset_day: date | None
    trade_ids: bytes
    codes: bytes
    z: bytes
    closes: bytes
    detailed: bytes  # the rows that have the following; empty for all of them
    sides: bytes
    names: str
    numbers: bytes  # names x detailed rows
    worths: bytes  # the sides and then WORTHS, x all rows; empty if `numbers` has them


def pack(day: date, decisions: Decisions, reset_day: date | None, legs: Legs | None) -> Packed:
    """`legs` are those of the reset's pairs. Held trades have none."""
    numbers, codes, sides = dict(decisions.numbers), decisions.codes.copy(), decisions.sides
    codes[decisions.chose(Choice.ENTER if legs else Choice.EXIT)] = NO_DECISION
    z, closes, detailed, worths = numbers.pop("z", ()), b"", b"", b""
    columns: Any = numbers.values()
    if legs and len(codes) > SHORT_WATCH_LIST and "close_y" in numbers:
        both = np.concatenate([numbers.pop("close_y"), numbers.pop("close_x")])
        closes = both[legs.first].astype(NUMBER).tobytes()
        if "overlap" in numbers:
            worths = np.array([sides, *map(numbers.pop, WORTHS)], WORTH).tobytes()
        rows = decisions.chose(Choice.SKIP).nonzero()[0]
        detailed, sides = rows.astype(INDEX).tobytes(), sides[rows]
        columns = [column[rows] for column in numbers.values()]
    return Packed(
        day=day,
        is_held=legs is None,
        reset_day=reset_day,
        trade_ids=b"" if legs else decisions.trade_ids.astype(INDEX).tobytes(),
        codes=codes.astype(CODE).tobytes(),
        z=np.asarray(z, NUMBER).tobytes(),
        closes=closes,
        detailed=detailed,
        sides=sides.tobytes(),
        names=" ".join(numbers),
        numbers=np.array(list(columns), NUMBER).tobytes(),
        worths=worths,
    )


def unpack(packed: Packed, pairs: Sequence[Pair], legs: Legs | None) -> Decisions:
    codes = np.frombuffer(packed.codes, CODE)
    count, names = len(codes), packed.names.split()
    rows: Any = np.frombuffer(packed.detailed, INDEX) if packed.closes else slice(None)
    sides, table = np.zeros(count, np.int8), np.full((len(names), count), np.nan)
    sides[rows] = np.frombuffer(packed.sides, np.int8)
    if names and packed.sides:
        table[:, rows] = np.frombuffer(packed.numbers, NUMBER).reshape(len(names), -1)
    numbers = dict(zip(names, table, strict=True))
    if packed.z:
        numbers["z"] = np.frombuffer(packed.z, NUMBER).astype(float)
    if packed.worths:
        sides[:], *worths = np.frombuffer(packed.worths, WORTH).astype(float).reshape(-1, count)
        numbers.update(zip(WORTHS, worths, strict=True))
    if packed.closes and legs:
        closes = np.frombuffer(packed.closes, NUMBER)[legs.symbols].astype(float)
        numbers["close_y"], numbers["close_x"] = closes[:count], closes[count:]
    trade_ids = np.frombuffer(packed.trade_ids, INDEX) if packed.is_held else np.zeros(count)
    return Decisions(pairs, codes, sides, trade_ids.astype(np.int64), numbers)


def gather(
    mornings: Sequence[Packed],
    morning: NDArray[np.intp],
    row: NDArray[np.intp],
    names: Sequence[str],
    legs: Legs | None,
) -> tuple[NDArray[np.uint16], NDArray[np.float64]]:
    """The code and the named numbers at each (`morning`, `row`), with no morning unpacked."""

    def joined(field: str, kind: np.dtype[Any]) -> tuple[NDArray[Any], ...]:
        """All of its values, and where each row's morning starts in them, and how many it has."""
        blobs = [getattr(packed, field) for packed in mornings]
        sizes = np.array([*map(len, blobs)]) // kind.itemsize
        return np.frombuffer(b"".join(blobs), kind), (sizes.cumsum() - sizes), sizes

    def take(field: tuple[NDArray[Any], ...], places: Any, known: Any = True) -> NDArray[Any]:
        values, starts, sizes = field
        found, known = np.full(len(row), np.nan), known & (sizes[morning] > 0)
        found[known] = values[(starts[morning] + places)[known]]
        return found

    codes, closes = joined("codes", CODE), joined("closes", NUMBER)
    (detailed, starts, sizes), counts = joined("detailed", INDEX), codes[-1]
    # A row's place among the detailed ones, found by a key that grows over all mornings.
    keys = np.append((np.arange(len(mornings)).repeat(sizes) << 32) + detailed, 1 << 62)
    places, is_brief = np.searchsorted(keys, (morning << 32) + row), closes[-1][morning] > 0
    is_detailed = ~is_brief | (keys[places] == (morning << 32) + row)
    places = np.where(is_brief, places - starts[morning], row)
    lengths, numbers = (
        np.where(is_brief, sizes[morning], counts[morning]),
        joined("numbers", NUMBER),
    )

    layouts, layout = np.unique([packed.names for packed in mornings], return_inverse=True)
    found = {}
    for name in names:
        lines = [own.index(name) if name in own else -1 for own in map(str.split, layouts)]
        line = np.array(lines)[layout[morning]]
        found[name] = take(numbers, line * lengths + places, is_detailed & (line >= 0))
    worths = joined("worths", WORTH)
    for place, name in enumerate(WORTHS, 1):
        if name in found:
            halves = take(worths, place * counts[morning] + row)
            found[name] = np.where(worths[-1][morning] > 0, halves, found[name])
    found["z"] = take(joined("z", NUMBER), row)
    if legs:
        for name, symbols in zip(("close_y", "close_x"), legs.symbols.reshape(2, -1), strict=True):
            found[name] = np.where(is_brief, take(closes, symbols[row]), found[name])
    return take(codes, row).astype(CODE), np.column_stack([found[name] for name in names])


def encode(record: Record) -> bytes:
    """Any record, with its arrays at full precision."""

    def plain(array: NDArray[Any]) -> object:
        return array.dtype.str, array.shape, array.tobytes()

    return msgspec.msgpack.encode(record, enc_hook=plain)


def decode(content: bytes, kind: type) -> Any:
    def array(_: type, plain: Any) -> NDArray[Any]:
        dtype, shape, values = plain
        # A copy can be written: for a read-only array, numba would compile each kernel again.
        return np.frombuffer(values, dtype).reshape(shape).copy()

    return msgspec.msgpack.decode(content, type=kind, dec_hook=array)
