"""Turn columns of numbers, however they are written, into floats."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bot.core.errors import InputError
from bot.market.cells import Flags, as_text, matches, replace

BLANKS = ("", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "nan", "null", "none")
_NO_VALUE = (*BLANKS, "inf", "-inf", "infinity", "<na>")
_ORNAMENTS = r"[\s$€£¥₹'\x{2019}\x00]|usd|^#[a-z].*"  # The last is an error such as #DIV/0!.
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9}

Numbers = NDArray[np.floating]


def _grammar(thousands: str, decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}})"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d{{1,3}})?[kmb]?$"


_WITH_POINT, _WITH_COMMA = _grammar(",", "."), _grammar(".", ",")


def parse_numbers(
    fields: Mapping[str, pa.ChunkedArray], rows: "pd.Index[int]"
) -> tuple[dict[str, Numbers], dict[str, Flags]]:
    """Each field's numbers, with one decimal mark for all, and its cells that hold words."""
    numbers = {f: found for f, cells in fields.items() if (found := _plain(cells)) is not None}
    texts = {field: _tidy(cells) for field, cells in fields.items() if field not in numbers}
    decimal_comma = False
    if any(pc.any(pc.match_substring(text, ",")).as_py() for text in texts.values()):
        # Now even a plain 1.234 may be a thousand and more.
        texts |= {field: _tidy(fields[field]) for field in numbers if _is_text(fields[field])}
        decimal_comma = _has_decimal_comma(texts, rows)
    words = {}
    for field, text in texts.items():
        if not decimal_comma and (found := _plain(text)) is not None:
            numbers[field] = found
            continue
        valid = matches(text, _WITH_COMMA if decimal_comma else _WITH_POINT)
        words[field] = ~valid & ~np.asarray(pc.is_in(text, pa.array(_NO_VALUE)))
        text = pc.replace_substring(text.filter(valid), "." if decimal_comma else ",", "")
        text = pc.replace_substring(text, ",", ".") if decimal_comma else text
        found = np.array(pc.ascii_rtrim(text, "".join(_SCALES)).cast(pa.float64()))
        for suffix, scale in _SCALES.items():
            scaled = np.asarray(pc.ends_with(text, suffix), bool)
            found[scaled] = np.round(found[scaled] * scale, 3)
        numbers[field] = np.full(len(valid), np.nan)
        numbers[field][valid] = found
    return numbers, words


def stack(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns end to end, so that a wide table is parsed in one go."""
    if len({column.type for column in columns}) > 1:
        common = pa.large_string() if any(map(_is_text, columns)) else pa.float64()
        columns = [column.cast(common, safe=False) for column in columns]
    return pa.chunked_array([c for column in columns for c in column.chunks], columns[0].type)


def holds_number(columns: Sequence[pa.ChunkedArray]) -> Flags:
    """Which rows hold a number, with either decimal mark."""
    found = matches(_tidy(stack(columns)), f"{_WITH_POINT}|{_WITH_COMMA}")
    return np.asarray(found.reshape(len(columns), -1).any(axis=0))


def _is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _plain(column: pa.ChunkedArray) -> Numbers | None:
    """The quick way, for numbers that a program wrote."""
    if _is_text(column):
        blank = pc.is_in(column, pa.array(["", "null", "NA", "N/A", "#N/A"], column.type))
        column = pc.if_else(blank, None, column) if pc.any(blank).as_py() else column
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not pa.types.is_floating(column.type) and column.type != pa.int64():
            column[:20].cast(pa.float64(), safe=False)  # A cast that fails still tries every cell.
            column = column.cast(pa.float64(), safe=False)
        return np.asarray(column.to_numpy())
    return None


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return replace(pc.ascii_lower(as_text(column).combine_chunks()), _ORNAMENTS, "")


def _has_decimal_comma(texts: Mapping[str, pa.ChunkedArray], rows: "pd.Index[int]") -> bool:
    examples: dict[str, str] = {}
    for field, text in texts.items():
        point, comma = matches(text, _WITH_POINT), matches(text, _WITH_COMMA)
        kinds = {"point": point & ~comma, "comma": comma & ~point}
        if "volume" not in field:  # A volume of 1,234 is a whole number of shares.
            kinds["either"] = point & comma & np.asarray(pc.match_substring(text, ","))
        for kind, found in kinds.items():
            if found[i := int(found.argmax())]:
                examples.setdefault(kind, f"{text[i].as_py()[:50]!r} in row {rows[i % len(rows)]}")
    if "point" in examples and "comma" in examples:
        raise InputError(
            f"the numbers {examples['point']} and {examples['comma']} have different decimal "
            "marks: use one throughout"
        )
    if set(examples) == {"either"}:
        raise InputError(
            f"the number {examples['either']} is ambiguous, as its comma could mark decimals or "
            "thousands: save prices with a decimal point and no thousands mark"
        )
    return "comma" in examples
