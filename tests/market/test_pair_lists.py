from datetime import date
from pathlib import Path

import pytest

from bot.core.errors import InputError
from bot.market.pair_lists import read_pairs

KO, BRK = ("KO", "PEP"), ("BRK.B", "X")


def read(text):
    Path("pairs.csv").write_text(text, encoding="utf-8")
    return read_pairs("pairs.csv")


@pytest.mark.parametrize(
    "text",
    [
        "KO/PEP\nBRK.B/X\n",
        "My pairs for this year\n\npep, ko\n# a remark\nX,BRK-B\nKO,PEP\n",
        "Weekly report\nKO PEP\nBRK.B X",
        "Ticker 1;Ticker 2;Note\nKO;PEP;drinks\nBRK/B;X;\n",
        "pair,pvalue\nKO/PEP,0.01\nX/BRK.B,0.02\n",
        ",y,x,statistic\n4,KO,PEP,-4\n9,BRK.B,X,-3\n",
    ],
)
def test_undated_pairs_keep_their_order(text):
    assert read(text).on(date(1990, 1, 1)) == [KO, BRK]


def test_two_stocks_are_not_taken_for_a_header():
    assert read("KO,PEP\nY,X\n").on(None) == [KO, ("X", "Y")]


@pytest.mark.parametrize(
    ("text", "later"),
    [
        ("date,y,x\n2020-03-02,BRK.B,X\n# older\n2020-01-02,KO,PEP\n", [BRK]),
        ("pair,start,end\nKO/PEP,2020-01-02,2020-03-02\nBRK.B/X,2020-03-02,\n", [BRK]),
        ("pair,from\nKO/PEP,2020-01-02\nBRK.B/X,2020-03-02\n", [KO, BRK]),
    ],
)
def test_dated_pairs(text, later):
    days = date(2020, 1, 1), date(2020, 1, 2), date(2020, 3, 1), date(2020, 3, 2)
    assert [read(text).on(day) for day in days] == [[], [KO], [KO], later]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y,x\nKO,PEP\nKO,\n", "row 3: 'KO' is not two different symbols"),
        ("date,pair\n2020-01-02,\n2020-03-02,KO/PEP\n", "row 2: '' is not two"),
        ("KO/KO\n", "row 1"),
        ("KO,PEP,2020-01-02\n", "need a header"),
        ("pair\n", "no pairs"),
        ("pair,date\nKO/PEP,\n", "row 2 has no date"),
        ("pair,date\nKO/PEP,soon\n", "row 2: 'soon' is not a date"),
        ("pair,chosen on\nKO/PEP,2020-01-02\n", "if 'chosen on' dates the pairs"),
        ("pair,chosen\n\nKO/PEP,2020-01-02\nV/MA,\n", "if 'chosen' dates the pairs"),
        ("pair,start,end\nKO/PEP,2020-03-02,2020-01-02\n", "row 2 ends on 2020-01-02"),
    ],
)
def test_a_bad_file_is_one_clear_error(text, words):
    with pytest.raises(InputError, match=words):
        read(text)
