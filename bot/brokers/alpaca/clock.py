"""The real clock, set by Alpaca's, so that the machine's may be wrong."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.client import trading_host
from bot.brokers.alpaca.keys import Keys
from bot.core.errors import InputError, Unavailable
from bot.core.sections import AlpacaSettings

REFRESH_SECONDS = 3600
STAND_IN_REFRESH_SECONDS = 2  # a test server's time can be set at any moment
FIRST_TRIES, FIRST_RETRY_SECONDS = 3, 1
RETRY_SECONDS = 60
JUMP_SECONDS = 2
HEADER_AFTER_SECONDS = 120  # without the clock's own call; then any reply's Date header will do


class AlpacaClock:
    def __init__(self, settings: AlpacaSettings, keys: Keys) -> None:
        self.offset: float | None = None  # seconds by which Alpaca is ahead; None until measured
        self.failure: str | None = None  # why the last measurement failed
        self._error = Unavailable("Alpaca's clock has not been read")
        self._unknown_since = time.monotonic()
        self._host = trading_host(settings, keys, self)
        self._refresh = REFRESH_SECONDS if settings.url is None else STAND_IN_REFRESH_SECONDS
        self._due = -math.inf
        self._boot = 0.0  # wall time less monotonic time: it moves if the machine's clock jumps
        self._measuring = threading.Lock()

    def now(self) -> datetime:
        """Raises `Unavailable` rather than trust the machine's clock: it may be days off."""
        # Only one thread asks. The others wait for it if the offset that they have may be wrong.
        if self._measuring.acquire(blocking=self.offset is None or self._has_jumped()):
            try:
                if time.monotonic() >= self._due or self._has_jumped():
                    self._measure()
            finally:
                self._measuring.release()
        if (offset := self.offset) is None:
            raise self._error.with_traceback(None)
        return datetime.fromtimestamp(time.time() + offset, UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def skip_to(self, moment: datetime) -> None:
        """Real time cannot be skipped."""

    def _has_jumped(self) -> bool:
        return abs(time.time() - time.monotonic() - self._boot) > JUMP_SECONDS

    def _measure(self) -> None:
        if self.offset is not None and self._has_jumped():
            self.offset, self._unknown_since = None, time.monotonic()
        self._boot = time.time() - time.monotonic()
        for pause in [FIRST_RETRY_SECONDS] * (FIRST_TRIES - 1) + [0]:
            try:
                self._ask(
                    lambda sdk: sdk.get_clock(), lambda reply: replies.instant(reply["timestamp"])
                )
            except Unavailable as error:
                self._error = error
                if self.offset is not None or isinstance(error, InputError):
                    break
                time.sleep(pause)
            else:
                self.failure, self._due = None, time.monotonic() + self._refresh
                return
        self.failure = str(self._error)
        if self.offset is None and time.monotonic() - self._unknown_since >= HEADER_AFTER_SECONDS:
            with suppress(Unavailable):
                self._ask(
                    lambda sdk: sdk.get_account(), lambda _: parsedate_to_datetime(self._host.date)
                )
        retry = FIRST_RETRY_SECONDS if self.offset is None else RETRY_SECONDS
        self._due = time.monotonic() + min(retry, self._refresh)

    def _ask(self, request: Callable[[Any], Any], read: Callable[[Any], datetime]) -> None:
        asked = time.time()
        told = self._host.send_now(request, read)
        self.offset = told.timestamp() - (asked + time.time()) / 2
