"""Tests on a pair's spread over the formation window."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bot.core.reasons import Reason
from bot.core.sections import SelectionSettings
from bot.stats.arrays import Floats
from bot.stats.reversion import expected_passage, half_life, hurst, mean_crossings

Filter = Callable[[Floats], NDArray[np.bool_]]  # pairs x days -> which pairs pass

PASSAGE_DEVIATIONS = 2.0


def spread_filters(settings: SelectionSettings) -> dict[Reason, Filter]:
    """The filters that are turned on, by the fate that each gives."""
    filters: dict[Reason, Filter] = {}
    if (max_hurst := settings.max_hurst) is not None:
        filters[Reason.HURST] = lambda spreads: hurst(spreads) < max_hurst
    if settings.min_half_life or settings.max_half_life:
        shortest, longest = settings.min_half_life or 0, settings.max_half_life or np.inf
        filters[Reason.HALF_LIFE] = lambda spreads: _within(half_life(spreads), shortest, longest)
    if (min_crossings := settings.min_crossings) is not None:
        filters[Reason.CROSSINGS] = lambda spreads: mean_crossings(spreads) >= min_crossings
    if (max_days := settings.max_passage_days) is not None:
        days_per_half_life = expected_passage(PASSAGE_DEVIATIONS) / np.log(2)
        filters[Reason.PASSAGE_TIME] = lambda spreads: (
            half_life(spreads) * days_per_half_life <= max_days
        )
    return filters


def _within(values: Floats, low: float, high: float) -> NDArray[np.bool_]:
    return (low <= values) & (values <= high)
