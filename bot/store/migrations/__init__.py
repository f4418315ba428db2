"""The schema, as migrations. A released step never changes: add another.

Money is in millionths of a dollar, days are New York dates, and moments are UTC. The first word
of a declared type picks the encoding in `database.py`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from bot.store.migrations.v1 import v1_first_schema
from bot.store.migrations.v2 import v2_wide_book

if TYPE_CHECKING:
    from sqlite_utils import Database

# In order. The database records each by its function's name.
MIGRATIONS: list[Callable[["Database"], None]] = [v1_first_schema, v2_wide_book]


def migrate(db: "Database") -> None:
    from sqlite_utils import Migrations

    migrations = Migrations("pairsbot")
    for step in MIGRATIONS:
        migrations()(step)
    migrations.apply(db)
