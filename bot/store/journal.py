"""The bot's state, and the record of its days, jobs, events, alerts and operator requests."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import Any

from bot.core.records import BotState, Day, Event, Job, PastSettings, Request, Run, Trouble
from bot.store.database import Columns, Database, Table


class _State(Table[BotState]):
    def cells(self, records: Sequence[BotState]) -> Columns:
        return super().cells(records) | {"id": [1]}


class Journal:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._state = _State(db, "bot_state", BotState)
        self._past_settings = Table(db, "past_settings", PastSettings)
        self._days = Table(db, "days", Day)
        self._runs = Table(db, "runs", Run)
        self._events = Table(db, "events", Event)
        self._troubles = Table(db, "troubles", Trouble)
        self._requests = Table(db, "requests", Request)

    def is_new(self) -> bool:
        """True until the database has been bound to an account."""
        return "state" not in self.db.cache and self._state.first() is None

    def state(self) -> BotState:
        return self.db.cache.get("state") or self.db.cached("state", self._read_state)

    def set_state(self, state: BotState) -> None:
        self._state.put(1, state)
        self.db.cache["state"] = state

    def update(self, **changes: Any) -> None:
        self.set_state(self.state().replace(**changes))

    def change_settings(self, settings: dict[str, Any], now: datetime) -> None:
        with self.db.transaction():
            self._past_settings.add(PastSettings(now, self.state().settings))
            self.update(settings=settings)

    def past_settings(self) -> list[PastSettings]:
        """Oldest first."""
        return self._past_settings.select("ORDER BY rowid")

    def save_day(self, day: Day) -> None:
        last = self.last_day()
        self._days.put(day.day, day)
        if last is None or last.day <= day.day:
            self.db.cache["day"] = day

    def day(self, day: date) -> Day | None:
        return self._days.first("WHERE day = ?", day)

    def last_day(self) -> Day | None:
        return self.db.cached("day", lambda: self._days.first("ORDER BY day DESC"))

    def days(self, last: int = -1) -> list[Day]:
        """The last so many closes, or all of them, oldest first."""
        return self._days.select("ORDER BY day DESC LIMIT ?", last)[::-1]

    def record(self, run: Run) -> None:
        runs = self.runs(run.day)
        self._runs.put((run.day, run.job), run)
        runs[run.job] = run
        self.db.cache["last run"] = max(self._last_run_day(), run.day)

    def runs(self, day: date) -> dict[Job, Run]:
        """The mapping is the journal's own: do not change it."""
        cached: tuple[date, dict[Job, Run]] | None = self.db.cache.get("runs")
        if cached is None or cached[0] != day:
            found = self._runs.select("WHERE day = ?", day) if day <= self._last_run_day() else []
            cached = self.db.cache["runs"] = (day, {run.job: run for run in found})
        return cached[1]

    def find_runs(self, condition: str, *parameters: object) -> list[Run]:
        return self._runs.select(condition, *parameters)

    def last_activity(self) -> datetime | None:
        run = self._runs.first("ORDER BY day DESC, at DESC")
        return run.at if run else None

    def add_event(self, event: Event) -> None:
        self._events.add(event)

    def find_events(self, condition: str, *parameters: object) -> list[Event]:
        return self._events.select(condition, *parameters)

    def warnings(self, day: date, kind: str, subject: str) -> list[Event]:
        condition = "WHERE day = ? AND kind = ? AND subject = ? AND level = 'warning'"
        return self.find_events(condition, day, kind, subject)

    def events(self, since: date = date.min) -> list[Event]:
        return self.find_events("WHERE day >= ? ORDER BY day, id", since)

    def events_of(self, kind: str) -> list[Event]:
        return self.find_events("WHERE kind = ? ORDER BY id", kind)

    def troubles(self) -> dict[tuple[str, str], Trouble]:
        """By kind and subject. The mapping is the journal's own: do not change it."""
        found: dict[tuple[str, str], Trouble] | None = self.db.cache.get("troubles")
        if found is None:
            listed = self._troubles.select("ORDER BY since")
            found = self.db.cache["troubles"] = {(t.kind, t.subject): t for t in listed}
        return found

    def save_trouble(self, trouble: Trouble) -> None:
        troubles, key = self.troubles(), (trouble.kind, trouble.subject)
        self._troubles.put(key, trouble)
        troubles[key] = trouble

    def end_trouble(self, trouble: Trouble) -> None:
        sql = "DELETE FROM troubles WHERE kind = ? AND subject = ?"
        self.db.write(sql, trouble.kind, trouble.subject)
        self.troubles().pop((trouble.kind, trouble.subject), None)

    def set_receivers(self, digests: Collection[str]) -> None:
        """Who is owed alerts. A known receiver keeps its backlog; a new one starts from now."""
        with self.db.transaction():
            known = dict(self.db.execute("SELECT digest, last_event_id FROM receivers"))
            latest = self.db.value("SELECT coalesce(max(id), 0) FROM events")
            self.db.write("DELETE FROM receivers")
            for digest in digests:
                self.mark_sent(digest, known.get(digest, latest))

    def unsent(self, digest: str | None = None) -> dict[int, Event]:
        """The alerts that one receiver, or any, has yet to get: by id, oldest first."""
        self.db.flush("events")
        sql = "SELECT * FROM outbox WHERE digest = coalesce(?, digest) ORDER BY id"
        rows = self.db.rows(sql, digest)
        return {row["id"]: event for row, event in zip(rows, self._events.read(rows), strict=True)}

    def mark_sent(self, digest: str, last_event_id: int) -> None:
        row = {"digest": digest, "last_event_id": last_event_id, "is_failing": False}
        self.db.upsert("receivers", [row])

    def mark_failing(self, digest: str) -> None:
        self.db.write("UPDATE receivers SET is_failing = 1 WHERE digest = ?", digest)

    def add_request(self, action: str, argument: str | None = None) -> int:
        self.db.cache.pop("no requests", None)
        sql = "INSERT INTO requests (action, argument) VALUES (?, ?)"
        return self.db.write(sql, action, argument)

    def request(self, request_id: int) -> Request:
        return self._requests.select("WHERE id = ?", request_id)[0]

    def open_requests(self) -> list[Request]:
        if "no requests" in self.db.cache:
            return []
        found = self._requests.select("WHERE answer IS NULL ORDER BY id")
        if not found and not self.db.is_durable:  # no other process can leave one
            self.db.cache["no requests"] = True
        return found

    def answer(self, request: Request, answer: str, ok: bool) -> None:
        self._requests.put(request.id, request.replace(answer=answer, ok=ok))

    def _read_state(self) -> BotState:
        return self._state.select()[0]

    def _last_run_day(self) -> date:
        def read() -> date:
            return date.fromisoformat(self.db.value("SELECT max(day) FROM runs") or str(date.min))

        return self.db.cache.get("last run") or self.db.cached("last run", read)
