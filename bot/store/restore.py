"""Going back to a backup."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.core.errors import InputError
from bot.store.backups import BACKUPS, backup_path, backups
from bot.store.store import DATABASE, Store, connect, locked, own


def restore(folder: Path, backup: Path | None = None) -> Path:
    """Put a backup in place, by default the latest, and say which. The old database is kept.

    The restored one sends nothing until the broker's newer orders have been taken in.
    """
    backup = backup or next(reversed(backups(folder)), None)
    if backup is None or not backup.is_file():
        raise InputError(f"there is no backup at {backup or folder / BACKUPS}")
    with locked(folder), TemporaryDirectory(dir=folder, prefix=".partial-") as name:
        draft = Path(name)
        with closing(Store(connect(backup, thorough=True))) as source:
            source.db.copy_to(draft / DATABASE)
        with own(draft) as store:
            if store.journal.is_new() or store.journal.state().mode == "replay":
                raise InputError(f"{backup} is not a daemon's database")
            store.journal.update(paused=True, intruder=True)
            for request in store.journal.open_requests():
                store.journal.answer(request, "dropped by a restore", ok=False)
        aside = backup_path(folder, "replaced").with_suffix(".old")
        for suffix in ("", "-wal", "-shm"):
            if (old := folder / f"{DATABASE}{suffix}").exists():
                old.replace(f"{aside}{suffix}")
        (draft / DATABASE).replace(folder / DATABASE)
    return backup
