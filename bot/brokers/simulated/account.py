"""The simulated broker's own records, which owe nothing to the bot's book."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from msgspec import convert, structs

from bot.core.money import Money
from bot.core.order import Report, Ticket

Stored = TypeVar("Stored", Ticket, Report)


@dataclass
class Balances:
    cash: Money
    borrow_paid: Money = 0
    positions: dict[str, int] = field(default_factory=dict)
    as_of: str | None = None  # ISO 8601, on the simulated clock
    step: int | None = None  # how far through the calendar these balances have come


class SimulatedAccount:
    """Balances and orders. With a journal file they outlive the process, however it ends."""

    def __init__(self, cash: Money, journal: Path | None = None) -> None:
        self.balances = Balances(cash)
        self.reports: dict[str, Report] = {}  # oldest first
        self.working: dict[str, Ticket] = {}
        self._journal = journal
        if journal is not None and journal.exists():
            self._load(journal)

    def save(self, ticket: Ticket | None = None, report: Report | None = None) -> None:
        """Record the balances, and with them the order that changed them, in one write."""
        if ticket and report:
            self._track(ticket, report)
        if self._journal is not None:
            order = [structs.astuple(part) if part else None for part in (ticket, report)]
            line = json.dumps([vars(self.balances), *order], default=datetime.isoformat)
            with self._journal.open("ab") as journal:
                journal.write(line.encode() + b"\n")

    def _track(self, ticket: Ticket, report: Report) -> None:
        self.reports[report.id] = report
        if report.is_done:
            self.working.pop(ticket.id, None)
        else:
            self.working[ticket.id] = ticket

    def _load(self, journal: Path) -> None:
        with journal.open("r+b") as file:
            whole_lines, newline, _ = file.read().rpartition(b"\n")
            file.truncate(len(whole_lines) + len(newline))  # a write cut short never happened
        for line in whole_lines.splitlines():
            balances, ticket, report = json.loads(line)
            self.balances = Balances(**balances)
            if ticket:
                self._track(_read(Ticket, ticket), _read(Report, report))


def _read(kind: type[Stored], values: list[object]) -> Stored:
    """A line written before a field was added is shorter, and that field has a default."""
    return convert(dict(zip(kind.__struct_fields__, values, strict=False)), kind)
