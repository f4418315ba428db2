"""One spelling for each symbol, wherever it comes from."""

import re
import unicodedata
from collections.abc import Sequence

from bot.core.errors import InputError

_SHARE_CLASS = re.compile(r"(?<=[A-Z])[-/_ ](?=[A-Z]$)")
_US_PREFIX = re.compile(r"^(\$|(NYSE|NYSEARCA|NASDAQ|AMEX|BATS): ?)")
# Wide enough for ^GSPC, M&M.NS and S&P 500. No symbol starts as a spreadsheet formula does.
_SYMBOL = re.compile(r"[\w^$.][\w.\-=^&/:+$ ]{0,39}")


def normal_symbol(text: str) -> str:
    """Spell a symbol as Alpaca does: `brk-b`, `BRK/B` and Stooq's `brk-b.us` are all `BRK.B`."""
    symbol = unicodedata.normalize("NFKC", text).strip(" \t\r\n\0\u200b\ufeff").upper()
    if symbol.endswith(")"):  # A remark, such as a former name.
        symbol = symbol.partition(" (")[0]
    symbol = _US_PREFIX.sub("", symbol).rstrip(".").removesuffix(".US").removesuffix(" US EQUITY")
    return _SHARE_CLASS.sub(".", symbol)


def checked_symbol(text: str) -> str:
    """The normal spelling of text that has to be a symbol."""
    symbol = normal_symbol(text)
    if not _SYMBOL.fullmatch(symbol):
        raise InputError(f"{text[:50]!r} is not a symbol")
    return symbol


def some(symbols: Sequence[str], most: int = 8) -> str:
    """A list that is short enough for a message."""
    more = f" and {len(symbols) - most} more" if len(symbols) > most else ""
    return ", ".join(symbols[:most]) + more
