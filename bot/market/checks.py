"""Say what was read, and what in it looks wrong. Unlike a replay, this may use hindsight."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bot.core.prints import SUSPECT_RATIO
from bot.core.words import counted
from bot.market.cells import Flags
from bot.market.columns import Columns
from bot.market.grids import Grid
from bot.market.prices import LONGEST_CLOSURE, Prices
from bot.market.readers import Source, read_sources

SYMBOLS_LISTED = 50  # for each kind of problem, worst first
DATES_LISTED = 10  # for each symbol
STALE_DAYS = 5
SPLITS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
SPLIT_TOLERANCE = 0.05  # of the log ratio


class Problem(TypedDict):
    """One kind of fault in one symbol, or in the whole source if `symbol` is None."""

    kind: str
    symbol: str | None
    date: str | None  # of the worst case
    detail: str
    count: int
    dates: list[str]  # of the worst cases


@np.errstate(over="ignore")  # An absurd price makes an infinite move, which is still reported.
def check_prices(sources: Source, columns: Columns = None) -> dict[str, Any]:
    """The report of `pairsbot data check`, ready for JSON.

    `problem_counts` counts every case of a kind, and `unlisted` the symbols that `problems`
    leaves out because others were worse.
    """
    reading = read_sources(sources, columns)
    prices = reading.prices
    days = list(pd.DatetimeIndex(prices.close.index).strftime("%Y-%m-%d"))
    problems: list[Problem] = []
    counts, listed, unlisted = Counter[str](), Counter[str](), Counter[str]()
    for problem in (
        *(_overall("skipped_file", f"{name} holds no prices") for name in reading.skipped),
        *_faults(reading.grid),
        *_moves(prices, days),
        *_runs(prices, days),
        *_coverage(prices, days),
    ):
        kind = problem["kind"]
        counts[kind] += problem["count"]
        if listed[kind] < SYMBOLS_LISTED:
            listed[kind] += 1
            problems.append(problem)
        else:
            unlisted[kind] += 1

    # The files of a folder are mostly read alike, so each way is told once.
    ways: dict[str, dict[str, Any]] = {}
    for origin in reading.origins:
        way = ways.setdefault(str({**origin, "source": ""}), {**origin, "tables": 0})
        way["tables"] += 1
    return {
        "symbols": list(prices.close.columns),
        "first_date": days[0],
        "last_date": days[-1],
        "days": len(days),
        "rows": int(prices.close.count().sum()),
        "has_open": bool(prices.open.count().any()),
        "has_volume": bool(prices.volume.count().any()),
        "read": list(ways.values()),
        "problems": problems,
        "problem_counts": dict(counts),
        "unlisted": dict(unlisted),
    }


def _overall(kind: str, detail: str, dates: list[str] | None = None) -> Problem:
    first, count = (dates[0], len(dates)) if dates else (None, 1)
    listed = (dates or [])[:DATES_LISTED]
    return Problem(kind=kind, symbol=None, date=first, detail=detail, count=count, dates=listed)


def _by_symbol(
    kind: str,
    days: list[str],
    symbols: list[str],
    flags: Flags,
    severity: NDArray[Any],
    describe: Callable[[int, int], str],
) -> Iterator[Problem]:
    """One problem for each symbol with a flag, worst first, described at its worst cell."""
    rows, columns = np.nonzero(flags)
    order = np.argsort(-severity[rows, columns].astype(float), kind="stable")
    for column, worst in pd.Series(rows[order]).groupby(columns[order], sort=False):
        assert isinstance(column, int | np.integer)
        first = worst.to_numpy()[:DATES_LISTED]
        more = f" (and {len(worst) - 1} more)" if len(worst) > 1 else ""
        yield Problem(
            kind=kind,
            symbol=symbols[column],
            date=days[first[0]],
            detail=describe(first[0], int(column)) + more,
            count=len(worst),
            dates=[days[row] for row in first],
        )


def _faults(grid: Grid) -> Iterator[Problem]:
    """What the reader met, and `Prices` no longer shows."""
    none = np.zeros(grid.shape, bool)
    conflicts = grid.faults.get("conflict", none)
    days = grid.days.astype(str).tolist()

    def report(kind: str, flags: Flags, detail: str) -> Iterator[Problem]:
        totals = np.broadcast_to(flags.sum(axis=0), grid.shape)
        return _by_symbol(kind, days, grid.symbols, flags, totals, lambda *_: detail)

    yield from report(
        "conflicting_duplicate", conflicts, "given twice with other values: keep one to replay"
    )
    yield from report(
        "duplicate", grid.faults.get("duplicate", none) & ~conflicts, "given twice, and read once"
    )
    yield from report(
        "non_positive", grid.faults.get("non_positive", none), "zero or less, read as missing"
    )


def _moves(prices: Prices, days: list[str]) -> Iterator[Problem]:
    """Moves beyond the ratio at which the engine starts to doubt a price."""
    symbols = list(prices.close.columns)
    close, opens, previous, following = (
        np.log(frame.to_numpy())
        for frame in (
            prices.close,
            prices.open,
            prices.close.ffill().shift(),
            prices.close.bfill().shift(-1),
        )
    )
    move, doubt = close - previous, np.log(SUSPECT_RATIO)
    size = np.abs(move)
    spikes = (size > doubt) & (np.abs(following - previous) < size / 3)
    # The way back from a spike is no second problem.
    was_spike = pd.DataFrame(np.where(np.isnan(close), np.nan, spikes)).ffill().shift()
    returning = was_spike.to_numpy() == 1
    lasting = (size > doubt) & ~spikes & ~returning
    spikes &= ~returning
    splits = lasting.copy()
    splits[lasting] = (
        np.abs(size[lasting][:, None] / np.log(SPLITS) - 1).min(axis=1) < SPLIT_TOLERANCE
    )
    # A split happens overnight, and hardly any is 2-for-3 although many stocks gain a half.
    splits &= ~(np.abs(opens - close) > size / 4) & ((move < 0) | (size > np.log(1.75)))
    stray = np.minimum(np.abs(opens - close), np.abs(opens - previous))
    stray[(opens - close) * (opens - previous) < 0] = 0

    def change(row: int, column: int) -> str:
        return f"the close moved {np.expm1(move[row, column]):+.0%}"

    def split(row: int, column: int) -> str:
        ratio = SPLITS[np.abs(size[row, column] - np.log(SPLITS)).argmin()]
        terms = f"{ratio:g}-for-1" if move[row, column] < 0 else f"1-for-{ratio:g}"
        return f"{change(row, column)}, as in a {terms} split that was not adjusted"

    def stray_open(row: int, column: int) -> str:
        distance = np.expm1(opens[row, column] - close[row, column])
        return f"the open is {distance:+.0%} from the close, and far from the close before"

    for kind, flags, severity, describe in (
        ("spike", spikes, size, lambda *at: f"{change(*at)} and came back the next day"),
        ("unadjusted_split", splits, size, split),
        ("jump", lasting & ~splits, size, lambda *at: f"{change(*at)}: news, or a false move"),
        ("stray_open", stray > doubt, stray, stray_open),
    ):
        yield from _by_symbol(kind, days, symbols, flags, severity, describe)


def _run_lengths(flags: Flags) -> NDArray[np.int32]:
    """The length of each run of flags at its first day, and zero elsewhere."""
    edges = np.diff(flags.T.astype(np.int8), prepend=np.int8(0), append=np.int8(0))
    columns, starts = np.nonzero(edges == 1)
    lengths = np.zeros(flags.shape, np.int32)
    lengths[starts, columns] = np.nonzero(edges == -1)[1] - starts
    return lengths


def _runs(prices: Prices, days: list[str]) -> Iterator[Problem]:
    symbols, close = list(prices.close.columns), prices.close
    gaps = _run_lengths((close.isna() & close.ffill().notna() & close.bfill().notna()).to_numpy())
    stale = _run_lengths(((close == close.shift()) | (prices.volume == 0)).to_numpy())
    yield from _by_symbol(
        "gap",
        days,
        symbols,
        gaps > 0,
        gaps,
        lambda *at: f"no close for {counted(gaps[at], 'trading day')}",
    )
    yield from _by_symbol(
        "stale",
        days,
        symbols,
        stale >= STALE_DAYS,
        stale,
        lambda *at: f"{stale[at]} days running with no volume or an unchanged close",
    )


def _coverage(prices: Prices, days: list[str]) -> Iterator[Problem]:
    """What is missing from the whole source."""
    dates = pd.DatetimeIndex(prices.close.index)
    priced = prices.close.notna().any()
    for symbol in priced.index[~priced]:
        yield {**_overall("no_prices", "named, but without any close"), "symbol": symbol}
    steps = np.diff(dates.to_numpy().astype("M8[D]"))
    if (long := np.flatnonzero(steps > LONGEST_CLOSURE)).size:
        long = long[np.argsort(-steps[long], kind="stable")]
        detail = f"no symbol has a bar in the {steps[long[0]].item().days - 1} days after this one"
        yield _overall("calendar_gap", detail, [days[row] for row in long])
    if weekend := [days[row] for row in np.flatnonzero(dates.day_of_week >= 5)]:
        detail = f"{len(weekend)} dates fall on weekends, and count only if half the symbols trade"
        yield _overall("weekend", detail, weekend)
    # Several stocks in a hundred leave the market each year.
    years = (dates[-1] - dates[0]).days / 365.25
    stocks = int(priced.sum())
    ended = stocks - int(prices.close.iloc[-STALE_DAYS:].notna().any().sum())
    if stocks >= 20 and stocks * years >= 100 and ended <= stocks / 100:
        yield _overall(
            "survivorship",
            f"{ended} of {stocks} symbols end early in {years:.1f} years: stocks that failed or "
            "were bought seem to be missing, which flatters a replay",
        )
