"""The user's own pairs from a file: for good, as a list on each of some dates, or as spells."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import compress, dropwhile
from pathlib import Path

import numpy as np

from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.columns import find_columns
from bot.market.dates import NO_DAY
from bot.market.lists import Spells, headed, lines, list_tables, spell_days
from bot.market.symbols import looks_like_ticker
from bot.market.tables import Row, as_path, reading

_STEMS = ("symbol", "ticker", "stock", "asset", "leg", "pair")
# The names of a pair's column, or of its two.
_HEADERS = [
    ("y", "x"),
    *((stem + a, stem + b) for stem in _STEMS for a, b in ("12", "ab", "yx")),
    ("first", "second"),
    ("pair",),
    ("pairs",),
]
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d|(19|20)\d{6}$")


@dataclass(frozen=True, eq=False)
class PairList(Spells):
    pairs: list[tuple[str, str]]  # each in alphabetical order

    def on(self, day: date | None) -> list[tuple[str, str]]:
        """In the file's order and once each. None stands for any day."""
        return list(dict.fromkeys(compress(self.pairs, self.holding(day).tolist())))


def own_symbols(settings: Settings, day: date | None = None) -> list[str] | None:
    """The symbols to which the user confines that day's reset, if any."""
    if settings.selection.pairs_file is None:
        return settings.own_symbols() or None
    symbols = {s for pair in read_pairs(settings.selection.pairs_file).on(day) for s in pair}
    return sorted(symbols.intersection(settings.universe.symbols or symbols))


def read_pairs(source: str | Path) -> PairList:
    """It is read again whenever it has changed."""
    path = as_path(source)
    with reading(path):
        status = path.stat()
        return _read(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _read(path: Path, *version: int) -> PairList:
    tables = list_tables(path)
    if not (found := headed(tables, _columns)):
        rows = list(dropwhile(lambda row: _is_title(row[1]), lines(tables[0])))
        never = np.full(len(rows), NO_DAY)
        return PairList(never, never, _pairs(rows, "; more columns need a header, as y,x,date"))
    cells, names = found
    if {"date", "start", "end"}.isdisjoint(cells.column_names):
        # Dates that were passed over would let a replay trade each pair before it was chosen.
        head = next(table.head for table in tables if names in table.head)
        first_rows = list(filter(any, head[head.index(names) :]))[:2]
        for name, *texts in zip(*first_rows, strict=False):
            if "date" in name.lower() or any(map(_DATE.match, texts)):
                raise InputError(f"if {name!r} dates the pairs, name it date, or start or end")
    legs = (cells[leg].to_pylist() for leg in ("y", "x") if leg in cells.column_names)
    texts = [",".join(filter(None, row)) for row in zip(*legs, strict=True)]
    pairs = _pairs(list(zip(cells["row"].to_pylist(), texts, strict=True)), "")
    return PairList(*spell_days(cells, names), pairs)


def _columns(names: Row) -> dict[str, int]:
    """The positions of y and x, or of the pair as y, and of their dates."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    legs = next((header for header in _HEADERS if set(header) <= set(plain)), ())
    if not legs:
        return {}
    start, end, day = (find_columns(names, role) for role in ("start", "end", "date"))
    if day and end and not start:
        start = {"start": day["date"]}
    return dict(zip("yx", map(plain.index, legs), strict=False)) | (start | end or day)


def _is_title(line: str) -> bool:
    return not re.search("[/,]", line) and line not in (line.upper(), line.lower())


def _pairs(rows: list[tuple[int, str]], way_out: str) -> list[tuple[str, str]]:
    pairs = []
    for number, line in rows:
        line = line.partition("#")[0].strip()
        legs = re.split(r"[,;\t]", line)
        if len(legs) == 1:
            legs = line.split("/") if "/" in line else line.split()
        symbols = sorted(set(map(normal_symbol, legs)))
        # Under a header, a symbol may be anything, such as a PERMNO.
        fits = all(looks_like_ticker(s) if way_out else s and " " not in s for s in symbols)
        if not (len(legs) == len(symbols) == 2 and fits):
            raise InputError(
                f"row {number}: {line[:50]!r} is not two different symbols, such as KO/PEP{way_out}"
            )
        pairs.append((checked_symbol(symbols[0]), checked_symbol(symbols[1])))
    if not pairs:
        raise InputError("it lists no pairs")
    return pairs
