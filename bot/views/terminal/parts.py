"""What the terminal's views are made of. What comes from outside is text, never markup."""

import re
from collections.abc import Iterable

from rich import box
from rich.table import Table
from rich.text import Text

from bot.views.tables import Cell, Right, TextTable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def text(value: object, style: str = "") -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, Cell):
        return text(value.text, "" if not value.tone else "green" if value.tone > 0 else "red")
    return Text(_CONTROL.sub(" ", str(value)), style=style)


def table(content: TextTable) -> Table:
    result = Table(title=text(content.title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    columns = content.filled_columns()
    for heading, _ in columns:
        result.add_column(text(heading), justify="right" if isinstance(heading, Right) else "left")
    for row in zip(*(cells for _, cells in columns), strict=True):
        result.add_row(*map(text, row))
    return result


def first_rows(content: TextTable, most: int, which: str = "") -> TextTable:
    if len(content.rows) <= most:
        return content
    part = f"{most} of {len(content.rows):,}" + (f", {which} first" if which else "")
    title = f"{content.title} ({part}; --json has all)"
    return content._replace(title=title, rows=content.rows[:most])


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def notes(lines: Iterable[str]) -> list[Text]:
    return [text(f"Note: {line}", "yellow") for line in lines]
