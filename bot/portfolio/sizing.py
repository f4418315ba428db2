"""Whole share counts whose legs match in dollars."""

import math
from collections.abc import Iterator
from itertools import islice

from bot.core.pair import Pair
from bot.core.sections import SizingSettings
from bot.core.trade import Trade

MATCH_TOLERANCE = 0.02  # between the two legs' values
SIZE_TOLERANCE = 0.25  # between a leg's value and the wanted one
SMALLEST_SHARE = 0.25  # of its wanted size, below which a part-filled trade is not worth keeping
MAX_COUNTS_TRIED = 200


def leg_ratio(pair: Pair, settings: SizingSettings) -> float:
    """What the x leg should be worth for each dollar in the y leg."""
    return pair.hedge_ratio if settings.by_hedge_ratio else 1.0


def signed(side: int, counts: tuple[int, int]) -> tuple[int, int]:
    return side * counts[0], -side * counts[1]


def shrunk_targets(trade: Trade) -> tuple[int, int] | None:
    """The largest matched legs within what has filled. None if too little is left to keep."""
    y, x = trade.lots
    ratio = leg_ratio(trade.pair, trade.parameters.sizing)
    value_y = min(abs(y.shares) * y.quote, abs(x.shares) * x.quote / ratio)
    if not trade.opened and value_y < SMALLEST_SHARE * abs(y.target) * y.quote:
        return None
    most = (abs(y.shares), abs(x.shares))
    counts = match_shares(value_y * (1 + ratio) / 2, y.quote, x.quote, ratio, most)
    return counts and signed(trade.side, counts)


def resized(trade: Trade, value: float, price_y: float, price_x: float) -> Trade | None:
    """The trade with targets for legs of that value at these prices. None if none match."""
    counts = match_shares(value, price_y, price_x, leg_ratio(trade.pair, trade.parameters.sizing))
    if counts is None:
        return None
    (y, x), (target_y, target_x) = trade.lots, signed(trade.side, counts)
    lots = (y.replace(target=target_y, quote=price_y), x.replace(target=target_x, quote=price_x))
    return trade.replace(lots=lots)


def nearest_shares(value: float, price_y: float, price_x: float) -> tuple[int, int]:
    """The matching counts nearest to `value` a leg, and at least half of it. They may be large."""
    dear, cheap = max(price_y, price_x), min(price_y, price_x)
    wanted = value / dear
    counts = next(found for found in _matching(wanted, dear / cheap) if found[0] >= wanted / 2)
    return counts if price_y >= price_x else (counts[1], counts[0])


def match_shares(
    value: float,
    price_y: float,
    price_x: float,
    ratio: float = 1.0,
    most: tuple[float, float] = (math.inf, math.inf),
) -> tuple[int, int] | None:
    """Counts of y and x, with x worth `ratio` times y and the two worth about twice `value`.

    Of the counts that match, those nearest the wanted size win. None if there are none.
    """
    if not value > 0:
        return None
    wanted_y = 2 * value / (1 + ratio) / price_y
    wanted = (wanted_y, wanted_y * price_y * ratio / price_x)
    # Step through the leg that has fewer shares: the other can follow it more closely.
    lead = 0 if wanted[0] <= wanted[1] else 1
    matching = _matching(wanted[lead], wanted[1 - lead] / wanted[lead])
    for count, other in islice(matching, MAX_COUNTS_TRIED):
        if abs(count / wanted[lead] - 1) > SIZE_TOLERANCE:
            break
        is_near = abs(other / wanted[1 - lead] - 1) <= SIZE_TOLERANCE
        if is_near and count <= most[lead] and other <= most[1 - lead]:
            return (count, other) if lead == 0 else (other, count)
    return None


def _matching(wanted: float, exchange: float) -> Iterator[tuple[int, int]]:
    """Counts of the dearer leg, the nearest to `wanted` first, each with the other's that matches.

    A share of it is worth `exchange` of the other's, which is 1 or more. So past 25, all match.
    """
    count, step = round(wanted), 1 if wanted >= round(wanted) else -1
    while True:
        exact = count * exchange
        other = round(exact)
        if count > 0 and max(other, exact) <= min(other, exact) * (1 + MATCH_TOLERANCE):
            yield count, other
        count += step
        step = -step - 1 if step > 0 else 1 - step
