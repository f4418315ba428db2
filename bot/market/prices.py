"""Daily prices, as the readers return them."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Prices:
    """Three float64 frames of dates x symbols, adjusted for splits and dividends.

    They share one sorted, unique, zone-free `DatetimeIndex` and one sorted list of symbols.
    A price is positive or NaN. What the source lacks, such as opens or volume, is NaN.
    """

    close: pd.DataFrame
    open: pd.DataFrame
    volume: pd.DataFrame
