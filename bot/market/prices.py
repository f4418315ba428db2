"""Daily prices, as the readers return them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# An exchange may shut for this long, as in September 2001. A series away for longer has ended.
LONGEST_CLOSURE = np.timedelta64(7, "D")


@dataclass(frozen=True)
class Prices:
    """Three float64 frames of dates x symbols, adjusted for splits and dividends.

    They share one sorted, unique, zone-free `DatetimeIndex` and one sorted list of symbols.
    A price is positive or NaN. What the source lacks, such as opens or volume, is NaN.
    """

    close: pd.DataFrame
    open: pd.DataFrame
    volume: pd.DataFrame
