from datetime import date

import pandas as pd
import pytest

from bot.core.errors import InputError
from bot.market.lists import read_benchmark, read_membership, read_sectors, read_symbols

SYMBOLS = ["NA", "TRUE", "BRK.B"]


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "list.txt").write_text(text, encoding="utf-8", newline="")
        return tmp_path / "list.txt"

    return file


@pytest.mark.parametrize(
    "text", ["NA,TRUE,BRK.B", "na, true; brk/b,NA,", "['NA', 'TRUE', 'BRK-B']"]
)
def test_typed_symbols(text):
    assert read_symbols(text) == SYMBOLS


@pytest.mark.parametrize(
    "text",
    [
        "NA\nTRUE\nBRK.B",
        "\ufeffna\r\n\r\n true \r\nbrk-b\r\n",
        "NA TRUE BRK.B",
        "symbol\nNA\nTRUE\nNYSE: BRK B",
        "NASDAQ:NA,$TRUE,NYSE:BRK.B",
        "NA,TRUE\nBRK.B\n",
        "NA\nTRUE,BRK.B\n",
        "My watchlist\n# banks, mostly\nNA  # small\nTRUE\nBRK/B\n",
        "Holdings\n\nName;Ticker;Weight\nNano;NA;1,5\nTrueCar;TRUE;2\nBerkshire;BRK B;3\n;Total;6",
    ],
)
def test_symbol_files(file, text):
    assert read_symbols(str(file(text))) == SYMBOLS


@pytest.mark.parametrize(
    "text",
    [
        "ticker,start_date,end_date\nNA,2020-01-02,2020-06-15\nNA,2021-01-04\nBRK.B,2020-01-02,",
        "Index\n\nDate Removed;Date Added;Symbol\n15.06.2020;02.01.2020;na\n"
        "present;04.01.2021;NA\n31.12.9999;;brk-b",
        'date,tickers\n2020-01-02,"NA,BRK.B"\n2021-01-04,"BRK-B,NA"\n2020-06-15,BRK.B',
        "date,symbol\n2020-01-02,NA\n2020-01-02,BRK.B\n2020-06-15,BRK.B\n2021-01-04,NA\n"
        "2021-01-04,BRK.B",
    ],
)
def test_membership_is_point_in_time(file, text):
    membership = read_membership(file(text))
    assert "NA" not in membership.on(date(2020, 1, 1))
    for day in (date(2020, 1, 2), date(2020, 6, 14), date(2021, 1, 4), date(2030, 1, 1)):
        assert membership.on(day) == {"NA", "BRK.B"}
    for day in (date(2020, 6, 15), date(2021, 1, 3)):
        assert membership.on(day) == {"BRK.B"}


@pytest.mark.parametrize(
    "text",
    [
        "Symbol|Security Name|ETF\n{}|Nano, Inc.|N\n{}|TrueCar, Inc.|N\n{}|B; new|N\n{}||",
        "ACT Symbol|Name|CQS Symbol|NASDAQ Symbol\n{}|a|X|X\n{}|b|Y|Y\n{}|c|Z|Z\n{}||",
        "Nasdaq Traded|Symbol|Security Name\nY|{}|a\nY|{}|b\nY|{}|c\n{}|||||",
        "Symbol\n{}\n{}\n{}\n{}\nSource: Nasdaq\nAll rights are reserved.",
        "{}\n{}\n{}\n{}",
    ],
)
def test_a_footer_is_no_symbol(file, text):
    assert read_symbols(file(text.format(*SYMBOLS, "File Creation Time: 0116202421:31"))) == SYMBOLS


@pytest.mark.parametrize(
    "text", ["KO\nNAME\nTOTAL", "KO,NAME,TOTAL", "ticker\nKO\nNAME\nTOTAL", "Code\nKO\nNAME\nTOTAL"]
)
def test_tickers_that_look_like_column_words(file, text):
    assert read_symbols(file(text)) == ["KO", "NAME", "TOTAL"]


def test_membership_from_a_frame():
    start, end = pd.to_datetime(["2020-01-02"] * 2), pd.to_datetime(["2020-02-03", None])
    membership = read_membership(pd.DataFrame({"symbol": ["A", "B"], "start": start, "end": end}))
    assert membership.on(date(2020, 1, 2)) == {"A", "B"}
    assert membership.on(date(2020, 2, 3)) == {"B"}


@pytest.mark.parametrize(
    "text",
    [
        "symbol,sector\nNA,Real Estate\nTRUE,real  estate\nBRK-B,Financials\nKO,\nPEP,n/a",
        "Group\tSector\tTicker\nx\tReal Estate\tna\ny\tReal Estate\ttrue\nz\tFinancials\tBRK.B",
    ],
)
def test_sectors(file, text):
    expected = {"NA": "Real Estate", "TRUE": "Real Estate", "BRK.B": "Financials"}
    assert read_sectors(file(text)) == expected


def test_benchmark(file):
    closes = read_benchmark(file("Date,Close,Adj Close\n2024-01-17,4,2\n2024-01-16,3,1.5\n"))
    assert closes.to_dict() == {pd.Timestamp("2024-01-16"): 1.5, pd.Timestamp("2024-01-17"): 2}


@pytest.mark.parametrize(
    ("reader", "text", "cause"),
    [
        (read_symbols, "\n", "empty"),
        (read_symbols, "symbol\n", "no symbols"),
        (read_symbols, "KO\nand some more!\n", "row 2: .* not a symbol"),
        (read_symbols, "NAME\nKO\nPEP", "'NAME' could be a header or a symbol"),
        (read_symbols, "KO,NAME\nPEP,TOTAL", "'NAME' could be a header or a symbol"),
        (read_symbols, "KO,Coca Cola\nPEP,PepsiCo", "row 1: .* head the symbols"),
        (read_symbols, "symbol\nKO\nCoca Cola\nPEP", "row 3: .* not a symbol"),
        (read_membership, "symbol,start_date\nKO,2020-01-02", "needs the columns"),
        (
            read_membership,
            "symbol,start,end\nKO,2020-01-02,2019-01-02",
            "row 2 ends on 2019-01-02, before its start",
        ),
        (read_membership, "symbol,start,end\nKO,2020-01-02,soon", "row 2: 'soon' is not a date"),
        (read_membership, "symbol,start,end\nKO,01/02/2020,", "ambiguous"),
        (read_sectors, "symbol,price\nKO,5", "need the columns"),
        (read_sectors, "symbol,sector\nKO,Drinks\nko,Food", "row 3: KO is in two sectors"),
        (read_sectors, "KO,Drinks\nPEP,Drinks", "named in a header"),
        (read_membership, "date,symbol\n2020-01-02,KO\n,PEP", "row 3 has no date"),
        (read_benchmark, "date,KO,PEP\n2024-01-16,1,2", "one symbol"),
    ],
)
def test_refusals(file, reader, text, cause):
    with pytest.raises(InputError, match=rf"list\.txt: .*{cause}"):
        reader(file(text))


@pytest.mark.parametrize("name", ["gone.txt", "lists/gone"])
def test_a_missing_file_is_not_taken_for_a_symbol(name):
    with pytest.raises(InputError, match="No such file"):
        read_symbols(name)
