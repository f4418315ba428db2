"""Open a text file, a workbook, a parquet file or a frame as tables. All readers start here."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bot.core.errors import InputError
from bot.market.cells import matches
from bot.market.columns import role_of
from bot.market.limits import LIMITS, check_limit

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)
HEAD_ROWS = 50
CHUNK = 8_000_000  # characters parsed at a time, so that unwanted columns never pile up
_SEPARATORS = r"[\t|;,]"

Row = list[str]


@dataclass(frozen=True)
class Table:
    """A table whose first rows are known, and whose columns are read on demand."""

    head: list[Row]
    columns: Callable[[list[int], int], list[pa.ChunkedArray]]
    sheet: str = ""
    dated: list[int] | None = None  # A frame's columns of dates. Its `head` is only its names.

    def read(self, positions: Mapping[str, int], header: int) -> pa.Table:
        """These columns under a row of `head` (-1 for none), and `row`, as the user counts."""
        columns = self.columns(list(positions.values()), header)
        first = header + 2 if self.dated is None else 1
        rows = np.arange(first, first + len(columns[0]), dtype=np.int32)
        return pa.table([*columns, rows], [*positions, "row"])


@contextmanager
def reading(source: Path | pd.DataFrame) -> Iterator[None]:
    """Turn whatever goes wrong with a source into one line that starts with its name."""
    try:
        yield
    except (InputError, OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"{source_name(source)}: {cause[:400]}") from error


def as_path(text: str | os.PathLike[str]) -> Path:
    if not os.fspath(text) or "\0" in os.fspath(text):
        raise InputError(f"{os.fspath(text)!r} is not a path")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises on an unknown user)


def source_name(source: Path | pd.DataFrame) -> str:
    return " ".join(str(source).splitlines()) if isinstance(source, Path) else "the frame"


def open_tables(source: Path | pd.DataFrame) -> list[Table]:
    """One table, or one a sheet, less the empty."""
    if isinstance(source, pd.DataFrame):
        return [_frame(source)]
    check_limit("bytes in a file", source.stat().st_size)
    suffix = source.suffix.lower()
    if suffix in (*UNREAD_SUFFIXES, ".json", ".zip"):
        raise InputError(f"{suffix} files are not read: unpack or save it as CSV, xlsx or parquet")
    if suffix in PARQUET_SUFFIXES:
        return [_parquet(source)]
    tables = _sheets(source) if suffix in WORKBOOK_SUFFIXES else [_of_text(_csv(source))]
    return [table for table in tables if any(map(any, table.head))]


def _of_text(batches: Iterator[pa.Table], sheet: str = "") -> Table:
    """From batches of rows, in which a cell that a short row lacks is null."""
    first = next(batches)
    rows = zip(*first[:HEAD_ROWS].to_pydict().values(), strict=True)
    head = [[cell.strip() for cell in row if cell is not None] for row in rows]

    def columns(positions: list[int], header: int) -> list[pa.ChunkedArray]:
        chunks: list[list[pa.Array]] = [[] for _ in positions]
        row, width = header + 2, len(head[header]) if header >= 0 else first.num_columns
        for batch in chain([first[header + 1 :]], batches):
            for column in batch.columns[width:]:
                if (filled := matches(column, r"\S")).any():
                    raise InputError(
                        f"row {row + filled.argmax()} has more cells than the {width} of the "
                        "header: put quotes around a value that holds the separator"
                    )
            for i, found in zip(positions, chunks, strict=True):
                found += batch[i].chunks if i < batch.num_columns else [pa.nulls(len(batch), "str")]
            row += len(batch)
            check_limit("cells in a table", row * len(positions))
        return [pa.chunked_array(found, pa.string()) for found in chunks]

    return Table(head, columns, sheet)


def _csv(path: Path) -> Iterator[pa.Table]:
    chunks, rows = _chunks(path), 0
    first = next(chunks, "")
    if "\0" in first[:20]:
        raise InputError("not UTF-8 text: save it as 'CSV UTF-8'")
    lines = [re.sub(r'"[^"]*"', "", line) for line in first.split("\n", HEAD_ROWS)[:HEAD_ROWS]]
    lines = [line for line in lines if re.search(_SEPARATORS, line)] or [""]
    # A header that names two columns shows the separator, and otherwise a line amid the rest.
    line = next(filter(_names_columns, lines), lines[len(lines) // 2])
    mark = next((mark for mark in "\t|;" if mark in line), ",")  # Commas also stand in numbers.
    width = lines[len(lines) // 2].count(mark) + 1
    for text in chain([first], chunks):
        if '"' in text:  # Arrow sees a quote only at the very start of a cell.
            text = re.sub(f'{re.escape(mark)} +"', f'{mark}"', text)
        batch = _parse(text.removesuffix("\n") + "\n\n", mark, width)
        rows += len(batch) - 1
        check_limit("rows", rows)
        if any(column[-1].as_py() for column in batch.columns):  # It swallowed the added row.
            raise InputError(f"row {rows + 1}: a quote is never closed")
        yield batch[:-1]


def _names_columns(line: str) -> bool:
    cells = [] if re.search(r"\d\d", line[:200]) else re.split(_SEPARATORS, line[:200])
    return sum(bool(role_of(cell)) for cell in cells) > 1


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
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string())
        ),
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


def _sheets(path: Path) -> list[Table]:
    import openpyxl  # type: ignore[import-untyped]  # Slow to import, and seldom needed.

    tables, cells = [], 0
    try:
        with zipfile.ZipFile(path) as archive:
            check_limit("bytes in an unpacked workbook", sum(p.file_size for p in archive.filelist))
        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size.
                rows, width = [], 0
                for values in sheet.iter_rows(values_only=True):
                    rows.append(["" if value is None else str(value) for value in values])
                    width = max(width, len(values))
                    check_limit("cells in a workbook", cells + len(rows) * width)
                cells += len(rows) * width
                texts = {str(i): cs for i, cs in enumerate(zip_longest(*rows, fillvalue=""))}
                tables.append(_of_text(iter([pa.table(texts)]), sheet.title))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets every error of zip and XML parsing through.
        raise InputError(f"not a readable workbook ({error})") from error
    return tables


def _parquet(path: Path) -> Table:
    import pyarrow.parquet as pq  # Slow to import, as it brings every cloud's file system.

    metadata = pq.read_metadata(path)
    schema = metadata.schema.to_arrow_schema()
    check_limit("rows", metadata.num_rows)
    if _needs_pandas(schema):
        check_limit("cells in a table", metadata.num_rows * len(schema))
        try:
            return _frame(pd.read_parquet(path))
        except (ValueError, LookupError, TypeError) as error:  # from damaged metadata
            raise InputError(f"pandas cannot read it ({error!r})") from error

    def columns(positions: list[int], header: int) -> list[pa.ChunkedArray]:
        check_limit("cells in a table", metadata.num_rows * len(positions))
        fields = [schema.field(i) for i in positions]
        texts = [f.name for f in fields if f.type in (pa.string(), pa.large_string())]
        repetitive = [name for name in texts if role_of(name) in ("symbol", "date")]
        with pq.ParquetFile(path, read_dictionary=repetitive, pre_buffer=False) as file:
            # Threads would each keep their memory.
            table = file.read([field.name for field in fields], use_threads=False)
        table.validate(full=True)
        return [table[field.name] for field in fields]

    names = [re.sub(r"^__index_level_\d+__$", "", name).strip() for name in schema.names]
    dated = [i for i, kind in enumerate(schema.types) if pa.types.is_temporal(kind)]
    return Table([names], columns, dated=dated or [i for i, name in enumerate(names) if not name])


def _needs_pandas(schema: pa.Schema) -> bool:
    """Arrow takes pandas' periods for plain numbers, and cannot tell what unnamed levels hold."""
    # A lone unnamed index is `__index_level_0__`, and the last column.
    levels = [name for name in schema.names if name.startswith("__index_level_")]
    is_stacked = levels and (levels != schema.names[-1:] or levels != ["__index_level_0__"])
    return bool(is_stacked) or b'"period[' in (schema.metadata or {}).get(b"pandas", b"")


def _frame(frame: pd.DataFrame) -> Table:
    check_limit("rows", len(frame))
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    labels = [pd.Series(level) for level in levels if level.name or level.dtype.kind != "i"]

    def column(i: int) -> pa.ChunkedArray:
        values = labels[i] if i < len(labels) else frame.iloc[:, i - len(labels)]
        if values.dtype == object or isinstance(values.dtype, pd.PeriodDtype):
            values = values.astype("string")
        return pa.table({"values": values})["values"]

    names = [*(label.name for label in labels), *frame.columns]
    head = ["" if name is None else str(name).strip() for name in names]
    dtypes = [*(label.dtype for label in labels), *frame.dtypes]
    dated = [i for i, dtype in enumerate(dtypes) if dtype.kind == "M"]
    if dated[:1] == [0] and not head[0] and "date" not in map(role_of, head):
        head[0] = "date"
    if len(labels) == 2:  # as `stack` leaves them, perhaps without names
        dates = 1 if dated[:1] == [1] or role_of(head[1]) == "date" else 0
        head[1 - dates] = head[1 - dates] or "symbol"
    return Table([head], lambda positions, _: [column(i) for i in positions], dated=dated)
