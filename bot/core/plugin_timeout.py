"""The daemon's time limit on a user's code: a plug-in that never returns must hold up no exit.

Each plug-in then runs on a thread of its own, which can be given up. Research calls it directly.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

SECONDS = {"selection": 300.0, "signal": 60.0, "sizing": 60.0}  # for one call, by section

_LIMITED = threading.Event()


class Overdue(Exception):
    pass


@contextmanager
def plugin_timeouts() -> Iterator[None]:
    """Within this block the limits hold, in every thread."""
    is_outermost = not _LIMITED.is_set()
    _LIMITED.set()
    try:
        yield
    finally:
        if is_outermost:
            _LIMITED.clear()


def in_time(section: str, plugin: str, work: Callable[..., T], *arguments: Any) -> T:
    # A plug-in's methods call each other, and the outermost call is the one that is timed.
    if not _LIMITED.is_set() or isinstance(threading.current_thread(), _Worker):
        return work(*arguments)
    return _workers(section, plugin).call(lambda: work(*arguments), SECONDS[section])


class _Worker(threading.Thread):
    """Not an executor's thread, for which the process would wait when it ends."""

    def __init__(self) -> None:
        super().__init__(name="plug-in", daemon=True)
        self._calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()
        self.start()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        self._calls.put((work, answer := Future[T]()))
        return answer

    def end(self) -> None:
        self._calls.put(None)
        # An endless loop would go on taking the interpreter from the threads that trade.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(self.ident or 0), ctypes.py_object(SystemExit)
        )

    def run(self) -> None:
        for work, answer in iter(self._calls.get, None):
            try:
                answer.set_result(work())
            except BaseException as error:
                answer.set_exception(error)


class _Workers:
    """One plug-in's. No call waits its turn, or the dashboard would use up the engine's time."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._is_given_up = False  # for good, or each pair would take the whole limit again

    def call(self, work: Callable[[], T], seconds: float) -> T:
        if not self._is_given_up:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = _Worker()
            if wait([answer := worker.submit(work)], seconds).done:
                self._idle.append(worker)
                return answer.result()
            self._is_given_up = True
            worker.end()
        raise Overdue(f"it took over {seconds:g} seconds, and is not asked again until a restart")


@cache
def _workers(section: str, plugin: str) -> _Workers:
    return _Workers()
