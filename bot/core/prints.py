"""How far one price is believed. A print is a claim until the prices around it bear it out."""

import math

# A price this many times the one before it, or that far below it, is not believed at first sight.
SUSPECT_RATIO = 1.3
# This far off, it is far likelier to be a slip in the data than a move.
ABSURD_RATIO = 4.0
# A jump was a spike if the next close leaves less than this share of it, in logs.
SPIKE_REMAINDER = 0.1


def is_jump(price: float, previous: float, ratio: float = SUSPECT_RATIO) -> bool:
    return price > previous * ratio or price * ratio < previous


def is_spike(before: float, price: float, after: float) -> bool:
    left, jump = math.log(after / before), math.log(price / before)
    return is_jump(price, before) and abs(left) < SPIKE_REMAINDER * abs(jump)
