"""Runs the jobs as they fall due. The daemon, the demo and a replay all drive this."""

from collections.abc import Callable
from datetime import datetime, timedelta

from bot.core.errors import Unavailable
from bot.core.records import Job, Outcome, Run
from bot.core.session import Session
from bot.engine.agenda import Agenda, Due
from bot.engine.bookkeeping import catch_up
from bot.engine.close import close
from bot.engine.commands import take_requests
from bot.engine.context import Context
from bot.engine.execute import execute, miss_day
from bot.engine.prepare import prepare
from bot.execution.notifier import GRACE
from bot.execution.ports import AN_INSTANT
from bot.execution.repairs import Repairs

RETRY, SLOWEST_RETRY = timedelta(minutes=1), timedelta(minutes=15)


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.agenda = Agenda(context.store, context.broker, context.clock)
        self.repairs = Repairs(context.reconciler, context.strategy.parameters)
        self.failing_since: dict[Job, datetime] = {}
        self._pauses: dict[Job, timedelta] = {}

    def next(self) -> Due | None:
        """Take up the operator's requests, and say which job comes next."""
        if take_requests(self.context.store, self.context.notifier, self.repairs):
            self.agenda.not_before.pop(Job.TEND, None)
            self.context.clock.sleep(AN_INSTANT)
        return self.agenda.next()

    def run(self, due: Due) -> None:
        """Run a job that is due. One that fails stays due; only an outage is not raised."""
        context, job, session = self.context, due.job, due.session
        journal, now = context.store.journal, context.clock.now()
        if job in (Job.PREPARE, Job.EXECUTE) and now >= session.close:
            self._miss(job, session)
            return
        try:
            if job not in journal.runs(session.day):
                journal.record(Run(session.day, job, Outcome.RUNNING, now))
            self._work(job, session)
        except Unavailable as error:
            since = self.failing_since.setdefault(job, now)
            self._fail(job, session, error, alert=now - since >= GRACE)
        except Exception as error:
            self.failing_since.setdefault(job, now)
            self._fail(job, session, error, alert=True)
            raise
        else:
            self.failing_since.pop(job, None)

    def run_until(
        self, end: datetime | None = None, after_each: Callable[[Due], object] | None = None
    ) -> None:
        """On a simulated clock: run everything that is due before `end`, or the calendar's end."""
        while (due := self.next()) and (end is None or due.at < end):
            self.context.clock.skip_to(due.at)
            self.run(due)
            if after_each:
                after_each(due)

    def _work(self, job: Job, session: Session) -> None:
        """Prepare, execute and close record their own run, together with their results."""
        context, not_before = self.context, self.agenda.not_before
        journal = context.store.journal
        match job:
            case Job.PREPARE:
                prepare(context, session)
            case Job.EXECUTE:
                execute(context, session)
                not_before.pop(Job.TEND, None)
            case Job.TEND:
                not_before[job] = context.trader(session).converge()
                journal.record(Run(session.day, job, Outcome.DONE, context.clock.now()))
            case Job.CLOSE:
                close(context, session)
                self.failing_since.clear()  # the day's tending is over, done or not
                self._pauses.clear()
                not_before.clear()
            case Job.CATCH_UP:
                catch_up(context)
                journal.record(Run(session.day, job, Outcome.DONE, context.clock.now()))
                self._pause(job)
        if journal.runs(session.day)[job].outcome is Outcome.PARTIAL:
            self._pause(job)

    def _pause(self, job: Job) -> None:
        """Each try waits twice as long as the last."""
        pause = self._pauses[job] = min(2 * self._pauses.get(job, RETRY / 2), SLOWEST_RETRY)
        self.agenda.not_before[job] = self.context.clock.now() + pause

    def _miss(self, job: Job, session: Session) -> None:
        context = self.context
        with context.store.transaction():
            context.store.journal.record(Run(session.day, job, Outcome.MISSED, context.clock.now()))
            if job is Job.EXECUTE:
                miss_day(context, session)
        self.agenda.not_before.clear()
        self.failing_since.pop(job, None)

    def _fail(self, job: Job, session: Session, error: Exception, alert: bool) -> None:
        context, cause = self.context, str(error) or repr(error)
        journal, now = context.store.journal, context.clock.now()
        # Counted from now: a job that is slow to fail must still leave room for tending.
        self.agenda.not_before[job] = now + RETRY
        message = f"{job} failed, and is tried again each minute: {cause}"
        with context.store.transaction():
            before = journal.runs(session.day).get(job)
            if before is None or before.outcome is not Outcome.PARTIAL:
                journal.record(Run(session.day, job, Outcome.FAILED, now, cause))
            if alert:
                context.notifier.tell("warning", "job_failed", job, message)
            else:
                context.log.warning(message)
