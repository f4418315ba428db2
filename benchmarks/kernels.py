"""The statistics kernels beside their public peers, through the Python API.

Ours do all of the work. A peer does a sample of it, on one core, and its time is scaled up.
"""

import numpy as np
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import coint

import bot
from benchmarks.inputs import YEAR, Inputs
from benchmarks.measure import Row, beside_peers, median_seconds, seconds_each

STOCKS, SERIES, POINTS = 500, 100_000, 30


def table(inputs: Inputs) -> str:
    return beside_peers([*_engle_granger_rows(inputs.prices), _em_row(simulated_spreads(inputs))])


def simulated_spreads(inputs: Inputs) -> np.ndarray:
    """Drawn from the example of Elliott, van der Hoek and Malcolm."""
    rng, series = np.random.default_rng(0), 20 if inputs.is_tiny else SERIES
    states = np.full((series, POINTS), 0.2 / (1 - 0.85))
    for day in range(1, POINTS):
        states[:, day] = 0.2 + 0.85 * states[:, day - 1] + rng.normal(0, 0.6, series)
    return states + rng.normal(0, 0.8, states.shape)


def em_work(spreads: np.ndarray) -> str:
    return f"EM: {len(spreads):,} series of {POINTS} points, 150 iterations"


def _engle_granger_rows(prices: bot.Prices) -> list[Row]:
    """All pairs of 500 stocks over the last year."""
    import tsecon

    frame = np.log(prices.close.tail(YEAR).dropna(axis=1).iloc[:, :STOCKS])
    tests = bot.engle_granger(frame)
    ours = median_seconds(lambda: bot.engle_granger(frame))
    work = f"Engle-Granger: {len(tests):,} pairs, {len(frame)} days, AIC lags, p-values"
    peers = [
        ("`tsecon.engle_granger`", 2000, lambda both: tsecon.engle_granger(both)["stat"]),
        ("statsmodels `coint`", 100, lambda both: next(iter(coint(*both.T)))),
    ]
    rows = []
    for peer, size, statistic in peers:
        sample = tests.dropna().sample(min(size, tests.statistic.count()), random_state=0)
        pairs = [np.column_stack([frame[pair.y], frame[pair.x]]) for pair in sample.itertuples()]
        seconds, theirs = seconds_each(statistic, pairs)
        gap = np.abs(sample.statistic.to_numpy() - theirs).max()
        note = f"peer scaled from {len(pairs):,} pairs; equal to {gap:.0e}"
        rows.append(Row(work, ours, note, peer, seconds * len(tests)))
    return rows


def _em_row(spreads: np.ndarray) -> Row:
    def sarimax(spread: np.ndarray) -> float:
        return SARIMAX(spread, order=(1, 0, 0), trend="c", measurement_error=True).fit(disp=0).llf

    ours, sample = median_seconds(lambda: bot.fit_spreads(spreads)), spreads[:100]
    seconds, _ = seconds_each(sarimax, sample)
    note = f"simulated spreads; peer scaled from {len(sample)} fits of the same model, by L-BFGS"
    return Row(em_work(spreads), ours, note, "statsmodels `SARIMAX`", seconds * len(spreads))
