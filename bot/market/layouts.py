"""Work out which column of a price table holds what, or refuse to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from bot.core.errors import InputError
from bot.core.symbols import checked_symbol
from bot.market.columns import FIELDS, find_column, role_of
from bot.market.symbols import looks_like_us_ticker
from bot.market.tables import Row

CLOSES = ("adj_close", "close")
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
    """Where the dates, symbols and fields of a table are."""

    kind: str  # long, one symbol or wide
    names: Row
    header: int
    date: int
    columns: list[Column]
    symbol: int | None = None
    permno: int | None = None
    time: int | None = None


def find_layout(head: list[Row], stated: Mapping[str, str]) -> Layout:
    """The layout of a table that starts with these rows. What the user stated comes first."""
    header = _header(head, stated)
    names = head[header]
    if set("tohc") <= set(names) and not stated.keys() - {"name"}:
        names = [_LETTERS.get(name, name) for name in names]
    roles = _stated_positions(names, stated)
    date = roles["date"] if "date" in roles else find_column(names, "date")
    if date is None:
        below = (enumerate(row[: len(names)]) for row in head[header + 1 :])
        date = next((i for row in below for i, cell in row if _DATE.search(cell[:50])), 0)
    others = {i: name for i, name in enumerate(names) if i != date}

    if not roles.keys() - {"date"}:
        for row in head[header + 1 : header + 2] + head[max(header - 1, 0) : header]:
            if columns := _two_rows(names, row, date):
                return Layout("wide", names, header, date, columns)
        if "layout" in stated or _is_wide(list(others.values()), names[date], "name" in stated):
            columns = _joined_names(others) or _closes(others)
            return Layout("wide", names, header, date, columns)

    free = ["" if i == date or i in roles.values() else name for i, name in enumerate(names)]
    if (close := roles.get("close")) is not None and role_of(names[close]) != "close":
        # An adjusted close is used as one, and none may take the place of another stated price.
        adjusted = role_of(names[close]) == "adj_close"
        roles.setdefault("adj_close", roles.pop("close") if adjusted else None)
    if "symbol" in roles:
        roles["permno"] = None
    for role in (*FIELDS, "symbol", "permno", "time"):
        roles[role] = roles[role] if role in roles else find_column(free, role)
    columns = [Column(i, field) for field in FIELDS if (i := roles[field]) is not None]
    if not any(column.field in CLOSES for column in columns):
        raise (InputError if columns else NoPrices)(
            f"no close column among {', '.join(names)[:100]!r}: name it with --columns close=NAME, "
            "or give --columns layout=wide if each column is a symbol"
        )
    symbol, permno = roles["symbol"], roles["permno"]
    if symbol is None:
        symbol, permno = permno, None
    kind = "one symbol" if symbol is None else "long"
    return Layout(kind, names, header, date, columns, symbol, permno, roles["time"])


def _header(head: list[Row], stated: Mapping[str, str]) -> int:
    """The row without data that names the most fields, or else the most columns."""
    wanted = {name.lower() for key, name in stated.items() if name and key != "name"}

    def fullness(i: int) -> tuple[int, ...]:
        known = sum(role_of(c) in ("date", *_BAR_ROLES) or c.lower() in wanted for c in head[i])
        return known if known > 1 else 0, len(set(head[i]) - {""}), known

    rows = [i for i, row in enumerate(head) if any(row) and not _holds_data(row)]
    if not rows:
        raise InputError("no header found: start with a row such as date,symbol,open,close,volume")
    return max(rows, key=fullness)


def _holds_data(row: Row) -> bool:
    if any(_PRICE.fullmatch(cell[:50]) or _DATE.match(cell[:50]) for cell in row):
        return True
    return any(row[:1]) and "".join(row).isdigit()


def _stated_positions(names: Row, stated: Mapping[str, str]) -> dict[str, int | None]:
    """The position of each stated role. One that is stated as blank has no column."""
    positions: dict[str, int | None] = {}
    for role, name in stated.items():
        if role not in ("layout", "name"):
            found = [i for i, cell in enumerate(names) if cell == name]
            found = found or [i for i, cell in enumerate(names) if cell.lower() == name.lower()]
            if name and (len(found) != 1 or found[0] in positions.values()):
                hint = ": a lone symbol is given as name=" if role == "symbol" else ""
                raise InputError(
                    f"--columns {role}={name} needs one column of its own among "
                    f"{', '.join(names)[:100]!r}{hint}"
                )
            positions[role] = found[0] if name else None
    return positions


def _is_wide(names: Row, date_name: str, named: bool) -> bool:
    """Whether columns are stocks rather than fields. OPEN, LAST and NAME could be either."""
    words = [name for name in names if role_of(name) in _BAR_ROLES]
    roles = set(map(role_of, words))
    if not all(map(looks_like_us_ticker, words)):
        return False
    # Names that can only be stocks. Beside a close, they count if they are in its letter case.
    tickers = [n for n in names if looks_like_us_ticker(n) and not role_of(n)]
    if "close" not in roles:
        return not roles >= {"open", "high"} or len(tickers) > len(words)
    close = next(word for word in words if role_of(word) == "close")
    tickers = [
        t for t in tickers if (t.isupper(), t.islower()) == (close.isupper(), close.islower())
    ]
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


def _closes(names: Mapping[int, str]) -> list[Column]:
    """One close a column, less row numbers and a spreadsheet's side columns."""
    names = {i: name for i, name in names.items() if not _NO_SYMBOL.fullmatch(name)}
    if not names:
        raise NoPrices("no column holds prices")
    # pandas reads a repeated ILMN as ILMN.1.
    known = set(names.values())
    stems = {i: re.sub(r"\.\d$", "", name) for i, name in names.items()}
    return [Column(i, "close", stem if stem in known else names[i]) for i, stem in stems.items()]


def _with_close(columns: Sequence[Column]) -> list[Column]:
    columns = [column for column in columns if column.field in FIELDS and column.symbol]
    if not any(column.field in CLOSES for column in columns):
        return []
    return [column._replace(symbol=checked_symbol(column.symbol)) for column in columns]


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
    return _with_close(columns) if (labelled or several or single) and "symbol" not in under else []


def _joined_names(names: Mapping[int, str]) -> list[Column]:
    """The columns of names such as `Close_KO`, `KO.Adjusted` or `('Adj Close', 'KO')`."""
    field_first, field_last = [], []
    for i, name in names.items():
        name = re.sub(r"[()']", "", name[:80])
        cuts = [(name[: m.start()], name[m.end() :]) for m in re.finditer(r"[\s_.,:|]+", name)]
        # The longest name of a field wins, so that `KO Adj Close` is no close of `KO Adj`.
        field_first += [Column(i, role_of(a), b) for a, b in cuts if role_of(a)][-1:]
        field_last += [Column(i, role_of(b), a) for a, b in cuts if role_of(b)][:1]
    closes = [sum(c.field in CLOSES for c in columns) for columns in (field_first, field_last)]
    return _with_close(field_first if closes[0] > closes[1] else field_last)
