"""Choosing pairs: beside a statsmodels loop, day after day, and among 3,000 stocks.

Each timing covers whole resets, from the price history to the chosen pairs.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
from statsmodels.tsa.stattools import coint

import bot
from benchmarks.inputs import YEAR, Inputs
from benchmarks.measure import Row, beside_peers, seconds_each
from bot.core.pair import FATES, Reset, Screening
from bot.market.history import History, fill_gaps
from bot.market.prices import Prices
from bot.strategy.strategy import Strategy

STOCKS, MANY_STOCKS = 500, 3000
SIX_MONTHS = 126
PEER_PAIRS = 300
REPEATS = 5
ELLIOTT_PRESETS = ("elliott-innovation", "elliott-forecast", "elliott-passage")
NO_CLUSTERS = {"clustering.method": "none"}


def table(inputs: Inputs) -> str:
    history = History.of(inputs.prices)
    return beside_peers(
        [
            _galita_zhang_row(history),
            _default_row(history),
            _elliott_all_pairs_row(history),
            *(_elliott_replay_row(inputs.prices, preset) for preset in ELLIOTT_PRESETS),
            _large_row(inputs.market_file),
        ]
    )


def _galita_zhang_row(history: History) -> Row:
    strategy = Strategy(bot.load_settings(preset="galita-zhang", overrides=NO_CLUSTERS))
    selection = strategy.settings.selection
    days = history.days[strategy.warm_up :][-SIX_MONTHS :: selection.reset_days]
    seconds, resets = _timed_resets(strategy, history, days)
    tested = sum(reset.funnel["tested"] for reset, _ in resets)

    screening = resets[0][1]
    size = len(screening.symbols)
    columns = [history.columns[symbol] for symbol in screening.symbols]
    closes = fill_gaps(history.before(days[0], selection.formation_days).close[:, columns])
    sample = np.random.default_rng(0).choice(np.transpose(np.triu_indices(size, 1)), PEER_PAIRS)
    each, pvalues = seconds_each(lambda pair: coint(*closes[:, pair].T)[1], sample)
    fates = np.frombuffer(screening.fates, np.uint8).reshape(size, size)[tuple(sample.T)]
    failed = fates == FATES.index("not_cointegrated")
    same = np.sum(failed == (np.array(pvalues) >= selection.max_pvalue))
    return Row(
        f"Galita-Zhang's choice for six months, {size} stocks, no clustering",
        seconds,
        f"{len(days)} resets, {tested:,} tests; peer scaled from {PEER_PAIRS} pairs, "
        f"with our verdict on {same}",
        "a loop over `coint`",
        each * tested,
    )


def _default_row(history: History) -> Row:
    strategy = Strategy(bot.Settings())
    days = history.days[strategy.warm_up :: strategy.settings.selection.reset_days]
    seconds, _ = _timed_resets(strategy, history, days, repeats=1)
    return Row(f"The default's {len(days)} resets, {len(history.columns)} stocks", seconds, "")


def _elliott_all_pairs_row(history: History) -> Row:
    settings = bot.load_settings(preset=ELLIOTT_PRESETS[0], overrides={"universe.size": STOCKS})
    seconds, [(reset, _)] = _timed_resets(Strategy(settings), history, history.days[-1:])
    work = f"One day's Elliott choice, {reset.funnel['universe']} stocks"
    return Row(work, seconds, f"{reset.funnel['tested']:,} EM fits")


def _elliott_replay_row(prices: Prices, preset: str) -> Row:
    settings = bot.load_settings(preset=preset)
    year = slice(-YEAR - settings.selection.formation_days, None)
    recent = Prices(prices.close.iloc[year], prices.open.iloc[year], prices.volume.iloc[year])
    start = time.perf_counter()
    results = bot.replay(recent, settings)
    seconds = time.perf_counter() - start
    fits = sum(reset.funnel["tested"] for reset in results.store.plans.resets())
    note = f"{fits:,} EM fits to choose pairs, {len(results.trades):,} trades"
    return Row(f"A year's replay of `{preset}`", seconds, note)


def _large_row(path: Path) -> Row:
    """In a process of its own, whose peak memory is then that of this work alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, funnel, peak = pool.submit(_large_reset, path).result()
    memory = "not measured on this system" if peak is None else f"{peak / 1e9:.2f} GB"
    return Row(
        f"A reset over all {funnel['tested']:,} pairs of {funnel['universe']:,} stocks",
        seconds,
        f"{YEAR} days; peak memory of the process, loading included: {memory}",
    )


def _large_reset(path: Path) -> tuple[float, dict[str, int], int | None]:
    history = History.of(bot.load_prices(path))
    overrides = NO_CLUSTERS | {"universe.size": MANY_STOCKS, "selection.formation_days": YEAR}
    strategy = Strategy(bot.load_settings(overrides=overrides))
    seconds, [(reset, _)] = _timed_resets(strategy, history, history.days[-1:], repeats=1)
    return seconds, reset.funnel, _peak_bytes()


def _peak_bytes() -> int | None:
    """Linux's own figure. `getrusage` would count the memory of the process that started this."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return int(status.read_text(encoding="utf-8").partition("VmHWM:")[2].split()[0]) * 1024


def _timed_resets(
    strategy: Strategy, history: History, days: Sequence[date], repeats: int = REPEATS
) -> tuple[float, list[tuple[Reset, Screening]]]:
    def select(day: date, stocks: int | None = None) -> tuple[Reset, Screening]:
        known, symbols = history.before(day, strategy.warm_up), list(history.columns)[:stocks]
        return strategy.select(known, strategy.universe(known, symbols), day)

    select(days[-1], STOCKS)  # loads the kernels and the libraries
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        resets = [select(day) for day in days]
        times.append(time.perf_counter() - start)
    return median(times), resets
