"""Numbers and moments as people read them, the same in the terminal and on a page."""

import math
from datetime import datetime

from bot.core.session import NEW_YORK


def number(value: float | None, pattern: str) -> str:
    """What rounds to zero has no minus sign."""
    if value is None or math.isnan(value):
        return "n/a"
    shown = format(value, pattern)
    return shown if any(digit in shown for digit in "123456789i") else format(abs(value), pattern)


def usd(value: float | None, pattern: str = ",.0f") -> str:
    """The sign goes before the dollar: -$1,200."""
    if value is None:
        return "n/a"
    digits = format(value, f"{'+z' if '+' in pattern else 'z'}{pattern.lstrip('+')}")
    return f"{digits[0]}${digits[1:]}" if digits[0] in "+-" else f"${digits}"


def when(moment: datetime) -> str:
    return f"{moment.astimezone(NEW_YORK):%a %Y-%m-%d %H:%M} New York"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ss') else 's'}"
