"""Telling common stocks from the rest. The asset list has no type, so names must show it."""

import re
from typing import Any

from bot.brokers.alpaca import replies

ACTIVE = {"status": "active", "asset_class": "us_equity"}  # the query for the list
FUND_EXCHANGES = ("ARCA", "NYSEARCA", "BATS")

_SYMBOL = re.compile(r"[A-Z][A-Z0-9]{0,11}(\.[A-Z0-9]{1,5}){0,2}")
_OTHER_SUFFIX = re.compile(r"\.(PR|WS|WT|RT|WI|UN?$)")
_FUND = re.compile(
    r"\b(ET[FNP]s?|funds?|ishares|proshares|spdr|direxion|graniteshares|exchange.traded"
    r"|leveraged|[1-5](\.\d+)?x (long|short|bull|bear|daily|inverse)|trust,? series"
    r"|(bitcoin|ether(eum)?|gold|silver|municipal|term) trust)\b",
    re.IGNORECASE,
)
# The exchanges that list mostly funds list a few companies too, whose names end as a company's do.
_COMPANY = re.compile(
    r"common (stock|shares)|ordinary shares"
    r"|\b(inc|incorporated|corp|corporation|company|co|ltd|limited|plc|n\.?v|s\.?a|holdings|group)"
    r"\.?,?( class [a-z])?\s*$",
    re.IGNORECASE,
)
# Never the first word, which is the company's own, as in Preferred Bank.
_OTHER_SECURITY = re.compile(
    r"[\s(](warrants?|wts?|rights|right$|units?|preferred|preference|pfd|notes?|debentures?|bonds)"
    r"\b|\d%",
    re.IGNORECASE,
)


def is_symbol(text: str) -> bool:
    """Spelt so that Alpaca can take it in a path or a list."""
    return _SYMBOL.fullmatch(text) is not None


def shortable_stocks(reply: Any) -> list[str]:
    found = sorted(filter(None, replies.readable(_shortable_stock, replies.rows(reply))))
    if not found:
        raise ValueError("no shortable stock is listed")
    return found


def _shortable_stock(row: Any) -> str | None:
    symbol: str = row["symbol"]
    name, exchange = row.get("name") or "", row.get("exchange")
    is_wanted = (
        replies.asset(row).shortable
        and row.get("class", "us_equity") == "us_equity"
        and exchange != "OTC"
        and (exchange not in FUND_EXCHANGES or _COMPANY.search(name))
        and is_symbol(symbol)
        and not (_OTHER_SUFFIX.search(symbol) or _FUND.search(name) or _OTHER_SECURITY.search(name))
    )
    return symbol if is_wanted else None
