"""Running trials: in this process, on all cores, or on a Dask cluster."""

import os
import pickle
import signal
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from multiprocessing import resource_tracker
from pathlib import Path
from typing import NamedTuple, cast

import joblib

from bot.analytics.bias import coverage
from bot.analytics.tables import equity_table, orders_hash
from bot.core.errors import InputError, PairsbotError
from bot.core.plugins import fresh_plugins
from bot.core.settings import Settings
from bot.research.replay import simulate
from bot.research.scenario import Scenario
from bot.research.sweep.keys import trial_key
from bot.research.sweep.sharing import SharingStrategy, topics
from bot.stats.arrays import Floats

CONNECT_SECONDS = 10


class Track(NamedTuple):
    """What a trial did, from its own first day to the scenario's last."""

    returns: Floats
    closing_cost: Floats  # of closing, or of opening, all that is held at each close; of equity
    trades: int
    orders_hash: str
    coverage: float  # the share of the eligible stocks that had enough prices


Outcome = tuple[str, Track | str]  # a trial's key, and its track or why it failed


def run_trials(
    scenario: Scenario, trials: Mapping[str, Settings], jobs: int | None, dask: str | None, at: Path
) -> Iterator[Outcome]:
    """Outcomes as they finish. `at` is a file through which workers may be handed the prices."""
    queue = sorted(trials.items(), key=lambda item: topics(item[1]))
    processes = min(jobs or joblib.cpu_count(), joblib.cpu_count(), len(queue))
    sweep_id = uuid.uuid4().hex
    if dask is not None and queue:
        return _on_cluster(dask, scenario, sweep_id, queue)
    if processes > 1:
        return _on_cores(processes, at, scenario, sweep_id, queue)
    return (_run(scenario, sweep_id, *trial) for trial in queue)


@fresh_plugins()
def _run(scenario: Scenario, sweep_id: str, key: str, settings: Settings) -> Outcome:
    try:
        if trial_key(settings) != key:
            return key, (
                "the worker has other code or files than the sweep: pairsbot, a plug-in or a "
                "list was edited, or differs there; start the sweep in a new process"
            )
        strategy = SharingStrategy(settings, scenario.prices, sweep_id)
        store = simulate(scenario, strategy, keeps_explanations=False).store
        days, trades = equity_table(store), store.book.next_id() - 1
    except (Exception, SystemExit) as error:  # a user's rule may raise anything
        return key, str(error) if isinstance(error, PairsbotError) else repr(error)
    held = (days["long_value"] + days["short_value"]) / days["equity"].abs()
    closing_cost = held.to_numpy() * settings.costs.per_fill
    returns = days["return"].to_numpy()
    return key, Track(returns, closing_cost, trades, orders_hash(store), coverage(store))


def _on_cores(
    processes: int, at: Path, scenario: Scenario, sweep_id: str, queue: list[tuple[str, Settings]]
) -> Iterator[Outcome]:
    with at.open("wb") as file:
        pickle.dump(scenario, file, pickle.HIGHEST_PROTOCOL)
    parallel = joblib.Parallel(
        processes,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_join,
        initargs=(os.getpid(), Path.cwd(), list(sys.path)),
    )
    outcomes = None
    try:
        with _interrupts_held():
            outcomes = parallel(joblib.delayed(_run_from)(at, sweep_id, *trial) for trial in queue)
        yield from outcomes
    except KeyboardInterrupt as interrupt:
        if outcomes is not None:
            # joblib then ends the workers. Its thread may trip over a task that it has dropped.
            hook, threading.excepthook = threading.excepthook, lambda _: None
            try:
                outcomes.throw(interrupt)
            finally:
                threading.excepthook = hook
        raise
    except BrokenExecutor:
        raise PairsbotError(
            "a worker was killed, perhaps for want of memory; try fewer --jobs. "
            "With --out, the finished trials are kept"
        ) from None
    finally:
        at.unlink()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C waits until the block is over, and never reaches the processes that start in it."""
    pressed = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
            stack.callback(signal.signal, signal.SIGINT, handler)
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # starting it later would lift the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if pressed:
        signal.raise_signal(signal.SIGINT)


def _run_from(at: Path, sweep_id: str, key: str, settings: Settings) -> Outcome:
    return _run(_load(at, sweep_id), sweep_id, key, settings)


@lru_cache(maxsize=1)
def _load(at: Path, sweep_id: str) -> Scenario:
    """Once for each sweep: joblib keeps its workers from one sweep to the next."""
    with at.open("rb") as file:
        return cast(Scenario, pickle.load(file))


def _join(parent: int, folder: Path, path: list[str]) -> None:
    """A worker must find the rule where the sweep does. joblib replaces it if these change."""
    os.chdir(folder)
    sys.path[:] = path
    _end_with(parent)


def _end_with(parent: int) -> None:
    """A killed sweep cannot stop its workers, so each watches for that itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:  # on Windows a launcher may stand in between
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(
    address: str, scenario: Scenario, sweep_id: str, queue: list[tuple[str, Settings]]
) -> Iterator[Outcome]:
    try:
        import distributed
    except ImportError:
        raise InputError('--dask needs the extra: in the checkout, pip install ".[dask]"') from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask cluster at {address} has no workers") from None
        [prices] = client.scatter([scenario], broadcast=True, hash=False)
        keys = {client.submit(_run, prices, sweep_id, *t, pure=False): t[0] for t in queue}
        for future in distributed.as_completed(list(keys), loop=client.loop):
            key = keys.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # the trial killed its workers, or they were lost
                outcome = key, repr(error)
            yield outcome
