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
    return _worker(section, plugin).call(lambda: work(*arguments), SECONDS[section])


class _Worker(threading.Thread):
    """Not an executor's thread, for which the process would wait when it ends."""

    def __init__(self) -> None:
        super().__init__(name="plug-in", daemon=True)
        self._calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        self._is_given_up = False  # for good, or each pair would take the whole limit again
        self.start()

    def call(self, work: Callable[[], T], seconds: float) -> T:
        if not self._is_given_up:
            self._calls.put((work, answer := Future[T]()))
            if wait([answer], seconds).done:
                return answer.result()
            self._is_given_up = True
            # An endless loop would go on taking the interpreter from the threads that trade.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self.ident or 0), ctypes.py_object(SystemExit)
            )
        raise Overdue(f"it took over {seconds:g} seconds, and is not asked again until a restart")

    def run(self) -> None:
        while not self._is_given_up:
            work, answer = self._calls.get()
            try:
                answer.set_result(work())
            except BaseException as error:
                answer.set_exception(error)


@cache
def _worker(section: str, plugin: str) -> _Worker:
    return _Worker()
