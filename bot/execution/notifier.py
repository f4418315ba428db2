"""Telling the operator: of events, and of troubles, which last until they are seen to be over."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from structlog.typing import FilteringBoundLogger

from bot.core.errors import PairsbotError, Unavailable
from bot.core.records import Event, Level, Step, Trouble
from bot.core.session import exchange_date
from bot.core.trade import Trade
from bot.execution.ports import Clock
from bot.store.journal import Journal

GRACE = timedelta(minutes=15)  # a trouble that ends sooner is only logged
AT_ONCE = timedelta(0)
WARNINGS_A_DAY = 3  # of one kind about one subject, each with its own cause

T = TypeVar("T")


CONSEQUENCES = {
    Step.ACCOUNT: "the account cannot be read, so nothing opens; exits go on",
    Step.ACTIONS: "corporate actions cannot be read, so nothing opens; they are booked later",
    Step.ACTIVITIES: "the account's dividends cannot be read; they are compared later",
    Step.ASSETS: "what can be shorted cannot be read, so nothing opens; exits go on",
    Step.BENCHMARK: "the benchmark's return cannot be read; it is filled in later",
    Step.CLOSES: "closes cannot be read, so P&L is at old prices until they can",
    Step.HISTORY: "price history cannot be read: only time limits and loss stops close trades",
    Step.LOOK_UP: "orders cannot be looked up by id, so they are followed in the list",
    Step.PORTFOLIO: "entries cannot be chosen; exits go on",
    Step.QUOTES: "there are no quotes, so nothing opens; exits go with wider and wider limits",
    Step.RECONCILE: "the book cannot be checked against the account, so nothing opens; exits go on",
    Step.RESET: "the reset failed, so the old pairs stay while it is tried again",
    Step.RULE: "the rule fails; where it does, only time limits and loss stops close trades",
    Step.SIZER: "the sizer fails, so nothing opens; exits go on",
}


@dataclass(frozen=True)
class Notifier:
    journal: Journal
    clock: Clock
    log: FilteringBoundLogger

    def tell(
        self, level: Level, kind: str, about: str | Trade, message: str, order_id: str | None = None
    ) -> None:
        """Log an event and record it; above info it is an alert too. Repeats are only logged."""
        now = self.clock.now()
        subject, trade_id = (about, None) if isinstance(about, str) else (about.pair.name, about.id)
        context = {"pair": subject, "trade": trade_id} if trade_id else {"subject": subject}
        if order_id:
            context["order"] = order_id
        (self.log.warning if level == "warning" else self.log.info)(message, kind=kind, **context)
        event = Event(now, exchange_date(now), kind, subject, message, level, trade_id, order_id)
        if level != "warning" or self._is_news(event):
            self.journal.add_event(event)

    def trouble(
        self,
        kind: str,
        message: str,
        subject: str = "",
        *,
        cause: str = "",
        stops_exits: bool = False,
        grace: timedelta = GRACE,
    ) -> None:
        """Say that something is wrong now. It is an alert once, when it has outlasted `grace`."""
        troubles, now = self.journal.troubles(), self.clock.now()
        known = troubles.get((kind, subject))
        since, is_told = (known.since, known.is_told) if known else (now, False)
        is_due = not is_told and now - since >= grace
        trouble = Trouble(kind, subject, message, cause, since, stops_exits, is_told or is_due)
        if trouble == known:
            return
        with self.journal.db.transaction():
            if is_due:
                is_echo = cause and any(
                    other.is_told and other.cause == cause and other.stops_exits >= stops_exits
                    for other in troubles.values()
                )
                self.tell("info" if is_echo else "warning", kind, subject or kind, message)
            else:
                self.log.warning(message, kind=kind)
            self.journal.save_trouble(trouble)

    def all_clear(self, kind: str, subject: str = "") -> None:
        if trouble := self.journal.troubles().get((kind, subject)):
            with self.journal.db.transaction():
                self.journal.end_trouble(trouble)
                if trouble.is_told:
                    self.tell("info", "recovered", subject or kind, f"over: {trouble.message}")

    def troubles(
        self,
        kind: str,
        messages: Mapping[str, str],
        *,
        stops_exits: bool = False,
        grace: timedelta = GRACE,
    ) -> None:
        """These subjects, and no others, have this kind of trouble."""
        for known, subject in list(self.journal.troubles()):
            if known == kind and subject not in messages:
                self.all_clear(kind, subject)
        for subject, message in messages.items():
            self.trouble(kind, message, subject, stops_exits=stops_exits, grace=grace)

    def attempt(self, step: Step, work: Callable[[], T], stops_exits: bool = False) -> T | None:
        """Do something that the day can go on without. None if it failed."""
        try:
            result = work()
        except Exception as error:
            self.failed(step, error, stops_exits)
            return None
        if (step, "") in self.journal.troubles():
            self.all_clear(step)
        return result

    def failed(self, step: Step, error: Exception, stops_exits: bool = False) -> None:
        """A simulation has no operator, so there only an outage is ridden out."""
        is_outage = isinstance(error, Unavailable)
        if not is_outage and self.journal.state().mode != "paper":
            raise error
        if not isinstance(error, PairsbotError):
            self.log.error(f"{step} failed", exc_info=error)
        cause = str(error) if isinstance(error, PairsbotError) else repr(error)
        message, grace = f"{CONSEQUENCES[step]} ({cause})", GRACE if is_outage else AT_ONCE
        self.trouble(step, message, cause=cause, stops_exits=stops_exits, grace=grace)

    def is_failing(self, step: Step) -> bool:
        return (step, "") in self.journal.troubles()

    def _is_news(self, warning: Event) -> bool:
        earlier = self.journal.warnings(warning.day, warning.kind, warning.subject)
        causes = [re.sub(r"\d+", "", event.message) for event in (warning, *earlier)]
        return len(earlier) < WARNINGS_A_DAY and causes[0] not in causes[1:]
