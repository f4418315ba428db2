import gzip
import io
from dataclasses import astuple

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from bot.core.errors import InputError
from bot.core.symbols import normal_symbol
from bot.market.readers import load_prices
from bot.market.symbols import symbol_in_file_name
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices

DAYS = ["2024-01-11", "2024-01-12", "2024-01-16"]
CLEAN = """date,symbol,open,close,volume
2024-01-11,NA,1200.5,1210.25,1500000
2024-01-12,NA,1211.5,1190.75,2500
2024-01-16,NA,1191.5,1201.5,900
2024-01-11,TRUE,3.25,3.5,100
2024-01-16,TRUE,3.75,4.125,200
"""
PRICES = synthetic_market(stocks=4, days=30, pairs=1).prices


@pytest.fixture
def load(tmp_path):
    def load(text, name="KO.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return load_prices(tmp_path / name)

    return load


def assert_same(prices, expected):
    for frame, wanted in zip(astuple(prices), astuple(expected), strict=True):
        assert_frame_equal(frame, wanted, check_freq=False)


def days(prices):
    return list(prices.close.index.strftime("%Y-%m-%d"))


def long_frame(prices=PRICES):
    return pd.DataFrame({f: getattr(prices, f).stack() for f in ("open", "close", "volume")})


def test_long_file(load):
    prices = load(CLEAN)
    assert days(prices) == DAYS
    assert list(prices.close) == ["NA", "TRUE"]
    np.testing.assert_array_equal(
        prices.close, [[1210.25, 3.5], [1190.75, np.nan], [1201.5, 4.125]]
    )
    assert prices.open["NA"].tolist() == [1200.5, 1211.5, 1191.5]
    assert prices.volume["NA"].tolist() == [1500000, 2500, 900]


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "lower case": CLEAN.lower(),
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": each_line(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "trailing separator": CLEAN.replace("0\n", "0,\n"),
    "title": "sep=,\nPrices; by me,,\nExported,2024-02-01\n\n" + CLEAN,
    "titles with commas": "Prices, daily\nBy me, today\n" * 4 + EUROPEAN,
    "notes with bars": each_line(lambda line: line + (",note" if "date" in line else ",a|b;c")),
    "fence": f"```csv\n{CLEAN}```",
    "markdown": each_line(lambda line: f"| {line.replace(',', ' | ')} |"),
    "units": CLEAN.replace("volume\n", "volume\n,,USD,USD,shares\n"),
    "footer": CLEAN + "  \n,,,,\nTotal,,1,2,3\n,Total,1,2,3\nSource: my broker\n",
    "pasted twice": CLEAN + CLEAN,
    "decimal comma": EUROPEAN,
    "thousands points": EUROPEAN.replace(";12", ";1.2").replace("2500", "2.500"),
    "thousands spaces": EUROPEAN.replace("1500000", "1\xa0500\xa0000"),
    "money": CLEAN.replace("1210.25", '"$1,210.25"').replace("1500000", "1.5M"),
    "full width": CLEAN.replace("900", "\uff1900"),
    "blank bar": CLEAN + "2024-01-12,TRUE,null,#N/A,-\n2024-01-15,NA,,,\n",
    "company names": each_line(lambda line: line + (",Name" if "date" in line else ',"A,\nB"')),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(load, form):
    assert_same(load(SAVED[form]), load(CLEAN))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y"),
        *("%B %d, %Y", "%a %d %b %Y", "%m/%d/%Y 4:00 PM", "%Y-%m-%dT00:00:00.000Z"),
        *("%Y-%m-%d 00:00:00+05:30", "%Y-%m-%d 05:00:00+00:00", "%Y-%m-%d 16:00:00-05:00"),
    ],
)
def test_date_spellings(load, spelling):
    rows = "".join(f'"{pd.Timestamp(day):{spelling}}",1\n' for day in DAYS)
    assert days(load("Date,Close\n" + rows)) == DAYS


@pytest.mark.parametrize("number", ["45302", "45302.0", "1704949200", "1704949200000"])
def test_dates_as_numbers(load, number):
    assert days(load(f"Date,Close\n{number},1\n")) == DAYS[:1]
    assert days(load_prices(pd.DataFrame({"Date": [float(number)], "Close": 1}))) == DAYS[:1]


@pytest.mark.parametrize("shown_in", ["UTC", "America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("exchange", "hour"),
    [("America/New_York", 0), ("America/New_York", 16), ("Asia/Kolkata", 0), ("Europe/London", 0)],
)
def test_a_bar_keeps_its_exchanges_date(exchange, hour, shown_in):
    dates = pd.bdate_range("2024-02-26", "2024-04-12")
    stamps = (dates + pd.Timedelta(hours=hour)).tz_localize(exchange).tz_convert(shown_in)
    assert list(load_prices(pd.DataFrame({"KO": 1.0}, stamps)).close.index) == list(dates)


def test_the_way_out_of_ambiguous_dates_works(load):
    rows = "\n01/02/2024,1\n02/02/2024,2\n"
    with pytest.raises(
        InputError, match=r"'01/02/2024' in row 2 is ambiguous.*'Date \(DD/MM/YYYY\)'"
    ):
        load("Date,Close" + rows)
    assert days(load("Date (DD/MM/YYYY),Close" + rows)) == ["2024-02-01", "2024-02-02"]
    assert days(load("Date (MM/DD/YYYY),KO" + rows)) == ["2024-01-02", "2024-02-02"]


# Each holds KO at an open of 5 and a close of 6 on 2024-01-16, once adjusted.
VENDORS = {
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume\n2024-01-16,10,13,9,12,6,700",
    "yfinance history": "Date,Open,Close,Volume,Dividends,Stock Splits\n"
    "2024-01-16 00:00:00-05:00,5,6,700,0,0\n2024-01-17 00:00:00-05:00,5.5,5.9,9,0.5,1.1",
    "yfinance": "Price,Close,Open,Volume\nTicker,KO,KO,KO\nDate,,,\n2024-01-16,6,5,700",
    "yfinance by ticker": "Ticker,KO,KO,KO,LOW,LOW\nPrice,Open,Close,Volume,Open,Close\n"
    "Date,,,,,\n2024-01-16,5,6,700,1,2",
    "yfinance, index reset": "Date,Close,Open,Volume\n,KO,KO,KO\n2024-01-16,6,5,700",
    "german": "Datum;Eröffnung;Schlusskurs;Volumen\n16.01.2024;5,00;6,00;700",
    "merged cells": ",Close,,Open,,Volume,\n,KO,V,KO,V,KO,V\nDate\n2024-01-16,6,1,5,1,700,1",
    "joined names": "Date,Open_KO,Close_KO,Volume_KO,Close_OPEN\n2024-01-16,5,6,700,1",
    "quantmod": "Index,KO.Open,KO.Close,KO.Volume,KO.Adjusted\n2024-01-16,10,12,700,6",
    "alpha vantage": "date,1. open,4. close,5. adjusted close,6. volume,8. split coefficient\n"
    "2024-01-17,6,6,6,1,2\n2024-01-16,10,12,6,350,1",
    "tiingo": "date,close,open,volume,adjClose,adjOpen,adjVolume,divCash,splitFactor\n"
    "2024-01-16T00:00:00.000Z,12,10,350,6,5,700,0,1\n2024-01-17T00:00:00.000Z,6,6,1,6,6,1,0,2",
    "nasdaq": "Date,Close/Last,Volume,Open\n01/16/2024,$6.00,700,$5.00",
    "investing": '"Date","Price","Open","Vol.","Change %"\n"01/16/2024","6","5","0.70K","1.2%"',
    "stooq": "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>,<VOL>\nKO.US,D,20240116,000000,5,6,700",
    "kaggle": "date,open,close,volume,Name\n2024-01-16,5,6,700,KO",
    "raw bars": "c,h,l,o,t,v\n6,7,4,5,2024-01-16T05:00:00Z,700",
    "row numbers": ",timestamp,symbol,open,close,volume\n0,2024-01-16,KO,5,6,700",
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendor_shapes(load, vendor):
    prices = load(VENDORS[vendor], "download.csv" if "KO" in VENDORS[vendor] else "KO.csv")
    close, opens, volume = (f.loc["2024-01-16", "KO"] for f in astuple(prices))
    assert (opens, close, volume) == pytest.approx((5, 6, 700))


def test_wide_file_whose_symbols_look_like_column_names(load):
    prices = load(",OPEN,LOW,DAY,NA,brk-b,NA,Notes,\n2024-01-16,1,2,3,4,5,4,calm,\n")
    assert prices.close.iloc[0].to_dict() == {"OPEN": 1, "LOW": 2, "DAY": 3, "NA": 4, "BRK.B": 5}
    assert prices.open.isna().all(axis=None)


def test_a_title_and_a_footer_do_not_set_the_separator(load):
    prices = load("Prices, daily\n;KO;PEP\n16.01.2024;1,5;2\n17.01.2024;3;4\nSource: me, today\n")
    assert prices.close.to_dict("list") == {"KO": [1.5, 3], "PEP": [2, 4]}


def test_group_names_and_side_sums_are_no_symbols(load):
    prices = load("Date,Prices,,\n,KO,PEP,Total\n2024-01-16,1,2,3\n")
    assert prices.close.iloc[0].to_dict() == {"KO": 1, "PEP": 2}


RAW = "date,open,close,volume,ex_dividend,split_ratio\n"


def test_raw_prices_are_adjusted_by_their_actions(load):
    prices = load(RAW + "2024-01-10,98,100,10,0,1\n2024-01-11,50,50,20,0,2\n2024-01-12,45,46,9,5,1")
    assert prices.close["KO"].tolist() == pytest.approx([45, 45, 46])
    assert prices.open["KO"].tolist() == pytest.approx([44.1, 45, 45])
    assert prices.volume["KO"].tolist() == [20, 20, 9]


def test_prices_that_show_no_stated_split_are_not_adjusted_again(load):
    prices = load(RAW + "2024-01-10,45,45,20,0,1\n2024-01-11,45,45,20,0,2\n2024-01-12,45,46,9,5,1")
    assert prices.close["KO"].tolist() == [45, 45, 46]


def test_no_price_is_repaired_and_an_open_needs_no_close(load):
    prices = load(
        "Date,Open,Close,Adj Close\n2024-01-09,10,10,5\n2024-01-10,12,,\n2024-01-11,-1,0,0\n"
        "2024-01-12,900,900,900\n2024-01-16,10,10,10\n"
    )
    np.testing.assert_array_equal(prices.open["KO"], [5, 6, 900, 10])
    np.testing.assert_array_equal(prices.close["KO"], [5, np.nan, 900, 10])


REFUSED = {
    "": "empty",
    "d\0a\0t\0e\0": "not UTF-8",
    "date,close\n": "no row has a date",
    "2024-01-16,KO,5.5\n": "no header",
    "Date,Open,High,Volume\n2024-01-16,1,2,3": "no close column",
    "date,close,Close\n2024-01-16,1,2": "two columns could be the close",
    "date,close\n2024-01-16,1\n2024-01-16,2": "KO has duplicate bars for 2024-01-16",
    "date,A,A\n2024-01-16,1,2": "A has duplicate bars",
    "date,close\n2024-01-16 09:30,1\n2024-01-16 09:31,1": "intraday.*resample",
    "date,time,close\n20240116,093000,1\n20240116,093500,2": "intraday",
    "date,close\n" + "".join(f"{2000 + i}-01-03,1\n" for i in range(20)): "download daily bars",
    "date,close\n2024-01-16,1\n2024-02-30,2": "'2024-02-30' is not a date",
    "date,close\n2024-01-16,1\n,2": "prices but no date",
    "date,close\n13/01/2024,1\n01/14/2024,2": "row 2: '13/01/2024' is not a date: .* one order",
    "date,close\n24/01/11,1\n24/01/12,2": "ambiguous",
    "date,close\n0024-01-16,1": "not within 1900",
    "date,close\n2024-01-16,about 5": "row 2: 'about 5' in column 'close' is not a number",
    "date;close\n2024-01-16;1,234": "ambiguous",
    "date;close\n2024-01-16;1,5\n2024-01-17;1.5": "decimal marks",
    "date,close\n2024-01-16,1,234.5": "row 2 has more cells than the 2",
    "date,close,volume\n2024-01-16,15,9\n2024-01-17,1": "cut short",
    'date,close,note\n2024-01-16,1,"oops\n2024-01-17,2,\n': "quote is never closed",
    "date,close\n2024-01-16,0": "no close is a positive number",
    "date,symbol,close\n2024-01-16,,1": "no symbol",
    "date,symbol,close\n2024-01-16,=1+1,1": "not a symbol",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_refusals_name_the_file_and_the_cause(load, text):
    with pytest.raises(InputError, match=rf"KO\.csv: .*{REFUSED[text]}"):
        load(text)


def test_sources_that_are_not_there(tmp_path):
    for source, cause in [
        (tmp_path / "gone.csv", "No such file"),
        (tmp_path, "holds no CSV"),
        ([], "no prices"),
        ("", "not a path"),
        (3, "not from int"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_prices(source)


def test_a_folder_with_one_file_a_symbol(tmp_path):
    (tmp_path / "more").mkdir()
    names = ["zzaa.us.txt", "more/ZZAB Historical Data.CSV", "daily_ZZAC.csv.gz", "ZZAD.csv"]
    for symbol, name in zip(PRICES.close, names, strict=True):
        long_frame().xs(symbol, level="symbol").to_csv(tmp_path / name)
    for name, text in {"README.txt": "Hi", "._A.csv": "\0", "DEAD.csv": "Date,Close\n"}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert_same(load_prices(tmp_path), PRICES)
    (tmp_path / "BAD.csv").write_text("Date,Close\nsoon,1\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"BAD\.csv"):
        load_prices(tmp_path)


def test_overlapping_sources_merge_if_they_agree():
    bars = long_frame()
    assert_same(load_prices(bars[:80], [bars[40:].astype("float32"), PRICES]), PRICES)
    with pytest.raises(InputError, match="differ"):
        load_prices(bars[:80], bars[79:] * 1.001)


def test_a_stock_whose_symbol_starts_like_a_summary_needs_its_date(load):
    assert days(load(CLEAN + ",MAX,1,2,3\n,Maximum,1,2,3\n")) == DAYS
    with pytest.raises(InputError, match="row 7 has prices but no date"):
        load(CLEAN + ",MAXN,1,2,3\n")


def test_frames_and_their_parquet_files(tmp_path):
    bars = long_frame()
    yfinance = pd.concat({f.title(): getattr(PRICES, f) for f in bars}, axis="columns")
    alpaca = bars.tz_localize("America/New_York", level=0).tz_convert("UTC", level=0)
    for frame in [
        bars,
        bars.reset_index().sample(frac=1, random_state=0),
        bars.reset_index().astype({"symbol": "category", "date": str, "volume": "Int64"}),
        alpaca.swaplevel().rename_axis(["symbol", "timestamp"]),
        bars.rename_axis([None, None]),
        bars.rename_axis(["date", None]),
        bars.swaplevel().rename_axis([None, "date"]),
        yfinance.to_period("D"),
        yfinance,
        yfinance.swaplevel(axis="columns").rename_axis(None),
    ]:
        before = frame.copy()
        frame.to_parquet(tmp_path / "frame.parquet")
        assert_same(load_prices(frame), PRICES)
        assert_same(load_prices(tmp_path / "frame.parquet"), PRICES)
        assert_frame_equal(frame, before)
    wide = pd.read_csv(io.StringIO(PRICES.close.iloc[:, [0, 1, 2, 3, 0]].to_csv()))
    assert_frame_equal(load_prices(wide).close, PRICES.close, check_freq=False)


def test_workbooks(tmp_path):
    with pd.ExcelWriter(tmp_path / "sheets.xlsx") as book:
        pd.DataFrame({"About": ["My prices"]}).to_excel(book, sheet_name="Cover", index=False)
        for symbol, bars in long_frame().groupby("symbol"):
            bars.droplevel("symbol").to_excel(book, sheet_name=symbol, startrow=2, startcol=1)
    assert_same(load_prices(tmp_path / "sheets.xlsx"), PRICES)

    book = openpyxl.Workbook()
    for row in (["Date", True, "NA"], [pd.Timestamp("2024-01-16"), 5, "6.5"]):
        book.active.append(row)
    book.save(tmp_path / "wide.xlsx")
    assert load_prices(tmp_path / "wide.xlsx").close.iloc[0].to_dict() == {"NA": 6.5, "TRUE": 5}


def test_a_file_read_in_many_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("bot.market.tables.CHUNK", 500)
    text = long_frame().assign(note="one\ntwo\nthree").to_csv()
    (tmp_path / "bars.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert_same(load_prices(tmp_path / "bars.csv.gz"), PRICES)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_written_prices_read_back_with_their_holes(tmp_path_factory, name, seed):
    holes = np.random.default_rng(seed).random(long_frame().shape) < 0.2
    prices = load_prices(long_frame().mask(holes).dropna(subset=["open", "close"], how="all"))
    folder = tmp_path_factory.mktemp("written")
    write_prices(prices, folder / name)
    assert_same(load_prices(folder / name), prices)
    assert [path.name for path in folder.iterdir()] == [name]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(table, file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    write_prices(PRICES, tmp_path / "out.parquet")
    monkeypatch.setattr("pyarrow.parquet.write_table", full)
    with pytest.raises(InputError, match="No space"):
        write_prices(PRICES, tmp_path / "out.parquet")
    with pytest.raises(InputError, match="must end in"):
        write_prices(PRICES, tmp_path / "out.xlsx")
    assert len(list(tmp_path.iterdir())) == 1
    assert_same(load_prices(tmp_path / "out.parquet"), PRICES)


def test_spellings_of_a_symbol():
    assert {normal_symbol(s) for s in ["brk-b", " BRK/B", "BRK B", "brk-b.us"]} == {"BRK.B"}
    assert [normal_symbol(s) for s in ["BTC-USD", "VOD.L", "US"]] == ["BTC-USD", "VOD.L", "US"]
    names = ["BRK_B", "BRK-B (1)", "daily_BRK-B", "BRK.B_2020-01-01_to_2021-01-01", "brk-b_us_d"]
    assert {symbol_in_file_name(name) for name in names} == {"BRK.B"}
