"""A replay's output folder. It replaces an earlier replay and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.analytics.results import Results
from bot.analytics.tables import write_csv
from bot.core.errors import InputError
from bot.store.store import DATABASE, LOCK, locked, visit
from bot.views.web.report import REPORT, read_report, write_page

FILES = (DATABASE, "equity.csv", "orders.csv", "trades.csv", REPORT)


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {folder}: {existing} is not a writable folder")


def check_output(folder: Path) -> None:
    """Refuse, before any work is done, a folder that the output could not or must not go to."""
    check_writable(folder)
    if (folder / LOCK).exists():
        with locked(folder):
            pass
    in_the_way = [name for name in FILES if (folder / name).exists()]
    if DATABASE in in_the_way:
        with visit(folder) as store:
            if not store.journal.is_new() and store.journal.state().mode == "replay":
                return
    if in_the_way:
        raise InputError(f"{folder / in_the_way[0]} is not from a replay; choose another --out")


def write_output(results: Results, folder: Path) -> None:
    check_output(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".partial-") as name:
        draft = Path(name)
        report = read_report(results)
        tables = {"equity": results.equity, "orders": results.orders, "trades": results.trades}
        with ThreadPoolExecutor(1) as pool:  # all is read, and SQLite copies without the GIL
            copy = pool.submit(results.store.db.copy_to, draft / DATABASE)
            write_page(report(), draft / REPORT)
            for stem, table in tables.items():
                write_csv(table, draft / f"{stem}.csv")
            copy.result()
        for suffix in ("-wal", "-shm"):  # the old database's, which would corrupt the new one
            (folder / f"{DATABASE}{suffix}").unlink(missing_ok=True)
        for file in FILES:
            (draft / file).replace(folder / file)
