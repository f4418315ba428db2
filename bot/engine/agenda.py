"""What is due. The database and the calendar say, so starting is the same as recovering."""

from datetime import date, datetime, timedelta
from typing import NamedTuple

from bot.core.records import Job, Outcome
from bot.core.session import Session, exchange_date
from bot.engine.bookkeeping import CAUGHT_UP
from bot.execution.ports import Broker, Clock
from bot.store.store import Store

PREPARE_BEFORE_OPEN = timedelta(minutes=60)
EXECUTE_AFTER_OPEN = timedelta(minutes=5)
CLOSE_AFTER_CLOSE = timedelta(minutes=20)
SETTLED = (Outcome.DONE, Outcome.PARTIAL, Outcome.MISSED)


class Due(NamedTuple):
    at: datetime
    job: Job
    session: Session


def current_session(broker: Broker, now: datetime) -> Session | None:
    """Today's session, or else the next, however far behind the book is."""
    return broker.next_session(exchange_date(now) - timedelta(days=1))


class Agenda:
    def __init__(self, store: Store, broker: Broker, clock: Clock) -> None:
        self.store, self.broker, self.clock = store, broker, clock
        self.not_before: dict[Job, datetime] = {}  # pauses between tries; a restart forgets them
        self._looked_up: tuple[tuple[date, date], Session | None] | None = None

    def session(self) -> Session | None:
        """The first session whose close is not booked. A closure can come overnight: ask daily."""
        closed_through = self.store.journal.state().closed_through
        asked = (closed_through, exchange_date(self.clock.now()))
        if self._looked_up is None or self._looked_up[0] != asked:
            self._looked_up = (asked, self.broker.next_session(closed_through))
        return self._looked_up[1]

    def next(self) -> Due | None:
        """The next job, due already or not. None where the calendar ends."""
        if (session := self.session()) is None:
            return None
        now, journal = self.clock.now(), self.store.journal
        outcomes = {job: run.outcome for job, run in journal.runs(session.day).items()}
        if outcomes.get(Job.PREPARE) not in SETTLED:
            due = self._due(Job.PREPARE, session, session.open - PREPARE_BEFORE_OPEN)
        elif outcomes.get(Job.EXECUTE) not in SETTLED:
            due = self._due(Job.EXECUTE, session, session.open + EXECUTE_AFTER_OPEN)
        else:
            due = self._due(Job.CLOSE, session, session.close + CLOSE_AFTER_CLOSE)
        if due.at <= now:
            return due

        # These do not wait their turn: a job that keeps failing must not hold up an exit.
        candidates = [due]
        if self._needs_tending(exchange_date(now)):
            today = session if now < session.close else current_session(self.broker, now)
            if today:
                candidates.append(
                    self._due(Job.TEND, today, max(now, today.open + EXECUTE_AFTER_OPEN))
                )
        candidates += [
            self._due(job, session, now)
            for job, seen in outcomes.items()
            if seen is Outcome.PARTIAL
        ]
        candidates = [one for one in candidates if one is due or one.at < one.session.close]
        if any(kind in CAUGHT_UP for kind, _ in journal.troubles()):
            candidates.append(self._due(Job.CATCH_UP, session, now))
        return min(candidates, key=lambda one: max(one.at, now))

    def _needs_tending(self, today: date) -> bool:
        book, orders = self.store.book, self.store.orders
        return bool(book.unsettled() or orders.live() or orders.ended_short(today))

    def _due(self, job: Job, session: Session, at: datetime) -> Due:
        return Due(max(at, self.not_before.get(job, at)), job, session)
