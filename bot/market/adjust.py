"""Adjust bars for splits and dividends, once."""

import numpy as np
import pandas as pd

from bot.market.columns import FACTORS
from bot.market.grids import Grid
from bot.stats.arrays import Floats

ACTIONS = {"split", "dividend"}
PLAIN_SPLIT = 1.5  # Raw prices cannot hide a split of this ratio.


def adjusted(grid: Grid) -> Grid:
    """One table's bars by its own columns. Raw actions wait, as they reach into other tables."""
    _prefer_adjusted(grid)
    _apply_factors(grid)
    return grid


def _prefer_adjusted(grid: Grid) -> None:
    """Put a table's adjusted columns in the place of its raw ones."""
    fields = grid.fields
    if "adj_close" in fields:
        given, close = fields.pop("adj_close"), grid.values("close")
        has_adjusted = ~np.isnan(given).all(axis=0)
        if "split" in fields:
            grid.values("volume")[:] *= np.where(has_adjusted, _later(_splits(grid)), 1.0)
        for action in fields.keys() & ACTIONS:
            fields[action][:, has_adjusted] = np.nan
        # A day without a close takes the factor of the day before, never of the day after.
        grid.values("open")[:] *= np.where(has_adjusted, _carried(given / close), 1.0)
        np.copyto(close, given, where=has_adjusted)
        for field in ("open", "volume"):
            if (stated := fields.get(f"adj_{field}")) is not None:
                np.copyto(grid.values(field), stated, where=~np.isnan(stated))
        for factor in FACTORS:
            fields.pop(factor, None)
        _drop_overflow(grid)
    for field in ("adj_open", "adj_volume"):
        fields.pop(field, None)


def _apply_factors(grid: Grid) -> None:
    """Adjust a table's raw bars by the cumulative factors of CRSP or Compustat."""
    if not grid.fields.keys() & FACTORS:
        return
    price, shares, returns = (_factor(grid, name) for name in FACTORS)
    for field in ("close", "open"):
        grid.values(field)[:] *= returns / price
    grid.values("volume")[:] *= shares if "share_factor" in grid.fields else price
    for field in ("price_factor", "share_factor", *ACTIONS):
        grid.fields.pop(field, None)
    _drop_overflow(grid)


def _factor(grid: Grid, name: str) -> Floats | float:
    """A factor for each day. A blank one is the day before's, and zero stands for unknown."""
    if name not in grid.fields:
        return 1.0
    factor = pd.DataFrame(grid.fields[name]).ffill().bfill().fillna(1.0).to_numpy()
    return np.where(factor > 0, factor, np.nan)


def apply_actions(grid: Grid) -> None:
    """Adjust raw bars backwards by their split and dividend columns, as vendors do."""
    if "return_factor" in grid.fields:
        # It grows from a stock's first day. Scaled by its last value, the last price is as traded.
        last = _carried(grid.fields.pop("return_factor"))[-1]
        for field in ("close", "open"):
            grid.values(field)[:] /= np.where(last > 0, last, 1.0)
        _drop_overflow(grid)
    if not grid.fields.keys() & ACTIONS:
        return
    close, stated, splits = grid.values("close"), grid.values("split"), _splits(grid)
    previous = _previous(close)
    # Where the prices show none of the stated splits, they were adjusted before.
    plain = (stated > 0) & (np.abs(np.log(stated)) >= np.log(PLAIN_SPLIT)) & (previous > 0)
    raw = ~plain.any(axis=0) | (splits != 1).any(axis=0)
    payout = grid.values("dividend") * splits / previous
    shares = _later(splits)
    factor = _later(np.where(raw & (payout < 1), 1 - payout, 1.0)) / shares
    close *= factor
    grid.values("open")[:] *= factor
    grid.values("volume")[:] *= shares
    del grid.fields["split"], grid.fields["dividend"]
    _drop_overflow(grid)


def _drop_overflow(grid: Grid) -> None:
    """An absurd adjustment leaves no price."""
    for values in (grid.values("close"), grid.values("open")):
        values[(values == 0) | np.isinf(values)] = np.nan


def _splits(grid: Grid) -> Floats:
    """New shares for each old one, unless the day's first price shows no such step."""
    close, opens, stated = (grid.values(field) for field in ("close", "open", "split"))
    ratio = np.where(stated > 0, stated, 1.0)
    move = np.log(np.where(np.isnan(opens), close, opens) / _previous(close))
    return np.where(np.abs(move + np.log(ratio)) > np.abs(move), 1.0, ratio)


def _previous(close: Floats) -> Floats:
    """The last close before each day."""
    previous = np.full_like(close, np.nan)
    previous[1:] = _carried(close)[:-1]
    return previous


def _later(factors: Floats) -> Floats:
    """For each day, the product of the factors of the days after it."""
    product = np.ones_like(factors)
    product[:-1] = np.cumprod(factors[:0:-1], axis=0)[::-1]
    return product


def _carried(values: Floats) -> Floats:
    return pd.DataFrame(values, copy=False).ffill().to_numpy()
