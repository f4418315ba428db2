"""Work out which column of a price table holds what, or refuse to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from bot.core.errors import InputError
from bot.market.columns import FIELDS, find_column, role_of
from bot.market.symbols import looks_like_us_ticker
from bot.market.tables import Row, Table

CLOSES = ("adj_close", "close")
_LABELS = ("symbol", "permno", "time")
_BAR_ROLES = ("symbol", "permno", "high", *FIELDS)
# The raw bars of Alpaca and Polygon. In capitals, all of these letters are stocks.
_LETTERS = {"t": "date", "o": "open", "h": "high", "c": "close", "v": "volume"}
# Row numbers and a spreadsheet's side columns. In capitals, the last five are symbols.
_NO_SYMBOL = re.compile(
    r"(?i:|#|level_\d|unnamed: ?\d+.*|column\d+|average|weekday|month)|[Ii]ndex|Total|Day|Week|Year"
)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|(?i:\d[- ]?[a-z]{3,9}[-, ]*\d\d|^[a-z]{3,9} \d+,? \d\d)")
_PRICE = re.compile(r"\W?\d+[.,]\d+")


class NoPrices(InputError):
    """A table holds no prices at all, as a cover sheet or the download of a dead symbol."""


class Column(NamedTuple):
    position: int
    field: str
    symbol: str = ""  # in a wide table


@dataclass(frozen=True)
class Layout:
    kind: str  # long, one symbol or wide
    header: int
    names: Row
    labels: dict[str, int]  # the position of the date, and of any symbol, permno and time
    columns: list[Column]


def find_layout(table: Table, stated: Mapping[str, str]) -> Layout:
    """What the user stated comes first."""
    head, header = table.head, _header(table.head, stated)
    names = head[header]
    if set("tohc") <= set(names) and not stated.keys() - {"name"}:
        names = [_LETTERS.get(name, name) for name in names]
    roles = {role: _position(names, role, stated) for role in stated.keys() - {"layout", "name"}}
    date = roles.pop("date") if "date" in roles else find_column(names, "date")
    if date is None:
        below = (enumerate(row[: len(names)]) for row in head[header + 1 :])
        dated = table.dated or (i for row in below for i, cell in row if _DATE.search(cell[:50]))
        date = next(iter(dated), 0)
    free = ["" if i == date or i in roles.values() else name for i, name in enumerate(names)]

    if not roles:
        neighbours = head[header + 1 : header + 2] + head[max(header - 1, 0) : header]
        columns = next(filter(None, (_two_rows(names, row, date) for row in neighbours)), [])
        if columns or "layout" in stated or _is_wide(free, names[date], "name" in stated):
            columns = columns or _joined_names(free) or _closes(free)
            return Layout("wide", header, names, {"date": date}, columns)

    if (close := roles.get("close")) is not None and role_of(names[close]) != "close":
        # An adjusted close is used as one, and none may take the place of another stated price.
        adjusted = role_of(names[close]) == "adj_close"
        roles.setdefault("adj_close", roles.pop("close") if adjusted else None)
    if "symbol" in roles:
        roles["permno"] = None
    roles |= {role: find_column(free, role) for role in (*FIELDS, *_LABELS) if role not in roles}
    if roles["symbol"] is None:
        roles["symbol"], roles["permno"] = roles["permno"], None
    columns = [Column(i, field) for field in FIELDS if (i := roles[field]) is not None]
    if not _with_close(columns):
        raise (InputError if columns else NoPrices)(
            f"no close column among {', '.join(names)[:100]!r}: name it with --columns close=NAME, "
            "or give --columns layout=wide if each column is a symbol"
        )
    labels = {"date": date} | {role: i for role in _LABELS if (i := roles[role]) is not None}
    return Layout("long" if "symbol" in labels else "one symbol", header, names, labels, columns)


def _header(head: list[Row], stated: Mapping[str, str]) -> int:
    """Of the rows without data, the one that names the most fields, or else the most columns."""
    wanted = {name.lower() for key, name in stated.items() if name and key != "name"}

    def fullness(i: int) -> tuple[int, ...]:
        known = sum(role_of(c) in ("date", *_BAR_ROLES) or c.lower() in wanted for c in head[i])
        return known if known > 1 else 0, len(set(head[i]) - {""}), known

    if rows := [i for i, row in enumerate(head) if any(row) and not _holds_data(row)]:
        return max(rows, key=fullness)
    raise InputError("no header found: start with a row such as date,symbol,open,close,volume")


def _holds_data(row: Row) -> bool:
    if any(_PRICE.fullmatch(cell[:50]) or _DATE.match(cell[:50]) for cell in row):
        return True
    return any(row[:1]) and "".join(row).isdigit()


def _position(names: Row, role: str, stated: Mapping[str, str]) -> int | None:
    """Of a stated role's column. One that is stated as blank has none."""
    name = stated[role]
    found = [i for i, cell in enumerate(names) if cell == name]
    found = found or [i for i, cell in enumerate(names) if cell.lower() == name.lower()]
    if name and len(found) != 1:
        hint = ": a lone symbol is given as name=" if role == "symbol" else ""
        raise InputError(
            f"--columns {role}={name} needs one column among {', '.join(names)[:100]!r}{hint}"
        )
    return found[0] if name else None


def _is_wide(names: Row, date_name: str, named: bool) -> bool:
    """Whether columns are stocks rather than fields. OPEN, LAST and NAME could be either."""
    if any(re.search(r"[a-z][\W_]+(LAST|PRICE)\b", name) for name in names):
        return True  # `Close_LAST` is a stock's, unlike Nasdaq's `Close/Last`.
    words = [name for name in names if role_of(name) in _BAR_ROLES]
    if not all(map(looks_like_us_ticker, words)):
        return False
    tickers = [name for name in names if looks_like_us_ticker(name) and not role_of(name)]
    if not (close := next((word for word in words if role_of(word) == "close"), None)):
        return not set(map(role_of, words)) >= {"open", "high"} or len(tickers) > len(words)
    # Beside a close, only names in its letter case are a sign of stocks.
    case = close.isupper(), close.islower()
    tickers = [name for name in tickers if (name.isupper(), name.islower()) == case]
    if close in ("LAST", "PRICE") and not date_name.isupper():
        tickers = tickers or [word for word in words if word != close and word.isupper()][:1]
    if named or close in ("close", "Close") or not tickers:
        return False
    capitals = close == "LAST" or (close == "PRICE" and not date_name.isupper())
    if capitals and len(tickers) >= max(2, len(words)):
        return True
    if close.lower() == "last" or close == "PRICE" or len(tickers) > len(words):
        raise InputError(
            f"{close!r} could be the close or, like {tickers[0]!r}, a symbol: give "
            f"--columns close={close} or --columns layout=wide"
        )
    return False


def _closes(names: Row) -> list[Column]:
    """One close a column, less row numbers and a spreadsheet's side columns."""
    known, columns = set(names), []
    for i, name in enumerate(names):
        if not _NO_SYMBOL.fullmatch(name):
            stem = re.sub(r"\.\d$", "", name)  # pandas reads a repeated ILMN as ILMN.1.
            columns.append(Column(i, "close", stem if stem and stem in known else name))
    if not columns:
        raise NoPrices("no column holds prices")
    return columns


def _with_close(columns: Sequence[Column]) -> list[Column]:
    """The columns that are read, if a close is among them."""
    has_close = any(column.field in CLOSES for column in columns)
    return [column for column in columns if has_close and column.field in FIELDS]


def _two_rows(names: Row, symbols: Row, date: int) -> list[Column]:
    """The columns of a header with a row of fields and a row of symbols, as yfinance writes."""
    if not any(symbols) or _holds_data(symbols):
        return []
    columns, name, symbol = [], "", ""
    for i, (above, below) in enumerate(zip_longest(names, symbols, fillvalue="")):
        if i != date and (above or below):
            name, symbol = above or name, below or symbol  # A merged cell fills only its first.
            columns.append(Column(i, role_of(name), symbol))
    under = {column.field: column.symbol for column in columns}
    labelled = date < len(symbols) and role_of(symbols[date]) == "symbol"
    several = any(c.field in CLOSES and c.symbol != under[c.field] for c in columns)
    # A unit would not stand under the volume as well as under the close.
    single = set(under.values()) == {symbol} != {"USD"} and "volume" in under and symbol.isupper()
    if "symbol" in under or not (labelled or several or single):
        return []
    return _with_close([column for column in columns if column.symbol])


def _joined_names(names: Row) -> list[Column]:
    """The columns of names such as `Close_KO`, `KO.Adjusted` or `('Adj Close', 'KO')`."""
    field_first, field_last = [], []
    for i, name in enumerate(names):
        name = re.sub(r"[()']", "", name[:80])
        cuts = [(name[: m.start()], name[m.end() :]) for m in re.finditer(r"[\s_.,:|]+", name)]
        # The longest name of a field wins, so that `KO Adj Close` is no close of `KO Adj`.
        field_first += [Column(i, role_of(a), b) for a, b in cuts if b and role_of(a)][-1:]
        field_last += [Column(i, role_of(b), a) for a, b in cuts if a and role_of(b)][:1]
    # `Close_LAST` fits both ways, but then the fields would not differ.
    ways = map(_with_close, (field_first, field_last))
    return max(ways, key=lambda way: (len({column.field for column in way}), len(way)))
