"""Opening a state folder: the lock, the checks on what is there, and migrations."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from pathlib import Path

from filelock import FileLock, Timeout

from bot.core.decision import Choice, Entries
from bot.core.errors import InputError
from bot.core.money import dollars
from bot.core.outlook import Holdings
from bot.store.backups import BACKUPS, back_up, backups
from bot.store.book import Book
from bot.store.database import Database
from bot.store.journal import Journal
from bot.store.migrations import MIGRATIONS, migrate
from bot.store.migrations.v1 import APPLICATION_ID
from bot.store.open_totals import OpenTotals
from bot.store.orders import Orders
from bot.store.plans import Plans

DATABASE = "state.db"
LOCK = "state.lock"


class Locked(InputError):
    """Another process holds the state folder."""


class Store:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.book = Book(db)
        self.orders = Orders(db)
        self.plans = Plans(db)
        self.journal = Journal(db)
        self.open_totals = OpenTotals(db)
        self.transaction = db.transaction

    def holdings(self) -> Holdings:
        book, state = self.book, self.journal.state()
        return Holdings(book.active(), book.blocks(), state, book.next_id(), self.equity())

    def equity(self) -> float:
        """By the book, in dollars."""
        return dollars(self.journal.state().capital + self.book.totals().pnl)

    def entries(self, first: date = date.min, last: date = date.max) -> Entries:
        entered, opened = self.book.entries_between(first, last)
        skipped = self.plans.reason_counts(Choice.SKIP, first, last)
        return Entries(opened, entered - opened, {str(why): n for why, n in skipped.items()})

    def close(self) -> None:
        self.db.connection.close()


def memory_store(is_durable: bool = True) -> Store:
    db = Database(":memory:", is_durable)
    migrate(db.utils)
    return Store(db)


@contextmanager
def own(folder: Path) -> Iterator[Store]:
    """The store as its one writer. It is created if need be, and migrated after a backup."""
    with locked(folder), closing(Store(connect(folder / DATABASE, thorough=True))) as store:
        _migrate(store.db, folder)
        if store.journal.is_new() and backups(folder):  # a fresh start would orphan open trades
            raise InputError(
                f"{folder / DATABASE} was lost or emptied: run `pairsbot restore`, "
                f"or move {folder / BACKUPS} away to start afresh"
            )
        yield store


@contextmanager
def visit(folder: Path) -> Iterator[Store]:
    """An existing store, beside its owner if it has one: to read, leave a request or send alerts.

    What a visitor reads stays cached, so visit afresh for each look.
    """
    if not (folder / DATABASE).is_file():
        raise InputError(f"there is no pairsbot database in {folder}; name its folder with --state")
    with closing(Store(connect(folder / DATABASE, thorough=False))) as store:
        if len(_applied(store.db)) == len(MIGRATIONS):
            yield store
        elif os.access(folder, os.W_OK):
            with locked(folder):
                _migrate(store.db, folder)
            yield store
        else:
            with closing(in_memory(store)) as copy:
                migrate(copy.db.utils)
                yield copy


def in_memory(store: Store) -> Store:
    """A copy that may be changed freely."""
    db = Database(":memory:")
    store.db.flush()
    store.db.connection.backup(db.connection)
    return Store(db)


def refuse_unstarted(store: Store, folder: Path) -> None:
    if store.journal.is_new():
        raise InputError(f"{folder} has no results: the bot has not finished its first start")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / LOCK, blocking=False))
        except Timeout:
            raise Locked(f"{folder} is locked: another pairsbot is running on it") from None
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}") from error
        yield


def connect(path: Path, thorough: bool) -> Database:
    """Refuses all but a whole pairsbot database, of this release or an earlier one."""
    with ExitStack() as on_failure:
        try:
            db = Database(_address(path))
            on_failure.callback(db.connection.close)
            _refuse_strangers(db, path)
            if thorough:
                db.check()
        except sqlite3.OperationalError as error:
            raise InputError(f"cannot open {path}: {error}") from error
        except sqlite3.DatabaseError as error:
            remedy = "goes back to the last" if path.name == DATABASE else "can be given an older"
            raise InputError(
                f"{path} is damaged or is not a database ({error}); "
                f"`pairsbot restore` {remedy} backup"
            ) from error
        on_failure.pop_all()
    return db


def _address(path: Path) -> Path | str:
    """In a read-only folder SQLite cannot make its WAL. Where there is none, nobody is writing."""
    if os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists():
        return path
    return f"{path.resolve().as_uri()}?immutable=1"


def _tables(db: Database) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _applied(db: Database) -> set[str]:
    if "_sqlite_migrations" not in _tables(db):
        return set()
    return {name for (name,) in db.execute("SELECT name FROM _sqlite_migrations")}


def _refuse_strangers(db: Database, path: Path) -> None:
    applied = _applied(db)
    is_blank = not applied and _tables(db) <= {"_sqlite_migrations"}
    if not is_blank and db.value("PRAGMA application_id") != APPLICATION_ID:
        raise InputError(f"{path} is another program's database, not pairsbot's")
    if unknown := applied - {step.__name__ for step in MIGRATIONS}:
        raise InputError(
            f"{path} is from a newer pairsbot (it has migration {min(unknown)}); upgrade to open it"
        )


def _migrate(db: Database, folder: Path) -> None:
    db.value("PRAGMA journal_mode = WAL")
    if len(applied := _applied(db)) < len(MIGRATIONS):
        if applied:
            back_up(db, folder, "before-migration")
        migrate(db.utils)
