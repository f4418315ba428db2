"""Whatever a reader is given, it ends in a result or in one line."""

import gzip
import io
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.errors import InputError
from bot.market.checks import check_prices
from bot.market.limits import LIMITS
from bot.market.lists import read_membership, read_sectors, read_symbols
from bot.market.readers import load_prices

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NAMES = ["date", "symbol", "close", "open", "Adj Close", "volume", "split_ratio", "divCash"]
NAMES += ["time", "Ticker", "start", "end", "sector", "KO", "Close_KO", ""]
CELLS = ["2024-01-16", "2024-01-17", "1/2/24", "13.1.2024", "9999-12-31T23:00-05:00", "45000"]
CELLS += ["1", "2.5", "0", "-3", "1,234", "1e308", "1e-320", "inf", "5M", "KO", "NA", "", "Total"]
cells = st.sampled_from(CELLS + NAMES) | st.text(max_size=4)


@st.composite
def tables(draw):
    """Mostly sound tables with a few wrong cells, so that reading gets past the header."""
    names = draw(st.sampled_from([NAMES[:8], NAMES[:3], ["symbol", "start", "end", "sector"], []]))
    names = names + draw(st.lists(st.sampled_from(NAMES), min_size=not names, max_size=3))
    rows = [names]
    for day in range(10, 10 + draw(st.integers(0, 4))):
        sound = dict.fromkeys(["date", "start", "end"], f"2024-01-{day}") | {"symbol": "KO"}
        rows.append([sound.get(name, str(day)) for name in names])
    for _ in range(draw(st.integers(0, 4))):
        row = rows[draw(st.integers(0, len(rows) - 1))]
        row[draw(st.integers(0, len(row) - 1))] = draw(cells)
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bad")


def survives(source, readers=(load_prices, read_symbols, read_membership, read_sectors)):
    for reader in readers:
        try:
            result = reader(source)
        except InputError as error:
            assert len(str(error).splitlines()) == 1
            continue
        if reader is load_prices:
            assert result.close.index.is_monotonic_increasing and result.close.index.is_unique
            values = np.concatenate([result.close, result.open])
            assert (np.isnan(values) | (np.isfinite(values) & (values > 0))).all()
            assert check_prices(source)["rows"] == result.close.count().sum()


@settings(max_examples=150)
@given(tables(), st.sampled_from(",;\t"))
def test_any_table(folder, rows, separator):
    text = "\n".join(separator.join(row) for row in rows)
    (folder / "table.csv").write_text(text, encoding="utf-8")
    survives(folder / "table.csv")
    survives(pd.DataFrame(rows[1:], columns=rows[0]), (load_prices, read_membership))


@cache
def sound_file(suffix):
    frame = pd.DataFrame({"date": pd.bdate_range("2024-01-08", periods=5), "symbol": "KO"})
    frame = frame.assign(close=5.5, sector="Drinks")
    file = io.BytesIO()
    save = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}.get(suffix, frame.to_csv)
    save(file, index=False)
    return gzip.compress(file.getvalue(), mtime=0) if suffix == ".gz" else file.getvalue()


@pytest.mark.parametrize("suffix", [".csv", ".gz", ".parquet", ".xlsx"])
@settings(max_examples=40)
@given(st.floats(0, 1), st.sampled_from([0, 1, 2, 10**6]), st.binary(max_size=30))
def test_any_bytes(folder, suffix, where, removed, inserted):
    data = sound_file(suffix)
    start = int(where * len(data))
    inserted = inserted[:removed] if 0 < removed < 3 else inserted
    (folder / f"bytes{suffix}").write_bytes(data[:start] + inserted + data[start + removed :])
    survives(folder / f"bytes{suffix}")


@given(st.text())
def test_any_typed_list(text):
    survives(text, [read_symbols])


def test_absurd_values():
    survives(
        pd.DataFrame({"date": ["2024-01-10", "2024-01-11"], "close": [1e-320, 11]}), [load_prices]
    )
    with pytest.raises(InputError, match="not within 1900"):
        load_prices(pd.DataFrame({"date": np.array([10**13], "M8[s]"), "close": 1.0}))


def test_a_small_file_that_would_fill_a_huge_grid():
    days = pd.date_range("1950-01-01", periods=20_000)
    bars = pd.DataFrame({"date": days, "symbol": [f"S{i}" for i in range(20_000)], "close": 1.0})
    with pytest.raises(InputError, match="too many dates x symbols"):
        load_prices(bars)


def test_files_that_unpack_past_a_limit(tmp_path, monkeypatch):
    (tmp_path / "line.gz").write_bytes(gzip.compress(b"x" * 11_000_000, 1))
    with pytest.raises(InputError, match="too many characters in a line"):
        load_prices(tmp_path / "line.gz")
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet.xml", " " * 2000)
    monkeypatch.setitem(LIMITS, "bytes in an unpacked workbook", 1000)
    with pytest.raises(InputError, match="too many bytes in an unpacked workbook"):
        load_prices(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("limit", "suffix", "reader"),
    [
        *((limit, ".csv", load_prices) for limit in ("symbols", "dates", "rows", "files")),
        *((limit, ".parquet", load_prices) for limit in ("rows", "cells in a table")),
        ("bytes in a file", ".gz", load_prices),
        ("cells in a workbook", ".xlsx", load_prices),
        *((limit, ".csv", read_sectors) for limit in ("rows in a list", "bytes in a list")),
    ],
)
def test_each_limit_is_kept(tmp_path, monkeypatch, limit, suffix, reader):
    (tmp_path / f"KO{suffix}").write_bytes(sound_file(suffix))
    source = tmp_path if limit == "files" else tmp_path / f"KO{suffix}"
    reader(source)
    monkeypatch.setitem(LIMITS, limit, 0)
    with pytest.raises(InputError, match=f"too many {limit}"):
        reader(source)
