"""A run's tables, paper or simulated, as CSV files or as a workbook."""

from pathlib import Path

import pandas as pd

from bot.analytics.results import Results
from bot.analytics.tables import write_csv
from bot.core.errors import InputError
from bot.core.files import replacing
from bot.market.tables import SUFFIXES
from bot.research.output import check_writable
from bot.store.store import DATABASE

SHEET_ROWS = 1_048_575  # under the header
WORKBOOK_MARK = "pairsbot export"


def export(results: Results, out: Path) -> list[Path]:
    """Write a workbook, or CSV files into a folder. Only an earlier export is replaced."""
    trades = results.trades
    if rest := results.unattributed:
        row = pd.DataFrame({"pnl": [rest], "exit_reason": "unattributed"})
        trades = pd.concat([trades.astype({"id": "Int64", "suspect": "boolean"}), row])
    tables = {"equity": results.equity, "orders": results.orders, "trades": trades}
    if out.suffix.lower() == ".xlsx":
        return [_write_workbook(tables, out)]
    if out.suffix.lower() in SUFFIXES and not out.is_dir():
        raise InputError(f"--out {out} must be a folder or an .xlsx file: there are three tables")
    check_writable(out)
    files = {out / f"{name}.csv": table for name, table in tables.items()}
    for path, table in files.items():
        if path.exists() and ((out / DATABASE).exists() or not _has_header(path, table)):
            raise _in_the_way(path)
    out.mkdir(parents=True, exist_ok=True)
    for path, table in files.items():
        write_csv(table, path)
    return list(files)


def _has_header(path: Path, table: pd.DataFrame) -> bool:
    header = ",".join(table.columns).encode() + b"\n"
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _write_workbook(tables: dict[str, pd.DataFrame], path: Path) -> Path:
    import openpyxl  # type: ignore[import-untyped]  # Slow to import, and seldom needed.
    from openpyxl.cell.cell import (  # type: ignore[import-untyped]
        ILLEGAL_CHARACTERS_RE,
        WriteOnlyCell,
    )

    check_writable(path.parent)
    if path.exists():
        try:
            with path.open("rb") as file:
                mark = openpyxl.load_workbook(file, read_only=True).properties.lastModifiedBy
        except Exception:  # openpyxl lets every error of zip and XML parsing through
            mark = None
        if mark != WORKBOOK_MARK:  # a spreadsheet program puts its user's name there
            raise _in_the_way(path)
    if max(map(len, tables.values())) > SHEET_ROWS:
        raise InputError(f"a sheet holds {SHEET_ROWS:,} rows: export to a folder, or fewer days")

    def cell(value: object) -> object:
        if isinstance(value, pd.Timestamp):
            return value.date()
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # or openpyxl takes "=..." for a formula
        return text

    workbook = openpyxl.Workbook(write_only=True)
    workbook.properties.lastModifiedBy = WORKBOOK_MARK
    for name, table in tables.items():
        sheet = workbook.create_sheet(name)
        sheet.freeze_panes = "A2"
        sheet.column_dimensions.group("A", "Z", outline_level=0)
        sheet.column_dimensions["A"].width = 14  # a date in a narrower column shows as ####
        sheet.append(list(table.columns))
        for row in table.astype(object).where(table.notna(), None).to_numpy().tolist():
            sheet.append([cell(value) for value in row])
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        workbook.save(draft)
    return path


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is not an earlier export; remove it, or choose another --out")
