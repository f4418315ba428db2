import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import bot
from bot.stats.kernels import in_chunks


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 2)


def threads_of_one_call():
    """Neither of the two chunks ends until the other has begun."""
    both, threads = threading.Barrier(2, timeout=20), set()
    in_chunks(lambda start, stop: (both.wait(), threads.add(threading.current_thread())), 2, 1)
    return threads


@pytest.mark.parametrize("count", [0, 1, 10, 11, 95])
def test_chunks_cover_the_work_once(count):
    done = []
    in_chunks(lambda start, stop: done.extend(range(start, stop)), count, 10)
    assert sorted(done) == list(range(count))


def test_calls_share_their_threads(two_threads):
    threads = set().union(*(threads_of_one_call() for _ in range(20)))
    assert threading.current_thread() in threads
    assert len(threads) <= 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own(two_threads):
    threads_of_one_call()
    child = multiprocessing.get_context("fork").Process(target=threads_of_one_call)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("on_callers_thread", [True, False])
def test_an_error_in_a_chunk_reaches_the_caller(two_threads, on_callers_thread):
    both, caller = threading.Barrier(2, timeout=20), threading.current_thread()

    def work(start, stop):
        both.wait()
        if (threading.current_thread() is caller) == on_callers_thread:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        in_chunks(work, 2, 1)


def test_kernels_may_be_called_from_several_threads_at_once():
    spreads = np.random.default_rng(0).normal(size=(4, 2000, 30))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(bot.fit_spreads, spreads))
    np.testing.assert_array_equal(together, [bot.fit_spreads(batch) for batch in spreads])


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_is_cached_where_possible_and_runs_regardless(tmp_path, writable):
    # A file in the place of a folder stops writing on every platform, even for root.
    (tmp_path / "__pycache__").touch()
    blocked = str(tmp_path / "__pycache__" / "below")
    script = tmp_path / "script.py"
    script.write_text(
        "from bot.stats.kernels import kernel\n@kernel\ndef f(x): return 2 * x\nprint(f(4))",
        encoding="utf-8",
    )
    folders = {"HOME": blocked, "XDG_CACHE_HOME": blocked}
    folders["NUMBA_CACHE_DIR"] = str(tmp_path / "cache") if writable else blocked
    printed = subprocess.check_output([sys.executable, script], env=os.environ | folders)
    assert int(printed) == 8
    assert any(tmp_path.rglob("*.nbi")) == writable


OUTSIDE_STATS = {
    "rate.py": "RATE = 2",
    "scaling.py": """
from bot.rate import RATE
from bot.stats.kernels import subroutine
from bot.stats.simd import full, total

@subroutine
def scaled(x):
    return total(full(x)) * RATE
""",
    "user.py": """
from bot import scaling
from bot.stats.kernels import kernel

@kernel
def f(x):
    return scaling.scaled(x)

print(f(1.0), len(f.stats.cache_hits))
""",
}


def test_the_cache_notices_an_edit_to_whatever_a_kernel_inlines(tmp_path):
    package = tmp_path / "bot"
    original = Path(bot.__file__).parent
    shutil.copytree(original / "stats", package / "stats", ignore=shutil.ignore_patterns("__py*"))
    for name, text in {"__init__.py": "", **OUTSIDE_STATS}.items():
        (package / name).write_text(text, encoding="utf-8")

    def result_and_cache_hits_after(name, old, new):
        path = package / name
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        printed = subprocess.check_output([sys.executable, "-B", "-m", "bot.user"], cwd=tmp_path)
        return tuple(map(float, printed.split()))

    assert result_and_cache_hits_after("rate.py", "2", "3") == (48, 0)
    assert result_and_cache_hits_after("stats/reversion.py", "import", "import ") == (48, 1)
    assert result_and_cache_hits_after("rate.py", "3", "5") == (80, 0)
    assert result_and_cache_hits_after("stats/simd.py", "WIDTH = 16", "WIDTH = 8") == (40, 0)
