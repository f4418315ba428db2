"""The whole `replay --out` command: beside backtrader doing nothing, and as the book widens."""

import json
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import pandas as pd

import bot
from benchmarks.inputs import Inputs
from benchmarks.measure import (
    CHECKOUT,
    PAIRSBOT,
    duration,
    markdown,
    median_seconds,
    megabytes,
    ratio,
    run,
)

CLASSIC = "--preset=classic"
WIDENED = (
    "--set=clustering.method=kmeans",
    "--set=clustering.k=12",
    "--set=selection.max_pvalue=0.1",
    "--set=selection.max_pairs=1000",
    "--set=selection.max_per_symbol=off",
    "--set=sizing.leg=0.005",
    "--set=signal.entry=2.5",
)
SETTINGS = {"The default": (), "`classic`": (CLASSIC,), "`classic`, widened": (CLASSIC, *WIDENED)}
FIRST_DAYS = 10


class Replay(NamedTuple):
    seconds: float
    peak: int
    summary: dict[str, Any]
    out: Path


@cache
def replayed(inputs: Inputs, *options: str, code: Path = CHECKOUT) -> Replay:
    """Several parts look at one replay, so each runs once."""
    if inputs.last(FIRST_DAYS) not in options:  # a short one first, to compile the kernels
        replayed(inputs, *options, inputs.last(FIRST_DAYS), code=code)
    out = Path(mkdtemp(dir=inputs.scratch))
    command = [*PAIRSBOT, "replay", *inputs.index, *options, "--json", "--out", out]
    seconds, peak, output = run(command, inputs.scratch, PYTHONPATH=str(code))
    return Replay(seconds, peak, json.loads(output), out)


def table(inputs: Inputs) -> str:
    peer, rows = _backtrader_seconds(inputs.prices), []
    for name, options in SETTINGS.items():
        seconds, peak, summary, out = replayed(inputs, *options)
        sizes = peak, (out / "state.db").stat().st_size, (out / "report.html").stat().st_size
        times = duration(seconds), ratio(peer, seconds)
        rows.append((name, f"{summary['trades']:,}", *times, *map(megabytes, sizes)))
    headings = "Settings, Trades, Time, Against backtrader, Peak memory, Database, Report"
    close = inputs.prices.close
    return (
        f"backtrader ran an empty strategy on the same {close.count().sum():,} bars of "
        f"{close.shape[1]} stocks, already in memory, in {duration(peer)}.\n\n"
        + markdown(headings.split(", "), rows)
    )


def scaling_table(inputs: Inputs) -> str:
    """The widened `classic` against the same with a tenth of the pairs, or room for few trades."""
    wide, rows = replayed(inputs, CLASSIC, *WIDENED), []
    for name, narrowing, count in (
        ("Watched pairs", "selection.max_pairs=100", _mean_watched),
        ("Open trades", "risk.max_gross=0.08", _mean_open),
    ):
        narrow = replayed(inputs, CLASSIC, *WIDENED, f"--set={narrowing}")
        few, many = count(narrow), count(wide)
        rows.append(
            (
                name,
                f"`{narrowing}`",
                f"{few:,.0f} to {many:,.0f}: {ratio(many, few)}",
                f"{duration(narrow.seconds)} to {duration(wide.seconds)}: "
                + ratio(wide.seconds, narrow.seconds),
            )
        )
    return markdown(["What grows", "From", "Mean number", "Time"], rows)


def _mean_watched(replay: Replay) -> float:
    resets = bot.load_results(replay.out).store.plans.resets()
    return pd.Series([reset.funnel["chosen"] for reset in resets]).mean()


def _mean_open(replay: Replay) -> float:
    return pd.read_csv(replay.out / "equity.csv")["open_trades"].mean()


def _backtrader_seconds(prices: bot.Prices) -> float:
    """Through its fastest pandas feed, with no observers, and without reading the file."""
    import backtrader

    cerebro = backtrader.Cerebro(stdstats=False)
    for symbol in prices.close:
        fields = {name: getattr(prices, name)[symbol] for name in ("open", "close", "volume")}
        frame = pd.DataFrame(fields).dropna(subset="close")
        columns = {"open": 1, "close": 2, "volume": 3, "high": -1, "low": -1, "openinterest": -1}
        cerebro.adddata(backtrader.feeds.PandasDirectData(dataname=frame, **columns))
    cerebro.addstrategy(backtrader.Strategy)
    return median_seconds(cerebro.run, repeats=1)
