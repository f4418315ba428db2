"""The long-running process. APScheduler wakes it up; the engine's agenda says what is due.

The main thread only watches: it writes the heartbeat, and ends a process whose job has hung.
"""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler

from bot.core.errors import InputError, PairsbotError, Unavailable
from bot.core.health import Health
from bot.core.outlook import Outlook
from bot.core.reasons import Reason
from bot.core.records import Job, Mode
from bot.core.session import NEW_YORK
from bot.core.words import counted
from bot.engine.agenda import Due
from bot.engine.context import Context
from bot.engine.engine import Engine
from bot.engine.execute import preview
from bot.engine.startup import start
from bot.execution.notifier import GRACE, Notifier
from bot.service.config_watch import WATCH_SECONDS, ConfigWatch
from bot.service.health import BEAT_SECONDS, clear_heartbeat, write_heartbeat
from bot.store.backups import back_up_daily
from bot.store.store import Store, visit

# Counted in heartbeats, not on a clock: a suspended laptop is not a hung job.
STUCK_BEATS = 10 * 60 // BEAT_SECONDS
HUNG_BEATS = 20 * 60 // BEAT_SECONDS
STOP_SECONDS = 60  # for the running job; cutting it short is safe too
RETRY = timedelta(seconds=30)
PAIRS_INTRODUCED = 10

Companion = tuple[Callable[[], object], float]  # a job, and the seconds between its runs


@dataclass
class Daemon:
    context: Context
    folder: Path
    mode: Mode
    source: dict[str, str]
    tick_seconds: float = 1.0
    companions: Sequence[Companion] = ()
    after_each: Callable[[Due], object] | None = None
    config: ConfigWatch | None = None
    stopping: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.engine = Engine(self.context)
        self.upcoming: Due | None = None
        self._is_started = False
        self._is_preview_stale, self._has_previewed = True, False
        self._backed_up: date | None = None
        self._trouble: tuple[datetime, datetime, str] | None = None  # first, latest, cause
        self._cannot_exit: str | None = None
        self._no_clock: str | None = None
        self._fatal: BaseException | None = None
        self._beats_without_progress = 0
        self._last_tick = datetime.min.replace(tzinfo=UTC)
        self._ticking = threading.Lock()

    def run(self) -> None:
        """Until a signal, or the end of the calendar."""
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of each skipped tick
        defaults = {"coalesce": True, "max_instances": 1, "misfire_grace_time": None}
        scheduler = BackgroundScheduler(timezone=UTC, job_defaults=defaults)
        watching = [(self.config.look, WATCH_SECONDS)] if self.config else []
        for job, seconds in [(self.tick, self.tick_seconds), *self.companions, *watching]:
            scheduler.add_job(job, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
        with stop_on_signals(self.stopping):
            scheduler.start()
            self._watch()
            scheduler.shutdown(wait=False)
            has_stopped = self._ticking.acquire(timeout=STOP_SECONDS)
            clear_heartbeat(self.folder)
            if not has_stopped:
                os._exit(0)
            self._ticking.release()  # the process cannot end while a last tick waits for it
        if self._fatal is not None:
            raise self._fatal

    def tick(self) -> None:
        """Run all that is due. On a paper account nothing but a failed start is fatal."""
        with self._ticking:
            try:
                self._beats_without_progress = 0
                self._last_tick = now = self.context.clock.now()
                self._no_clock = None
                is_resting = self._trouble is not None and now < self._trouble[1] + RETRY
                if not self.stopping.is_set() and not is_resting:
                    self._work()
                    self._trouble = None
            except Exception as error:
                is_outage = isinstance(error, Unavailable) and not isinstance(error, InputError)
                if is_outage or (self._is_started and self.mode == "paper"):
                    self._note_trouble(error)
                else:
                    self._fatal = error
                    self.stopping.set()

    def health(self) -> Health:
        due, problem = self.upcoming, self._no_clock or self._cannot_exit
        failing = {f"{job} is overdue": at for job, at in self.engine.failing_since.copy().items()}
        if trouble := self._trouble:
            failing[trouble[2]] = trouble[0]
        if self._beats_without_progress >= STUCK_BEATS:
            problem = f"{due.job if due else 'start-up'} is stuck"
        elif failing and self._last_tick - min(failing.values()) >= GRACE:
            problem = "; ".join(failing)
        job, at = (due.job, due.at.isoformat()) if due else (None, None)
        return Health(True, problem, job, at, self.config.notice if self.config else None)

    def _work(self) -> None:
        context = self.context
        if not self._is_started:
            start(context, self.mode, self.source)
            self._is_started = True
        while not self.stopping.is_set():
            self._beats_without_progress = 0
            self._is_preview_stale |= bool(context.store.journal.open_requests())
            self.upcoming = due = self.engine.next()
            self._cannot_exit = why_no_exit(context.store)
            if due is None:
                self.stopping.set()
            elif due.at > context.clock.now():
                self._use_idle_time(due)
                context.clock.skip_to(due.at)
                return
            else:
                self._is_preview_stale |= due.job in (Job.PREPARE, Job.CLOSE)
                self.engine.run(due)
                if self.after_each:
                    self.after_each(due)

    def _use_idle_time(self, due: Due) -> None:
        """Chores that trading does not need. They never run while an order could be waiting."""
        context = self.context
        if due.job is Job.TEND and due.at < context.clock.now() + timedelta(minutes=2):
            return
        closed_through = context.store.journal.state().closed_through
        if self.mode == "paper" and self._backed_up != closed_through:
            self._backed_up = closed_through
            back_up_daily(
                context.store.db, self.folder, closed_through, context.settings.backups.keep
            )
        if self._is_preview_stale and not self.engine.failing_since:
            is_first = not context.store.journal.last_day() and not self._has_previewed
            preview(context, due.session)
            self._is_preview_stale, self._has_previewed = False, True
            if is_first and (outlook := context.store.plans.outlook()):
                self._introduce(outlook)

    def _introduce(self, outlook: Outlook) -> None:
        """A first start shows what it has found, and when it can act on that."""
        log, watched = self.context.log, outlook.signals.watched.rows()
        for decision in watched[:PAIRS_INTRODUCED]:
            log.info("watching", pair=decision.pair, z=round(decision.z or 0, 2))
        if outlook.conditions and not outlook.is_executed:
            when = f"{outlook.conditions.now.astimezone(NEW_YORK):%A %Y-%m-%d %H:%M} New York time"
            log.info(f"{counted(len(watched), 'pair')}; the first order can go on {when}")

    def _note_trouble(self, error: Exception) -> None:
        try:
            now = self.context.clock.now()
        except Unavailable as unknown:
            if self._no_clock is None:
                self.context.log.error(f"waiting for Alpaca's clock: {unknown}")
            self._no_clock = f"the time is not known: {unknown}"
            return
        cause = str(error) if isinstance(error, PairsbotError | OSError) else repr(error)
        self._trouble = (self._trouble[0] if self._trouble else now, now, cause)
        self.context.log.error(cause, exc_info=None if isinstance(error, PairsbotError) else error)
        is_brief = isinstance(error, Unavailable) and now - self._trouble[0] < GRACE
        if not is_brief and not self.engine.failing_since:  # the engine reports its own jobs
            self._alert("job_failed", f"the daemon is failing, and keeps trying: {cause}")
        self.context.clock.skip_to(now + RETRY)

    def _alert(self, kind: str, message: str) -> None:
        # Through a connection of its own, since a hung job may hold the daemon's.
        with suppress(Exception), visit(self.folder) as store:
            Notifier(store.journal, self.context.clock, self.context.log).tell(
                "warning", kind, "daemon", message
            )

    def _watch(self) -> None:
        while True:
            write_heartbeat(self.folder, self.health())
            if self.stopping.wait(BEAT_SECONDS):
                return
            self._beats_without_progress += 1
            if self._beats_without_progress >= HUNG_BEATS:
                # A thread cannot be killed. The service manager starts us again, and we recover.
                self._alert("hung", "a job hung, so the daemon exits to be restarted")
                os._exit(1)


def why_no_exit(store: Store) -> str | None:
    """What keeps a trade from closing, if anything. Then the daemon is not healthy."""
    if store.journal.state().intruder:
        return Reason.INTRUDER.words
    troubles = store.journal.troubles().values()
    return next((t.message for t in troubles if t.stops_exits and t.is_told), None)


@contextmanager
def stop_on_signals(stopping: threading.Event) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = {number: signal.signal(number, lambda *_: stopping.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
