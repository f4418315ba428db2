"""Split a text file into cells, with Arrow's CSV parser. Every row keeps its place."""

import gzip
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bot.core.errors import InputError
from bot.market.columns import role_of
from bot.market.limits import LIMITS, check_limit

HEAD_ROWS = 50
CHUNK = 8_000_000  # characters parsed at a time, so that unwanted columns never pile up


def text_batches(path: Path) -> Iterator[pa.Table]:
    """Rows of text in columns named 0, 1 and so on. A cell that a short row lacks is null."""
    chunks, rows = _chunks(path), 0
    first = next(chunks, "")
    if "\0" in first[:20]:
        raise InputError("not UTF-8 text: save it as 'CSV UTF-8'")
    lines = [re.sub(r'"[^"]*"', "", line) for line in first.split("\n", HEAD_ROWS)[:HEAD_ROWS]]
    lines = [line for line in lines if re.search(r"[\t|;,]", line)] or [""]
    mark = _separator(lines)
    width = sorted(line.count(mark) + 1 for line in lines)[len(lines) // 2]
    for text in chain([first], chunks):
        if '"' in text:  # Arrow sees a quote only at the very start of a cell.
            text = re.sub(f'{re.escape(mark)} +"', f'{mark}"', text)
        batch = _parse(text.removesuffix("\n") + "\n\n", mark, width)
        rows += len(batch) - 1
        check_limit("rows", rows)
        if any(column[-1].as_py() for column in batch.columns):
            # It has swallowed the empty row that was added above.
            raise InputError(f"row {rows + 1}: a quote is never closed")
        yield batch[:-1]


def _separator(lines: list[str]) -> str:
    """That of a header with two known names, or else the one that half of the lines have."""
    for line in lines:
        cells = [] if re.search(r"\d\d", line[:200]) else re.split(r"[\t|;,]", line[:200])
        if sum(bool(role_of(cell)) for cell in cells) > 1:
            lines = [line]
            break
    # Commas come last, as they also stand in names and numbers.
    return next((m for m in "\t|;" if 2 * sum(m in line for line in lines) >= len(lines)), ",")


def _parse(text: str, mark: str, width: int) -> pa.Table:
    """Arrow takes rows of one width, so those of each other width are parsed on their own."""
    others: dict[int, dict[int, str]] = {}

    def set_aside(row: Any) -> str:
        others.setdefault(row.actual_columns, {})[row.number - 1] = row.text + "\n"
        return "skip"

    check_limit("cells in a row", width)
    data, names = text.encode(), [str(i) for i in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=mark,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if not others:
        return table
    places = [place for rows in others.values() for place in rows]
    count = len(table) + len(places)
    check_limit("cells in a table", count * max(others))
    parts = [_parse("".join(rows.values()), mark, cells) for cells, rows in others.items()]
    order = np.argsort(np.append(np.delete(np.arange(count), places), places), stable=True)
    return pa.concat_tables([table, *parts], promote_options="default").take(order)


def _chunks(path: Path) -> Iterator[str]:
    """The text in pieces that end with a row."""
    opener, size = gzip.open if path.suffix.lower() == ".gz" else open, 0
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(CHUNK):
            for _ in range(HEAD_ROWS):  # A quoted cell may run over several lines.
                text += file.readline(LIMITS["characters in a line"])
                check_limit("characters in a line", len(text) - text.rfind("\n") - 1)
                if '"' not in text or text.count('"') % 2 == 0:
                    break
            size += len(text)
            check_limit("bytes in a file", size)
            yield text
