"""Whether prices as they traded bear out a corporate action.

Sizes are logarithms of the price before the ex-date over the price on it.
"""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from bot.core.broker import CorporateAction, RawBar

BARS_BEFORE = timedelta(days=45)  # enough to find a close before a long halt
SMALL_PAYOUT = 0.05  # of the price; an ordinary day's move hides a smaller one
LARGEST_MOVE = 0.2  # a stock's own on an ex-date; under the 0.22 between 4-for-1 and 5-for-1
MISDATED_BY = timedelta(days=7)


class Gap(NamedTuple):
    before: float  # the last close before the ex-date
    after: tuple[float, ...]  # the first open and close from then on; empty until there are any

    def size_of(self, action: CorporateAction) -> float:
        """The gap that this action would make."""
        if action.kind == "split":
            return math.log(action.ratio)
        left = self.before - (action.cash or 0)
        return math.log(self.before / left) if left > 0 else math.inf

    def misfit(self, action: CorporateAction) -> float:
        size = self.size_of(action)
        return min((abs(math.log(self.before / p) - size) for p in self.after), default=math.inf)

    def hides(self, action: CorporateAction) -> bool:
        return action.kind != "split" and (action.cash or 0) <= SMALL_PAYOUT * self.before

    def shows(self, action: CorporateAction) -> bool:
        """Prices are near what the action would make them, and nearer than to no change."""
        size = abs(self.size_of(action))
        # Stocks with very large splits, mostly reverse ones, move more.
        return self.misfit(action) < min(size / 2, max(LARGEST_MOVE, size / 8))


def gap_at(action: CorporateAction, bars: Sequence[RawBar]) -> Gap | None:
    earlier = [bar for bar in bars if bar.day < action.day]
    if not earlier:
        return None
    first = bars[len(earlier) : len(earlier) + 1]
    return Gap(earlier[-1].close, tuple(p for bar in first for p in (bar.open, bar.close) if p > 0))


def borne_out(action: CorporateAction, bars: Sequence[RawBar]) -> CorporateAction | None:
    """The action, if the bars allow it. A split too large to mistake moves to the day they show."""
    if (gap := gap_at(action, bars)) and (gap.hides(action) or gap.shows(action)):
        return action
    if action.kind == "split" and abs(math.log(action.ratio)) > LARGEST_MOVE:
        for bar in bars:
            moved = action.replace(day=bar.day)
            if abs(bar.day - action.day) <= MISDATED_BY and _lasts(moved, bars):
                return moved
    return None


def _lasts(split: CorporateAction, bars: Sequence[RawBar]) -> bool:
    """Without a record of that day, the gap must not be one bad print, or the way back from one."""
    earlier = [bar for bar in bars if bar.day < split.day][-2:]
    later = [bar for bar in bars if bar.day >= split.day][:2]
    return bool(earlier) and all(
        Gap(old.close, (new.close,)).shows(split) for old in earlier for new in later
    )
