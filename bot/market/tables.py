"""Open a text file, a workbook, a parquet file or a frame as tables of cells."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from bot.core.errors import InputError
from bot.market.cells import Cells, matches
from bot.market.columns import role_of
from bot.market.limits import check_limit
from bot.market.text import HEAD_ROWS, text_batches

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)

Row = list[str]


@dataclass(frozen=True)
class Table:
    """A table whose first rows are known, and whose columns are read on demand."""

    head: list[Row]
    columns: Callable[[list[int], int], list[pa.ChunkedArray]]
    sheet: str = ""
    typed: bool = False  # As a frame is: its names are no row, and `head` holds only them.

    def read(self, positions: list[int], header: int) -> Cells:
        """The cells under a row of `head`, or all of them if that is -1."""
        columns, first = self.columns(positions, header), 1 if self.typed else header + 2
        rows = pd.RangeIndex(first, first + len(columns[0]))
        return Cells(dict(zip(positions, columns, strict=True)), rows)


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


def open_tables(source: Path | pd.DataFrame, dates: str = "") -> list[Table]:
    """One table, or one a sheet, less the empty. `dates` is the column that the user named so."""
    if isinstance(source, pd.DataFrame):
        return [_frame_table(source, dates)]
    check_limit("bytes in a file", source.stat().st_size)
    suffix = source.suffix.lower()
    if suffix in (*UNREAD_SUFFIXES, ".json", ".zip"):
        raise InputError(f"{suffix} files are not read: unpack or save it as CSV, xlsx or parquet")
    if suffix in PARQUET_SUFFIXES:
        tables = [_parquet_table(source, dates)]
    elif suffix in WORKBOOK_SUFFIXES:
        tables = _workbook_tables(source)
    else:
        tables = [_text_table(text_batches(source))]
    return [table for table in tables if any(map(any, table.head))]


def _text_table(batches: Iterator[pa.Table]) -> Table:
    first = next(batches)
    rows = zip(*first[:HEAD_ROWS].to_pydict().values(), strict=True)
    head = [[cell.strip() for cell in row if cell is not None] for row in rows]

    def columns(positions: list[int], header: int) -> list[pa.ChunkedArray]:
        chunks: dict[int, list[pa.Array]] = {i: [] for i in positions}
        row, width = header + 2, len(head[header]) if header >= 0 else first.num_columns
        for batch in chain([first[header + 1 :]], batches):
            for column in batch.columns[width:]:
                if (filled := matches(column, r"\S")).any():
                    raise InputError(
                        f"row {row + filled.argmax()} has more cells than the {width} of the "
                        "header: put quotes around a value that holds the separator"
                    )
            for i, found in chunks.items():
                found += batch[i].chunks if i < batch.num_columns else [pa.nulls(len(batch), "str")]
            row += len(batch)
            check_limit("cells in a table", row * len(positions))
        return [pa.chunked_array(found, pa.string()) for found in chunks.values()]

    return Table(head, columns)


def _workbook_tables(path: Path) -> list[Table]:
    import openpyxl  # type: ignore[import-untyped]  # Slow to import, and seldom needed.

    tables, cells = [], 0
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        check_limit("bytes in an unpacked workbook", size)
        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size.
                rows = []
                for values in sheet.iter_rows(values_only=True):
                    cells += len(values) + 1
                    check_limit("cells in a workbook", cells)
                    rows.append(["" if value is None else str(value).strip() for value in values])
                tables.append(_sheet_table(sheet.title, rows))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets every error of zip and XML parsing through.
        raise InputError(f"not a readable workbook ({error})") from error
    return tables


def _sheet_table(title: str, rows: list[Row]) -> Table:
    def columns(positions: list[int], header: int) -> list[pa.ChunkedArray]:
        check_limit("cells in a table", len(rows) * len(positions))
        texts = ([row[i] if i < len(row) else "" for row in rows[header + 1 :]] for i in positions)
        return [pa.chunked_array([column], pa.string()) for column in texts]

    return Table(rows[:HEAD_ROWS], columns, title)


def _parquet_table(path: Path, dates: str) -> Table:
    import pyarrow.parquet as pq  # Slow to import, as it brings every cloud's file system.

    metadata = pq.read_metadata(path)
    schema = metadata.schema.to_arrow_schema()
    names = schema.names
    check_limit("rows", metadata.num_rows)

    def columns(positions: list[int], header: int) -> list[pa.ChunkedArray]:
        check_limit("cells in a table", metadata.num_rows * len(positions))
        wanted = [names[i] for i in positions]
        repetitive = [name for name in wanted if role_of(name) in ("symbol", "date")]
        repetitive = [name for name in repetitive if not schema.field(name).type.num_fields]
        with pq.ParquetFile(path, read_dictionary=repetitive, pre_buffer=False) as file:
            table = file.read(wanted, use_threads=False)  # Threads would each keep their memory.
        table.validate(full=True)
        return [table[name] for name in wanted]

    temporal = [pa.types.is_temporal(field.type) for field in schema]
    return Table([_typed_names(names, temporal, dates)], columns, typed=True)


def _frame_table(frame: pd.DataFrame, dates: str) -> Table:
    check_limit("rows", len(frame))
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    labels = [pd.Series(level) for level in levels if level.name or level.dtype.kind != "i"]
    names = [*(label.name for label in labels), *frame.columns]
    dtypes = [*(label.dtype for label in labels), *frame.dtypes]

    def column(i: int) -> pa.ChunkedArray:
        values = labels[i] if i < len(labels) else frame.iloc[:, i - len(labels)]
        if values.dtype == object or isinstance(values.dtype, pd.PeriodDtype):
            values = values.astype("string")
        return pa.table({"values": values})["values"]

    head = ["" if name is None else str(name) for name in names]
    head = _typed_names(head, [dtype.kind == "M" for dtype in dtypes], dates)
    if len(labels) == 2 and "" in head[:2] and "date" in map(role_of, head[:2]):
        head[head.index("")] = "symbol"
    return Table([head], lambda positions, _: [column(i) for i in positions], typed=True)


def _typed_names(names: Row, temporal: list[bool], dates: str) -> Row:
    """Unless a column is named as the dates, the first of that type is, or an unnamed index."""
    names = [re.sub(r"^__index_level_\d+__$", "", name).strip() for name in names]
    is_stated = dates and dates.lower() in map(str.lower, names)
    if not is_stated and "date" not in map(role_of, names):
        unknown = [i for i, name in enumerate(names) if role_of(name) in ("", "time")]
        if dated := [i for i in unknown if temporal[i]] or [i for i in unknown if not names[i]]:
            names[dated[0]] = "date"
    return names
