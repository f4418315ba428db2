"""How much the readers take. The manual's data page states the same limits."""

from bot.core.errors import InputError

LIMITS = {
    "symbols": 50_000,
    "dates": 50_000,
    "dates x symbols": 300_000_000,
    "rows": 300_000_000,
    "cells in a row": 500_000,
    "cells in a table": 1_500_000_000,
    "rows in a list": 5_000_000,
    "bytes in a list": 200_000_000,
    "files": 100_000,
    "characters in a line": 10_000_000,
    "bytes in a file": 50_000_000_000,
    "bytes in an unpacked workbook": 500_000_000,
    "cells in a workbook": 20_000_000,
}


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"too many {what}: the limit is {LIMITS[what]:,}")
