"""Telling symbols from other text, in cells and in file names."""

import re

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol, normal_symbol
from bot.market.cells import Distinct, as_text

# What a spreadsheet puts in the place of a symbol. In capitals, TOTAL is one.
TOTALS = ("Total", "Totals", "Grand Total")

_TICKER = re.compile(r"(?=.*[A-Z])\^?[A-Z0-9&]{1,10}([.\-=][A-Z0-9]{1,3}){0,2}")
_US_TICKER = re.compile(r"[A-Z]{1,5}(\.[A-Z]{1,2})?")
# What browsers, file managers and vendors put around the symbol in a file's name, in order.
_WRAPPINGS = (
    r"^copy of |( ?\(\d+\)|[ _-]+copy( \d+)?|[ ._-]\d\d?)+$",
    r"^[a-z]+_(dly_)?(?=.+, ?\d*[dwm]?(_\w+)?$)|, ?\d*[dwm]?(_\w+)?$",  # NYSE_KO, 1D
    r"^(nyse(arca|american)?|nasdaq|amex|arca|bats|otc|xnys|xnas|wiki|eod|daily)[ _:-]+",
    r"(_us_d|[ _-]\d+ ?(d|days?|y))$",
)
_COMMON_WORD = re.compile(
    r"adj(usted)?|bars|daily|data|download|eod|export|historical(data)?|history|my|prices?|quotes?"
    r"|stocks?|table|(sheet|book)\d*|to|us|usd|csv|nyse|nasdaq|ohlcv?|1?d|[\d()]+",
    re.IGNORECASE,
)


def looks_like_ticker(text: str) -> bool:
    return _TICKER.fullmatch(normal_symbol(text)) is not None


def looks_like_us_ticker(text: str) -> bool:
    return _US_TICKER.fullmatch(normal_symbol(text)) is not None


def spelled(column: Distinct) -> list[str]:
    """The symbol of each distinct cell."""
    symbols = []
    for i, text in enumerate(as_text(column.values).to_pylist()):
        try:
            symbols.append(checked_symbol(text))
        except InputError as error:
            raise InputError(f"row {column.row(i)}: {error}") from error
    return symbols


def symbol_in_file_name(stem: str) -> str | None:
    """KO for `ko.us`, `KO(1)`, `NYSE_KO, 1D` or `daily_KO`. None unless just one word fits."""
    if re.fullmatch(r"[A-Z]{1,5}|\d{5}", stem):  # Five digits are a PERMNO.
        return stem
    for wrapping in _WRAPPINGS:
        stem = re.sub(wrapping, "", stem, flags=re.IGNORECASE)
    common = _COMMON_WORD.fullmatch(stem) and len(stem) > 3 and not stem.isupper()
    if looks_like_ticker(stem) and "_" not in stem and not common:
        return normal_symbol(stem)
    words = re.findall(r"(?i)[a-z]{1,5}[-_][a-c](?![a-z0-9])|[^\s_,-]+", stem)
    telling = [word for word in words if not _COMMON_WORD.fullmatch(word)]
    found = [word for word in telling or words if word.isupper()] or telling
    return normal_symbol(found[0]) if len(found) == 1 and looks_like_ticker(found[0]) else None
