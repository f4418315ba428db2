"""Columns of cells, as Arrow holds them, and the row that the user sees each on."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Positions = NDArray[np.integer[Any]]


class Distinct(NamedTuple):
    """A column's distinct values, null among them, and each row's position in those."""

    values: pa.Array
    codes: Positions
    rows: "pd.Index[int]"

    def row(self, code: int) -> int:
        """The first row that holds a value."""
        return int(self.rows[int((self.codes == code).argmax())])


@dataclass(frozen=True)
class Cells:
    """Some columns of a table by position, and the number of each row."""

    columns: dict[int, pa.ChunkedArray]
    rows: "pd.Index[int]"

    def keep(self, wanted: Flags) -> Self:
        mask, rows = pa.array(wanted), self.rows[wanted]
        return type(self)({i: column.filter(mask) for i, column in self.columns.items()}, rows)

    def distinct(self, position: int) -> Distinct:
        column = self.columns[position]
        if pa.types.is_dictionary(column.type) and not column.null_count:
            encoded = column.unify_dictionaries().combine_chunks()
            if len(encoded.indices.unique()) == len(encoded.dictionary):
                return Distinct(encoded.dictionary, encoded.indices.to_numpy(), self.rows)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
        return Distinct(encoded.dictionary, encoded.indices.to_numpy(), self.rows)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Plain text without outer spaces, in which a missing cell is empty."""
    text = column.cast(pa.large_string()).fill_null("")
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
    return pc.utf8_trim_whitespace(text)


def matches(text: pa.ChunkedArray, pattern: str) -> Flags:
    return np.array(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def replace(text: pa.ChunkedArray, pattern: str, replacement: str) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, pattern, replacement)
