"""Write docs/sources.md: the presets' results beside those of their sources.

    python -m benchmarks.sources DATA_FOLDER

The page says which three files the folder must hold.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bot
from bot.stats.performance import sharpe, sharpe_error

PAGE = Path(__file__).parents[1] / "docs" / "sources.md"
STOCKS = "sp500_yahoo_2000_2017.parquet"
MEMBERSHIP = "sp500_membership.csv"
BIOTECH = "biotech_2020_2021.csv"

ENOUGH_TRADES = 30  # for a Sharpe ratio to be worth comparing
NVAX_DAY = "2021-01-29"
# Every pair that passes, as on the blog, with capital that makes whole shares no constraint.
AS_THE_BLOG = {"selection.max_pairs": 1000, "account.cash": 100_000_000}
# What $1 grows to by the blog's method without costs, with and without NVAX_DAY.
BLOG_GROWTH = {
    ("innovation", "follow"): (2.10, 0.94),
    ("forecast", "follow"): (2.74, 1.22),
    ("passage", "revert"): (1.52, 0.81),
}
# Years, and the distance method's published monthly return in them.
DISTANCE_YEARS = [("2001", "2002", None), ("2003", "2009", 0.0024), ("2010", "2017", None)]
SESSIONS_A_MONTH = 21


class Variant(NamedTuple):
    name: str
    published: float | None
    overrides: dict[str, Any]
    preset: str = "galita-zhang"
    start: str | None = None
    end: str | None = "2015-12-31"


UNCLUSTERED = {"clustering.method": "none"}
FIFTY = UNCLUSTERED | {"universe.size": 50}
DBSCAN, KMEANS = {"clustering.method": "dbscan"}, {"clustering.method": "kmeans"}
VARIANTS = [
    Variant("50 stocks, random pairs", 0.38, FIFTY | {"selection.rank": "random"}),
    Variant("50 stocks, lowest p", 0.28, FIFTY),
    Variant("No clustering", None, UNCLUSTERED),
    Variant("OPTICS", 0.22, {}),
    Variant("k-means, k = 11", 0.11, KMEANS | {"clustering.k": 11}),
    Variant("k-means, k = 60", 0.11, KMEANS | {"clustering.k": 60}),
    Variant(
        "k-means, k = 60, second seed", 0.11, KMEANS | {"clustering.k": 60, "selection.seed": 1}
    ),
    Variant("DBSCAN, eps 0.03", -0.23, DBSCAN | {"clustering.eps": 0.03}),
    Variant("DBSCAN, eps 0.1", -0.23, DBSCAN | {"clustering.eps": 0.1}),
    Variant("DBSCAN, eps from the data", None, DBSCAN),
    Variant("OPTICS, Hurst < 0.5", 0.91, {"selection.max_hurst": 0.5}),
    Variant("Tuned", None, {}, "galita-zhang-tuned"),
    Variant("Tuned, 2016-17", 0.51, {}, "galita-zhang-tuned", "2016-01-01", None),
]


class Run(NamedTuple):
    net: pd.Series  # daily returns, by date
    gross: pd.Series
    trades: int

    def without(self, day: str) -> "Run":
        return Run(self.net.drop(day), self.gross.drop(day), self.trades)


class Runs(NamedTuple):
    galita_zhang: list[Run]  # one for each of VARIANTS
    elliott: dict[tuple[str, str], Run]  # by rule and direction
    distance: Run


def measure(folder: Path) -> Runs:
    stocks, biotech = bot.load_prices(folder / STOCKS), bot.load_prices(folder / BIOTECH)
    members = folder / MEMBERSHIP
    blog = AS_THE_BLOG | {"universe.symbols": list(biotech.close)}  # it trades SPY too
    return Runs(
        [
            _run(stocks, v.preset, v.overrides, start=v.start, end=v.end, membership=members)
            for v in VARIANTS
        ],
        {
            (rule, way): _run(biotech, f"elliott-{rule}", blog | {"signal.direction": way})
            for rule, _ in BLOG_GROWTH
            for way in ("revert", "follow")
        },
        _run(stocks, "distance", {}, membership=members),
    )


def _run(prices: bot.Prices, preset: str, overrides: dict[str, Any], **options: Any) -> Run:
    print(preset, overrides, file=sys.stderr)
    results = bot.replay(prices, bot.load_settings(preset=preset, overrides=overrides), **options)
    days = results.equity.set_index("date")
    return Run(days["return"], days["gross_return"], len(results.trades))


def page(runs: Runs) -> str:
    template = Path(__file__).with_name("sources.template.md").read_text(encoding="utf-8")
    compared = [
        (variant, (sharpe(run.gross) - variant.published) / sharpe_error(run.gross))
        for variant, run in zip(VARIANTS, runs.galita_zhang, strict=True)
        if variant.published is not None and run.trades >= ENOUGH_TRADES
    ]
    far = [f'"{variant.name}"' for variant, errors in compared if abs(errors) > 2]
    every = [*runs.galita_zhang, *runs.elliott.values()]
    days = next(iter(runs.elliott.values())).net.index
    costs = bot.Settings().costs
    return template.format(
        stocks=STOCKS,
        membership=MEMBERSHIP,
        biotech=BIOTECH,
        fill_bps=f"{costs.fill_bps:g}",
        borrow=f"{costs.borrow_rate:.1%}",
        runs=len(every),
        losing=sum(_growth(run.net) < 1 for run in every),
        swing=f"{max(abs(run.gross[NVAX_DAY]) for run in runs.elliott.values()):.0%}",
        galita_zhang=_galita_zhang_table(runs.galita_zhang),
        compared=len(compared),
        enough=ENOUGH_TRADES,
        near=len(compared) - len(far),
        far=f" Further off: {', '.join(far)}." if far else "",
        first_day=days[0].date(),
        last_day=days[-1].date(),
        capital=f"{AS_THE_BLOG['account.cash']:,}",
        day=NVAX_DAY,
        distance=_distance_table(runs.distance),
        all_days=_elliott_table(runs.elliott, 0),
        without_day=_elliott_table({k: r.without(NVAX_DAY) for k, r in runs.elliott.items()}, 1),
    )


def _galita_zhang_table(runs: list[Run]) -> str:
    rows = [
        (
            variant.name,
            " ".join(f"`{name}={value}`" for name, value in variant.overrides.items())
            or f"preset `{variant.preset}`",
            f"{run.trades:,}",
            "" if variant.published is None else f"{variant.published:.2f}",
            *map(_sharpe, (run.gross, run.net)),
        )
        for variant, run in zip(VARIANTS, runs, strict=True)
    ]
    header = "Variant | Settings | Trades | Theirs | Ours, no costs | Ours, with costs"
    return _table(header, rows)


def _elliott_table(runs: dict[tuple[str, str], Run], blog_figure: int) -> str:
    rows = [
        (
            *key,
            f"{BLOG_GROWTH[key][blog_figure]:.2f}" if key in BLOG_GROWTH else "",
            *(f"{_growth(returns):.2f}" for returns in (run.gross, run.net)),
            *map(_sharpe, (run.gross, run.net)),
        )
        for key, run in runs.items()
    ]
    header = (
        "Rule | Direction | $1, blog | $1, no costs | $1, with costs"
        " | Sharpe, no costs | Sharpe, with costs"
    )
    return _table(header, rows)


def _distance_table(run: Run) -> str:
    settings = bot.load_settings(preset="distance")
    scale = SESSIONS_A_MONTH / (settings.selection.max_pairs * settings.sizing.leg)

    def monthly(returns: pd.Series) -> str:
        return f"{scale * returns.mean():z.2%} ± {scale * returns.sem():.2%}"

    rows = [
        (
            f"{first}-{last[2:]}",
            "" if published is None else f"{published:.2%}",
            *(monthly(returns[first:last]) for returns in (run.gross, run.net)),
            _sharpe(run.net[first:last]),
        )
        for first, last, published in DISTANCE_YEARS
    ]
    return _table("Years | Theirs | Ours, no costs | Ours, with costs | Sharpe, with costs", rows)


def _growth(returns: pd.Series) -> float:
    return float(np.prod(1 + returns))


def _sharpe(returns: pd.Series) -> str:
    ratio = sharpe(returns)
    return "none" if math.isnan(ratio) else f"{ratio:z.2f} ± {sharpe_error(returns):.2f}"


def _table(header: str, rows: list[tuple[str, ...]]) -> str:
    lines = [header, " | ".join(["---"] * len(rows[0])), *map(" | ".join, rows)]
    return "\n".join(f"| {line} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write docs/sources.md.")
    parser.add_argument("folder", type=Path, help=f"holds {STOCKS}, {MEMBERSHIP} and {BIOTECH}")
    folder = parser.parse_args().folder
    if missing := [name for name in (STOCKS, MEMBERSHIP, BIOTECH) if not (folder / name).exists()]:
        parser.error(f"{folder} lacks {', '.join(missing)}")
    PAGE.write_text(page(measure(folder)), encoding="utf-8")


if __name__ == "__main__":
    main()
