"""What vendors and people call each column, and what the user says outright."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from bot.core.errors import InputError

# For each role, its names without case, spaces or punctuation. Of two, the earlier one wins.
NAMES = {
    "date": "date dates tradedate tradingdate pricedate datadate dlycaldt datetime timestamp "
    "asofdate datum fecha",
    "symbol": "symbol ticker symbols tickers tickersymbol stocksymbol stockticker actsymbol tic "
    "instrument stock stocks code asset constituent constituents name",
    "permno": "permno",
    "close": "close closelast closeprice closingprice closing pxlast last lastprice price prc "
    "dlyprc dlyclose prccd schluss schlusskurs zuletzt clôture dernier cierre último zamkniecie",
    "open": "open openprice openingprice pxopen openprc dlyopen prcod eröffnung ouverture "
    "apertura otwarcie",
    "volume": "volume vol pxvolume totalvolume sharestraded dlyvol cshtrd volumen wolumen",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice "
    "adjustedclosingprice adjusted adjprice adjustedprice",
    "adj_open": "adjopen adjustedopen openadj openadjusted adjopenprice",
    "adj_volume": "adjvolume adjustedvolume volumeadj volumeadjusted",
    # Not yfinance's Dividends and Stock Splits: the prices beside those are adjusted already.
    "dividend": "exdividend dividendamount divcash",
    "split": "splitratio splitcoefficient splitfactor split",
    "price_factor": "cfacpr dlycumfacpr ajexdi",
    "share_factor": "cfacshr dlycumfacshr",
    "return_factor": "trfd",
    "high": "high",
    "quote": "low bid ask vwap chg ret retx",  # Never read, but no sign of a wide table either.
    "time": "time",
    "start": "start startdate from fromdate datefrom added dateadded addeddate begin begindate "
    "entry entrydate joined since validfrom firstdate",
    "end": "end enddate to todate dateto thru through removed dateremoved removeddate exit "
    "exitdate left until validto lastdate ending",
    "sector": "sector gicssector sectorname sectors industry gicsindustry industrygroup "
    "gicssubindustry group category",
}
PRICE_FIELDS = ("close", "open", "adj_close", "adj_open")
FACTORS = ("price_factor", "share_factor", "return_factor")
FIELDS = (*PRICE_FIELDS, "volume", "adj_volume", "dividend", "split", *FACTORS)

Columns = Mapping[str, str] | str | None

_ROLES = {
    name: (role, rank) for role, names in NAMES.items() for rank, name in enumerate(names.split())
}
# Alpha Vantage's "4. close", and a unit or a date pattern in brackets.
_DECORATION = re.compile(r"^\d\. |(?<=\w) ?[(\[](?!adj)[^()\[\]]*[)\]]$")


@lru_cache(maxsize=65_536)
def _lookup(name: str) -> tuple[str, int]:
    plain = _DECORATION.sub("", unicodedata.normalize("NFKC", name[:80]).strip().lower())
    return _ROLES.get(re.sub(r"[\W_]", "", plain), ("", 0))


def role_of(name: str) -> str:
    """The role of a column with this name, or "" if it has none."""
    return _lookup(name)[0]


def find_column(names: Sequence[str], role: str) -> int | None:
    """The position of the column that best fills a role."""
    found = sorted((_lookup(name)[1], i) for i, name in enumerate(names) if role_of(name) == role)
    if len(found) > 1 and found[0][0] == found[1][0]:
        first, second = (names[i] for _, i in found[:2])
        raise InputError(f"two columns could be the {role}, {first!r} and {second!r}: remove one")
    return found[0][1] if found else None


def find_columns(names: Sequence[str], *roles: str) -> dict[str, int]:
    """The position of each role, or nothing unless the names fill them all."""
    if not set(map(role_of, names)) >= set(roles):
        return {}
    return {role: find_column(names, role) or 0 for role in roles}


def parse_columns(columns: Columns) -> dict[str, str]:
    """What `--columns` states: the column of each role, `layout=wide`, or a lone symbol's name."""
    if isinstance(columns, str):
        parts = [part.partition("=") for part in columns.split(",") if part.strip()]
        columns = {key: name for key, equals, name in parts if equals}
        if len(columns) < len(parts):
            raise InputError("--columns takes each role once, as in date=datadate,close=prccd")
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns is a mapping or text, not {type(columns).__name__}")
    stated = {str(key).strip().lower(): str(name).strip() for key, name in (columns or {}).items()}
    known = ("layout", "name", "date", "symbol", *FIELDS)
    if unknown := [key for key in stated if key not in known]:
        raise InputError(f"--columns knows {', '.join(known)}, but not {unknown[0]!r}")
    if "layout" in stated and (stated["layout"] != "wide" or stated.keys() - {"layout", "date"}):
        raise InputError("--columns takes layout=wide alone or with date=, and no other layout")
    taken = [name for key, name in stated.items() if name and key not in ("layout", "name")]
    if len(set(map(str.lower, taken))) < len(taken):
        raise InputError("--columns gives one column two roles")
    return stated
