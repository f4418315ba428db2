"""Save prices in the long form that `load_prices` reads fastest."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bot.core.errors import InputError
from bot.core.files import replacing
from bot.core.symbols import checked_symbol
from bot.market.prices import Prices
from bot.market.tables import PARQUET_SUFFIXES, as_path, reading


def write_prices(prices: Prices, path: str | os.PathLike[str]) -> None:
    """Write date, symbol, open, close and volume. The file appears whole or not at all."""
    path = as_path(path)
    with reading(path):
        if path.suffix.lower() not in (".csv", *PARQUET_SUFFIXES):
            raise InputError("the name must end in .parquet or .csv")
        table = _long_table(prices)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft, draft.open("wb") as file:
            if path.suffix.lower() == ".csv":
                pyarrow.csv.write_csv(table, file)
            else:
                pq.write_table(table, file, compression="zstd")
            file.flush()
            os.fsync(file.fileno())


def _long_table(prices: Prices) -> pa.Table:
    columns, rows = np.nonzero((prices.close.notna() | prices.open.notna()).to_numpy().T)
    symbols = pa.array([checked_symbol(symbol) for symbol in prices.close.columns], pa.string())
    fields = {
        field: pa.array(getattr(prices, field).to_numpy()[rows, columns], from_pandas=True)
        for field in ("open", "close", "volume")
    }
    days = prices.close.index.to_numpy().astype("M8[D]")
    return pa.table({"date": days[rows], "symbol": symbols.take(columns), **fields})
