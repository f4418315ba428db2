import sqlite3
from datetime import date, timedelta

import pytest

from bot.core.errors import InputError
from bot.core.trade import Fill
from bot.store import migrations
from bot.store import store as store_module
from bot.store.backups import back_up, back_up_daily, backups
from bot.store.restore import restore
from bot.store.store import DATABASE, Locked, own, visit
from tests.support.contexts import run_to, scripted_context


def contents(store):
    return (
        *(store.journal.state(), store.journal.days(), store.book.trades(), store.book.totals()),
        *(store.plans.last_reset(), store.plans.decisions(store.journal.last_day().day)),
        *(dict(store.book.active()), store.orders.between()),
    )


@pytest.fixture
def folder(tmp_path):
    with own(tmp_path) as store:
        run_to(scripted_context([3, -0.1, 3, 3], store=store, mode="paper"), 3)
    return tmp_path


def test_what_is_read_back_is_what_was_held_in_memory(tmp_path):
    with own(tmp_path) as store, visit(tmp_path) as visitor:
        run_to(scripted_context([3, -0.1, 3, 3], store=store), 3)
        assert len(store.book.trades()) == 2
        assert contents(visitor) == contents(store)


def test_it_uses_wal_full_syncing_and_foreign_keys(folder):
    with own(folder) as store:
        assert [store.db.value(f"PRAGMA {n}") for n in ("journal_mode", "synchronous")] == [
            "wal",
            2,
        ]
        with pytest.raises(sqlite3.IntegrityError):
            store.book.add_fill(Fill(99, "AAA", date.min, 1, 1))


def test_a_failed_transaction_leaves_no_trace_in_memory_either(folder):
    with own(folder) as store:
        before = contents(store)
        with pytest.raises(ZeroDivisionError), store.transaction():
            store.book.save(store.book.trade(2).closing("flattened"))
            store.journal.update(paused=True)
            raise ZeroDivisionError
        assert contents(store) == before


def test_there_is_one_writer_at_a_time(folder):
    with own(folder), pytest.raises(Locked, match="another pairsbot"), own(folder):
        pass


def run_sql(path, sql):
    connection = sqlite3.connect(path)
    connection.executescript(sql)
    connection.close()


def make_foreign(path):
    path.unlink()
    run_sql(path, "CREATE TABLE recipes (name)")


def make_newer(path):
    run_sql(path, "INSERT INTO _sqlite_migrations VALUES (9, 'pairsbot', 'v9_to_come', '')")


def damage(path):
    content = path.read_bytes()
    path.write_bytes(content[:12288] + b"\xff" * 40_000 + content[52288:])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (make_foreign, "another program's database"),
        (make_newer, "newer pairsbot .it has migration v9_to_come"),
        (damage, "damaged.*pairsbot restore"),
        (lambda path: path.write_text("date,close\n" * 20), "not a database"),
    ],
)
def test_a_database_that_is_not_ours_to_open_is_refused_untouched(folder, spoil, words):
    spoil(folder / DATABASE)
    before = (folder / DATABASE).read_bytes()
    with pytest.raises(InputError, match=words), own(folder):
        pass
    assert (folder / DATABASE).read_bytes() == before


def test_a_backup_comes_before_a_migration(folder, monkeypatch):
    steps = migrations.MIGRATIONS

    def later(db):
        db.execute("CREATE TABLE added (name)")

    for module in (migrations, store_module):
        monkeypatch.setattr(module, "MIGRATIONS", [*steps, later])
    with visit(folder) as store:
        assert "added" in store.db.utils.table_names()
        assert len(store.book.trades()) == 2
    (backup,) = backups(folder, "before-migration")
    run_sql(backup, "CREATE TABLE added (name)")  # so it was not there


def test_only_the_last_daily_backups_are_kept(folder):
    with own(folder) as store:
        manual = back_up(store.db, folder, "manual")
        for days in (0, 1, 2, 3, 3):
            back_up_daily(store.db, folder, date(2024, 1, 1) + timedelta(days), keep=2)
    assert [path.name[-13:-3] for path in backups(folder)[1:]] == ["2024-01-03", "2024-01-04"]
    assert backups(folder)[0] == manual


def test_restore_keeps_the_damaged_database_and_holds_back_the_restored_one(folder):
    with own(folder) as store:
        trades = store.book.trades()
        back_up(store.db, folder, "manual")
    damage(folder / DATABASE)
    damaged = (folder / DATABASE).read_bytes()
    restore(folder)
    with own(folder) as store:
        assert store.book.trades() == trades
        assert store.journal.state().paused and store.journal.state().intruder
    assert [path.read_bytes() for path in folder.glob("backups/*.old")] == [damaged]


def test_restore_changes_nothing_when_it_cannot_work(folder):
    before = (folder / DATABASE).read_bytes()
    with pytest.raises(InputError, match="no backup"):
        restore(folder)
    with own(folder) as store, pytest.raises(Locked):
        backup = back_up(store.db, folder, "manual")
        restore(folder)
    damage(backup)
    with pytest.raises(InputError, match="damaged"):
        restore(folder)
    assert (folder / DATABASE).read_bytes() == before
