"""Columns of cells, as Arrow holds them: their text, distinct values and numbers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bot.core.errors import InputError

Flags = NDArray[np.bool_]
Positions = NDArray[np.integer[Any]]
Numbers = NDArray[np.floating]

BLANKS = ("", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "nan", "null", "none")
_NO_VALUE = (*BLANKS, "inf", "-inf", "infinity", "<na>")
_ORNAMENTS = r"[\s$€£¥₹'\x{2019}\x00]|usd|^#[a-z].*"  # The last is an error such as #DIV/0!.
_SCALES = {"k": "e3", "m": "e6", "b": "e9"}
_WITH_POINT = r"^[-+]?((\d+|[1-9]\d{0,2}(,\d\d\d?)*,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d{1,3}|[kmb])?$"
_WITH_COMMA = r"^[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[-+]?\d{1,3}|[kmb])?$"


class Distinct(NamedTuple):
    """A column's distinct values, null among them, and each row's position in those."""

    values: pa.Array
    codes: Positions
    rows: pa.ChunkedArray

    def row(self, code: int) -> int:
        """The first row that holds a value."""
        return int(self.rows[(self.codes == code).argmax()].as_py())


def distinct(column: pa.ChunkedArray, rows: pa.ChunkedArray) -> Distinct:
    if pa.types.is_dictionary(column.type):
        encoded = column.unify_dictionaries().combine_chunks()
        if not column.null_count and len(encoded.indices.unique()) == len(encoded.dictionary):
            return Distinct(encoded.dictionary, encoded.indices.to_numpy(), rows)
        column = column.cast(column.type.value_type)
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return Distinct(encoded.dictionary, encoded.indices.to_numpy(), rows)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Plain text without outer spaces, in which a missing cell is empty."""
    text = column.cast(pa.large_string()).fill_null("")
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
    return pc.utf8_trim_whitespace(text)


def matches(text: pa.ChunkedArray, pattern: str) -> Flags:
    return np.array(pc.match_substring_regex(text, pattern), bool)


def replace(text: pa.ChunkedArray, pattern: str, replacement: str) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, pattern, replacement)


def stack(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns end to end, to be parsed in one go."""
    if len({column.type for column in columns}) > 1:
        common = pa.large_string() if any(map(_is_text, columns)) else pa.float64()
        columns = [column.cast(common, safe=False) for column in columns]
    return pa.chunked_array([c for column in columns for c in column.chunks], columns[0].type)


def holds_number(columns: Sequence[pa.ChunkedArray]) -> Flags:
    """Which rows hold a number, with either decimal mark."""
    found = matches(_tidy(stack(columns)), r"^[-+]?[.,]?\d[-+.,\de]*[kmb]?$")
    return np.asarray(found.reshape(len(columns), -1).any(axis=0))


def parse_numbers(
    fields: Mapping[str, pa.ChunkedArray], rows: pa.ChunkedArray
) -> tuple[dict[str, Numbers], dict[str, Flags]]:
    """Each field's numbers, with one decimal mark for all, and its cells that hold words."""
    numbers = {f: found for f, cells in fields.items() if (found := _plain(cells)) is not None}
    texts = {field: _tidy(cells) for field, cells in fields.items() if field not in numbers}
    if has_commas := any(pc.any(pc.match_substring(text, ",")).as_py() for text in texts.values()):
        # Now even a plain 1.234 may be a thousand and more.
        texts |= {field: _tidy(fields[field]) for field in numbers if _is_text(fields[field])}
    valid = {field: matches(text, _WITH_POINT) for field, text in texts.items()}
    spellings = {",": ""} if has_commas else {}
    if has_commas and (with_comma := _with_decimal_comma(texts, valid, rows)):
        valid, spellings = with_comma, {".": "", ",": "."}
    words = {}
    for field, text in texts.items():
        words[field] = ~valid[field] & ~np.asarray(pc.is_in(text, pa.array(_NO_VALUE)))
        text = pc.if_else(valid[field], text, None)
        is_scaled = not pc.ascii_rtrim(text, "".join(_SCALES)).equals(text)
        for old, new in (spellings | _SCALES if is_scaled else spellings).items():
            text = pc.replace_substring(text, old, new)
        numbers[field] = np.asarray(text.cast(pa.float64()))
    return numbers, words


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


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


def _tidy(column: pa.ChunkedArray) -> pa.Array:
    return replace(pc.ascii_lower(as_text(column).combine_chunks()), _ORNAMENTS, "")


def _with_decimal_comma(
    texts: Mapping[str, pa.Array], with_point: Mapping[str, Flags], rows: pa.ChunkedArray
) -> dict[str, Flags]:
    """The cells that are numbers with a decimal comma, or nothing if the table has points."""
    with_comma = {field: matches(text, _WITH_COMMA) for field, text in texts.items()}
    examples: dict[str, str] = {}
    for field, text in texts.items():
        point, comma = with_point[field], with_comma[field]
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
    return with_comma if "comma" in examples else {}
