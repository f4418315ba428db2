"""Daily bars from Yahoo Finance, through yfinance. They need no keys."""

import logging
import re
from collections.abc import Callable, Collection
from datetime import date, timedelta

import pandas as pd

from bot.core.errors import InputError
from bot.market.prices import Prices
from bot.market.readers import load_prices

SYMBOLS_AT_ONCE = 50
_SHARE_CLASS = re.compile(r"(?<=[A-Z])\.(?=[ABC]$)")  # other endings name an exchange, as in BP.L


def yahoo_prices(
    symbols: Collection[str], first: date, last: date, progress: Callable[[int, int], object]
) -> Prices:
    """Adjusted bars from `first` to `last`. A symbol that Yahoo lacks or refuses is left out."""
    try:
        import yfinance
    except ImportError:
        raise InputError('--source yahoo needs yfinance: pip install ".[yahoo]"') from None

    # It logs each failure, and raises none. The result names the symbols that are missing.
    logging.getLogger("yfinance").setLevel(logging.CRITICAL)
    spelling = {_SHARE_CLASS.sub("-", symbol): symbol for symbol in sorted(symbols)}
    tickers, parts = list(spelling), []
    for done in range(0, len(tickers), SYMBOLS_AT_ONCE):
        progress(done, len(tickers))
        bars = yfinance.download(
            tickers[done : done + SYMBOLS_AT_ONCE],
            start=str(first),
            end=str(last + timedelta(1)),  # which it leaves out
            auto_adjust=True,
            progress=False,
        )
        if bars["Close"].notna().any(axis=None):
            parts.append(_long(bars, spelling, last))
    if not parts:
        raise InputError(
            f"Yahoo sent no bars of these symbols from {first} to {last}: it lacks them, cannot "
            "be reached, or has had too many requests"
        )
    return load_prices(parts)


def _long(bars: pd.DataFrame, spelling: dict[str, str], last: date) -> pd.DataFrame:
    """Without the bar of a session in progress, which Yahoo may add to any request."""
    rows = bars[["Open", "Close", "Volume"]].astype(float).stack("Ticker")
    table = pd.DataFrame(rows).rename_axis(["date", "symbol"]).reset_index()
    table = table[table["Close"].notna() & (pd.to_datetime(table["date"]) <= pd.Timestamp(last))]
    return table.assign(symbol=table["symbol"].map(spelling))
