"""Which column is what, and whose prices they are: read rightly, refused, or stated outright."""

import numpy as np
import pandas as pd
import pytest

from bot.core.errors import InputError
from bot.market.checks import check_prices
from bot.market.lists import read_benchmark
from bot.market.readers import load_prices

LONE = "time,open,high,low,close,Volume\n1705415400,5,7,4,6,700\n"


@pytest.fixture
def file(tmp_path):
    def file(text, name="download.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return file


def closes(source, columns=None):
    close = load_prices(source, columns=columns).close
    return {symbol: close[symbol].dropna().tolist() for symbol in close}


FILE_NAMES = {
    "KO": [
        *("NYSE_KO, 1D", "BATS_KO, D", "NYSE_DLY_KO, 1D_3fa2c", "nyse_ko, 1d", "NYSE_KO, 1D (2)"),
        *("NYSE_KO", "NYSE-KO", "KO_1D", "KO, 1D", "KO_1day", "KO_daily_2020-01-01"),
        *("KO(1)", "KO (12)", "ko(1)(2)", "KO-2", "KO_1", "KO 2", "KO.1", "KO - Copy (2)"),
        *("KO copy 2", "Copy of KO", "ko.us(1)", "KO Historical Data (1)", "ko_us_d(3)"),
    ],
    "BRK.B": ["NYSE_BRK.B, 1D", "BRK-B(1)", "BRK_B - Copy", "NYSE_BRK_B, 1D"],
    "D": ["NYSE_D, 1D", "D(1)", "d_us_d", "daily_D", "d.us"],
    "SHOP": ["TSX_SHOP, 1D", "NASDAQ_SHOP, 1440"],
    "SPY": ["AMEX_SPY, 1D", "NYSEARCA_SPY"],
    "CBOE": ["CBOE", "CBOE_CBOE, 1D", "CBOE Historical Data", "CBOE_daily", "CBOE (1)"],
    "DATA": ["DATA", "DATA_daily"],
    "^GSPC": ["^GSPC (1)"],
}


@pytest.mark.parametrize(
    ("symbol", "name"), [(symbol, name) for symbol, names in FILE_NAMES.items() for name in names]
)
def test_the_symbol_in_a_downloads_name(file, symbol, name):
    assert closes(file(LONE, f"{name}.csv")) == {symbol: [6]}


def test_two_files_of_one_exchange(file):
    assert list(closes([file(LONE, f"NYSE_{s}, 1D.csv") for s in ("KO", "PEP")])) == ["KO", "PEP"]


@pytest.mark.parametrize(
    "name", ["KO_PEP", "KO, PEP", "HistoricalData_1700000000", "prices", "data (1)", "coca cola"]
)
def test_a_name_that_shows_no_symbol(file, name):
    path = file(LONE, f"{name}.csv")
    with pytest.raises(InputError, match=r"which symbol.*--columns name=SYMBOL"):
        load_prices(path)
    assert closes(path, "name=brk-b") == {"BRK.B": [6]}
    assert read_benchmark(path).tolist() == [6]


@pytest.mark.parametrize(
    "word",
    [
        *("LAST", "NAME", "TOTAL", "PRICE", "OPEN", "LOW", "HIGH", "VOL", "CODE", "STOCK", "TIC"),
        *("TIME", "DAY", "YEAR", "INDEX", "SPLIT"),
    ],
)
def test_tickers_that_look_like_column_words(file, word):
    wide = file(f"Date,KO,{word},PEP\n2024-01-16,1.5,2.5,3.5\n")
    assert closes(wide) == {"KO": [1.5], word: [2.5], "PEP": [3.5]}
    long = file(f"date,symbol,close\n2024-01-16,KO,1.5\n2024-01-16,{word},2.5\n")
    assert closes(long) == {"KO": [1.5], word: [2.5]}


def test_a_ticker_that_completes_a_fields_name(file):
    assert closes(file("Date,Close_KO,Close_LAST\n2024-01-16,1,2\n")) == {"KO": [1], "LAST": [2]}
    names = pd.MultiIndex.from_product([["Close", "Open", "Volume"], ["KO", "LAST"]])
    frame = pd.DataFrame([[1, 2, 3, 4, 5, 6]], pd.to_datetime(["2024-01-16"]), names)
    assert closes(frame) == closes(frame.swaplevel(axis="columns")) == {"KO": [1], "LAST": [2]}


def test_several_such_tickers_and_a_true_total(file):
    found = closes(file("Date,NAME,KO,LAST,OPEN,PEP,TOTAL\n2024-01-16,1,2,3,4,5,15\n"))
    assert found == {"NAME": [1], "KO": [2], "LAST": [3], "OPEN": [4], "PEP": [5]}


@pytest.mark.parametrize(
    "header",
    [
        *("Date,KO,LAST", "date,ko,last,pep", "Date,KO,CLOSE,PEP", "DATE,KO,PRICE,PEP"),
        *("Date,KO,PRICE", "Date,LOW,LAST,OPEN"),
    ],
)
def test_a_layout_in_doubt_is_refused_until_it_is_stated(file, header):
    _, *names = header.split(",")
    path = file(f"{header}\n2024-01-16,{','.join('123'[: len(names)])}\n", "T.csv")
    with pytest.raises(InputError, match=f"--columns close={names[1]} or --columns layout=wide"):
        load_prices(path)
    assert closes(path, "layout=wide") == {n.upper(): [i + 1] for i, n in enumerate(names)}
    assert closes(path, f"close={names[1]}") == {"T": [2]}


@pytest.mark.parametrize(
    "header",
    ["date,close,rsi,macd", "DATE,CLOSE,VOLUME,RSI", "Date,Last,Bid,Ask", "date,PRC,RET,X"],
)
def test_other_columns_beside_a_close_are_ignored(file, header):
    assert closes(file(f"{header}\n2024-01-16,1,2,3\n", "KO.csv")) == {"KO": [1]}


def test_stated_columns(file):
    path = file("My export\nWhen,id,px,close,Adj Close,open\n2024-01-16,ko,1.5,8,4,6\n", "T.csv")
    for columns in (" date=when, symbol=id,close=px", {"symbol": "id", "close": "px"}):
        assert closes(path, columns) == {"KO": [1.5]}
        assert check_prices(path, columns)["read"][0]["columns"]["close"] == "px"
    assert load_prices(path, columns="close=Adj Close").open["T"].tolist() == [3]
    assert closes(path, "adj_close=") == {"T": [8]}
    assert closes(pd.DataFrame({"d": ["2024-01-16"], "p": [2]}), "close=p,name=KO") == {"KO": [2]}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("wide", "each role once"),
        ("close=a,close=b", "each role once"),
        ("colour=red", "not 'colour'"),
        ("layout=tall", "no other layout"),
        ("close=px", "close=px needs one column"),
        ("close=open,open=open", "one column two roles"),
        ("symbol=KO", "given as name="),
        ("name==1", "not a symbol"),
        (["close"], "mapping or text"),
    ],
)
def test_wrong_statements(file, columns, cause):
    with pytest.raises(InputError, match=cause):
        load_prices(file(LONE, "KO.csv"), columns=columns)


CRSP = """PERMNO,date,TICKER,PRC,VOL,RET,OPENPRC,CFACPR,CFACSHR
10001,20240110,OLD,80,100,C,78,2,2
10001,20240111,,-82,0,0.025,,2,2
10001,20240112,NEW,41,300,0,40,1,1
10001,20240116,NEW,,-99,,,0,0
10002,20240110,,5,10,C,5,1,1
"""


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_crsp(file, case):
    prices = load_prices(path := file(case(CRSP)))
    assert closes(path) == {"NEW": [40, 41, 41], "10002": [5]}
    np.testing.assert_array_equal(prices.open["NEW"], [39, np.nan, 40])
    assert prices.volume["NEW"].tolist() == [200, 0, 300]
    assert closes(path, "symbol=permno") == {"10001": [40, 41, 41], "10002": [5]}
    assert closes(pd.read_csv(path)) == closes(path)
    report = check_prices(path)
    assert report["read"][0]["adjustment"] == "from factors"
    assert "non_positive" not in report["problem_counts"]


def test_crsp_without_tickers(file):
    path = file("PERMNO,date,PRC,CFACPR\n10001,2024-01-10,-80,2\n10001,2024-01-11,41,1\n")
    assert closes(path) == {"10001": [40, 41]}


def test_two_stocks_under_one_ticker_are_not_joined(file):
    with pytest.raises(InputError, match=r"10001 and 10002 are both 'NEW'.*symbol=PERMNO"):
        load_prices(file(CRSP + "10002,20240117,NEW,5,10,0,5,1,1\n"))


def test_compustat(file):
    header = "gvkey,iid,datadate,tic,conm,ajexdi,cshtrd,prccd,prcod,trfd\n"
    rows = [
        f"003144,01,202401{day},KO,COCA-COLA CO,{factor},100,{close},{close},{{}}\n"
        for day, factor, close in [("09", 2, 80), (10, 2, 82), (11, 1, 41), (12, 1, 42)]
    ]
    path = file(header + "".join(rows).format(*[""] * 4))
    assert closes(path) == {"KO": [40, 41, 41, 42]}
    assert closes(path, "date=datadate,symbol=tic,close=prccd") == {"KO": [40, 41, 41, 42]}
    assert load_prices(path).volume["KO"].tolist() == [200, 200, 100, 100]
    # A dividend on the third day, with the history in two downloads.
    early = file(header + "".join(rows[:2]).format(2, 2), "early.csv")
    late = file(header + "".join(rows[2:]).format(2.5, 2.5), "late.csv")
    assert closes([early, late])["KO"] == pytest.approx([32, 32.8, 41, 42])


@pytest.mark.parametrize("chunk", [40, 10_000])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",KO,2", "row 6 has prices but no date"),
        ("soon,KO,2", "row 6: 'soon' is not a date"),
        ("1024-01-17,KO,2", "row 6: .* not within"),
        ("01/02/2024,KO,2", "in row 6 is ambiguous"),
        ("2024-01-17,,2", "row 6 has no symbol"),
        ("2024-01-17,=KO,2", "row 6: '=KO' is not a symbol"),
        ("2024-01-17,KO,two", "row 6: 'two' in column 'close'"),
        ('2024-01-17,KO,"1,234"', "in row 6 is ambiguous"),
        ("2024-01-17,KO", "row 6 is cut short"),
        ("2024-01-17,KO,1,234", "row 6 has more cells"),
        ('2024-01-17,KO,"2', "row 6: a quote is never closed"),
        ('2024-01-17,"KO,2', "row 6: a quote is never closed"),
        ("2024-01-16 10:00,KO,2", "as row 6 shows"),
        ("date,symbol,open", "row 6 starts another table"),
    ],
)
def test_a_message_about_a_row_gives_its_number(file, monkeypatch, chunk, row, cause):
    monkeypatch.setattr("bot.market.tables.CHUNK", chunk)
    path = file(f"My prices\n\ndate,symbol,close\n2024-01-16,KO,1,\n\n{row}\n2024-01-18,KO,3\n")
    with pytest.raises(InputError, match=cause):
        load_prices(path)


def test_a_workbooks_message_gives_the_sheet_and_its_row(tmp_path):
    bars = pd.DataFrame({"date": ["2024-01-16", None], "close": [1, 2]})
    bars.to_excel(tmp_path / "KO.xlsx", sheet_name="Daily", startrow=2, index=False)
    with pytest.raises(InputError, match="sheet 'Daily': row 5 has prices but no date"):
        load_prices(tmp_path / "KO.xlsx")
