"""How kernels are compiled and spread over the cores.

Kernels release the GIL and run on ordinary threads. Unlike numba's own threading layers, that is
safe from any thread, after a fork and on every platform, and nothing spins between calls.
"""

import ast
import hashlib
import inspect
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_THREAD = threading.local()


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code for later runs.

    numba keeps it in NUMBA_CACHE_DIR, or else beside the source, or else in the user's cache. It
    is compiled again after an edit to its file, or to any file of ours that this imports at its
    top level, however indirectly.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # No folder is writable, as in a read-only container: compile afresh in each process.
    with suppress(RuntimeError):
        compiled.enable_caching()
        # numba watches the kernel's own file alone, yet inlines code and constants from others.
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _digests(function.__module__)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Let kernels call `function`. It is inlined, so that its vectors can stay in registers."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


def constant(function: Function) -> Function:
    """Let kernels call `function`, which runs only when they are compiled.

    Its answer becomes part of the machine code, so later runs are spared what it imports.
    """

    def compiled():  # type: ignore[no-untyped-def]  # numba compares the two signatures
        value = function()
        return lambda: value

    overload(function)(compiled)
    return function


def work_alone() -> None:
    """Let this thread run each kernel in one piece, as one that works beside busy Python should.

    It would wait for the GIL after every chunk.
    """
    _THREAD.is_alone = True


def in_chunks(work: Callable[[int, int], None], count: int, chunk: int) -> None:
    """Call `work(start, stop)` over `range(count)`, on up to NUMBA_NUM_THREADS threads.

    A chunk should take a millisecond or a few: long enough to be worth waking a thread, and short
    enough to balance the load and let Ctrl-C through. The caller's thread takes chunks too, so it
    never waits for a pool that is busy with another call.
    """
    if count <= chunk or hasattr(_THREAD, "is_alone"):
        work(0, count)
        return
    starts = deque(range(0, count, chunk))

    def take_chunks() -> None:
        try:
            while True:
                try:
                    start = starts.popleft()
                except IndexError:
                    return
                work(start, min(start + chunk, count))
        finally:
            starts.clear()  # an error stops the other threads too

    threads = numba.config.NUMBA_NUM_THREADS
    pool = _pool(os.getpid(), threads)
    futures = [pool.submit(take_chunks) for _ in range(min(threads, len(starts)) - 1)]
    try:
        take_chunks()
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One for each process id, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="kernel")


class _Source(NamedTuple):
    digest: str
    imports: list[str]


def _digests(module: str) -> dict[str, str]:
    """The digest of `module`, and of each module of its package or ours that its imports reach."""
    packages = {name.partition(".")[0] for name in (module, __name__)}
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests and name in sys.modules and name.partition(".")[0] in packages:
            digests[name], imports = _source(name)
            waiting += imports
    return digests


@cache
def _source(name: str) -> _Source:
    module = sys.modules[name]
    text = Path(inspect.getfile(module)).read_bytes()
    imports = []
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Import):
            imports += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            origin = "." * statement.level + (statement.module or "")
            origin = resolve_name(origin, module.__package__)
            imports += [origin, *(f"{origin}.{alias.name}" for alias in statement.names)]
    return _Source(hashlib.sha256(text).hexdigest(), imports)
