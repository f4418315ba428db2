"""`study`, `compare` and the distance method, each beside the least that it could be made of.

A command's time includes its start-up. A function is timed in this process, after a first call.
"""

import sys
import time
from collections.abc import Iterator
from itertools import combinations

import bot
from benchmarks.breadth import PAIR, commanded, warm_up
from benchmarks.inputs import YEAR, Case, Inputs, write_synthetic
from benchmarks.measure import Row, beside_peers, median_seconds, run

COMPARED = ("classic", "distance")


def table(inputs: Inputs) -> str:
    warm_up(inputs)
    kinds = _study_rows, _compare_rows, _distance_rows
    return beside_peers(row for rows in kinds for case in inputs.cases for row in rows(case))


def _study_rows(case: Case) -> Iterator[Row]:
    file, legs, peer = case.folder / "long.csv", PAIR.split("/"), "loading its two stocks"
    size = f"a CSV file of {case.stocks} stocks, {case.csv_days:,} days"
    loading = f"import bot; bot.load_prices('long.csv', symbols={legs})"
    least = run([sys.executable, "-c", loading], case.folder).seconds
    yield Row("`study`", commanded(case, f"study {PAIR} long.csv").seconds, size, peer, least)
    least = median_seconds(lambda: bot.load_prices(file, symbols=legs), repeats=3)
    ours = median_seconds(lambda: bot.study(PAIR, file).statistics, repeats=3)
    yield Row("`bot.study`", ours, size, peer, least)
    ours = median_seconds(lambda: bot.study(PAIR, file).summary, repeats=3)
    yield Row("`bot.study`, with its trades", ours, size, peer, least)


def _compare_rows(case: Case) -> Iterator[Row]:
    file, peer = case.folder / "long.parquet", "its two replays"
    size = f"{case.stocks} stocks, {case.days * case.scale:,} days"
    ours = commanded(case, f"compare long.parquet --with {' --with '.join(COMPARED)}").seconds
    apart = [commanded(case, f"replay long.parquet --preset {name}") for name in COMPARED]
    yield Row("`compare`", ours, size, peer, sum(one.seconds for one in apart))
    if case.scale == 1:
        bot.compare(file, COMPARED)
    ours = median_seconds(lambda: bot.compare(file, COMPARED).summary, repeats=1)
    apart = median_seconds(lambda: [bot.replay(file, n).summary for n in COMPARED], repeats=1)
    yield Row("`bot.compare`", ours, size, peer, apart)


def _distance_rows(case: Case) -> Iterator[Row]:
    """Ten times the pairs, which in the full benchmark are those of 500 stocks."""
    stocks = max(round(case.stocks * 10 / 3 * (case.scale / 10) ** 0.5), 24)
    file = write_synthetic(case.folder / "year.parquet", stocks, YEAR)
    prices = bot.load_prices(file)
    chosen = list(bot.scan(prices, "distance").pairs.index)

    start = time.perf_counter()
    close = prices.close.drop(columns="SPY", errors="ignore")
    growth = close / close.iloc[0]
    gaps = {f"{y}/{x}": ((growth[y] - growth[x]) ** 2).sum() for y, x in combinations(growth, 2)}
    closest = sorted(gaps, key=gaps.get)[: len(chosen)]
    peer = "a pandas loop", time.perf_counter() - start

    same = sum(ours == theirs for ours, theirs in zip(chosen, closest, strict=True))
    size = f"{len(gaps):,} pairs of {close.shape[1]} stocks; {same} of {len(chosen)} chosen alike"
    command = commanded(case, f"scan {file.name} --preset distance").seconds
    yield Row("`scan --preset distance`", command, "the peer has no start-up or loading", *peer)
    ours = median_seconds(lambda: bot.scan(prices, "distance"))
    yield Row('`bot.scan(prices, "distance")`', ours, size, *peer)
