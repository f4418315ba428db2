from datetime import date, time, timedelta

import numpy as np
import pytest

from bot.brokers.alpaca import bars, batches
from bot.brokers.alpaca.universe import shortable_stocks
from bot.brokers.simulated.prices import SimulatedPrices
from bot.core.broker import CorporateAction
from bot.core.config import as_settings
from bot.core.errors import InputError, Unavailable
from bot.core.session import Session, moment
from bot.market.prices import Prices
from tests.brokers.alpaca.conftest import TODAY
from tests.support.fake_alpaca.server import fake_alpaca
from tests.support.fake_alpaca.trading import asset_row
from tests.support.fake_alpaca.wire import error

DAY = timedelta(days=1)
BARS = "GET /v2/stocks/bars"


def assert_same(history, expected):
    columns = [expected.columns[symbol] for symbol in history.columns]
    assert list(history.days) == list(expected.days)
    np.testing.assert_array_equal(history.close, expected.close[:, columns])


def long_requests(fake):
    """The symbols of each request for more than one day's bars."""
    asked = [request.query for request in fake.requests(BARS)]
    start = min(query["start"] for query in asked)
    soon = str(date.fromisoformat(start[:10]) + 2 * DAY)
    return [query["symbols"] for query in asked if query["end"] > soon]


def test_history_is_a_replays_across_pages_gaps_and_holidays(prices, tmp_path, monkeypatch):
    monkeypatch.setattr(bars, "BARS_A_PAGE", 700)
    close, opens, volume = (f.drop(f.index[200]) for f in vars(prices).values())
    close.iloc[250], close.iloc[:120, 1], volume.iloc[260, 2] = np.nan, np.nan, 0
    simulated = SimulatedPrices(Prices(close, opens, volume))
    day = simulated.days[TODAY]
    with fake_alpaca(simulated, moment(day, time(14))) as fake:
        history = fake.connect(tmp_path).market.history([*simulated.columns, "NOPE"], day, 252)
    assert list(history.columns) == list(simulated.columns)
    assert_same(history, simulated.history.before(day, 252))
    np.testing.assert_array_equal(history.volume[-1], volume.iloc[TODAY - 1])


@pytest.mark.parametrize("closes", [time(13), time(16)])
def test_a_bar_counts_only_once_it_is_final(fake, alpaca, today, closes):
    simulated = fake.broker.market.prices
    session = simulated.sessions[TODAY] = Session.on(today, closes=closes)
    for minutes in (-60, 15):
        fake.clock.skip_to(session.close + timedelta(minutes=minutes))
        assert (
            alpaca.market.history(["ZZAA"], today + DAY, 5).days
            == simulated.days[TODAY - 5 : TODAY]
        )
        with pytest.raises(Unavailable, match="not final"):
            alpaca.market.closes(["ZZAA"], today)
    fake.clock.sleep(60)
    assert alpaca.market.history(["ZZAA"], today + DAY, 5).days[-1] == today
    assert alpaca.market.closes(["ZZAA", "NOPE"], today) == {"ZZAA": simulated.close[TODAY, 0]}
    assert alpaca.market.benchmark_return(today) == pytest.approx(
        simulated.benchmark_returns[TODAY]
    )


def test_bad_symbols_spoil_no_batch(fake, alpaca, today):
    asked = ["ZZAA", "BRK-B", "A1", "B2", "", "A,B", "ZZAB", "NOPE"]
    assert list(alpaca.market.history(asked, today, 5).columns) == ["ZZAA", "ZZAB"]
    assert list(alpaca.market.quotes(asked)) == ["ZZAA", "ZZAB"]
    assert alpaca.market.actions(asked, today, today) == []
    fake.script("GET /v2/stocks/snapshots", error(400, "invalid symbol in the list"))
    assert list(alpaca.market.quotes(asked)) == ["ZZAA", "ZZAB"]


def test_no_bars_at_all_is_an_outage_not_a_reason_to_close_trades(fake, alpaca, today):
    fake.script(BARS, lambda reply: {"bars": None, "next_page_token": ""})
    with pytest.raises(Unavailable, match="no daily bars"):
        alpaca.market.history(["ZZAA"], today, 5)


def test_paging_that_never_ends_is_cut_off(fake, alpaca, today):
    fake.script(BARS, lambda reply: reply | {"next_page_token": "ZZAA|0"}, times=99)
    with pytest.raises(Unavailable, match="circles"):
        alpaca.market.history(["ZZAA"], today, 5)


def test_quotes_keep_their_faults_for_the_engine_to_judge(fake, alpaca):
    symbols, now = list(fake.broker.market.prices.columns), fake.clock.now()
    true = fake.broker.market.quotes(symbols)
    assert alpaca.market.quotes(symbols) == true
    fake.faults.bad_quote = 1.0
    for symbol, quote in alpaca.market.quotes(symbols).items():
        assert not quote.is_usable(now)
        assert quote.price(now) == true[symbol].last


def test_a_feed_beyond_the_plan_names_the_setting_and_holds_up_no_exit(fake, tmp_path):
    market = fake.connect(tmp_path, as_settings({"alpaca.quote_feed": "sip"})).market
    with pytest.raises(InputError, match=r"alpaca\.quote_feed") as caught:
        market.quotes(["ZZAA"])
    assert isinstance(caught.value, Unavailable)


def test_a_restart_fetches_no_history_again(fake, today, tmp_path):
    first = fake.connect(tmp_path).market.history(["ZZAA", "ZZAB"], today, 252)
    assert_same(fake.connect(tmp_path).market.history(["ZZAA", "ZZAB"], today, 252), first)
    fake.connect(tmp_path).market.history(["ZZAB", "ZZAC"], today, 252)
    assert long_requests(fake) == ["ZZAA,ZZAB", "ZZAC"]


def test_a_retry_goes_on_where_an_outage_stopped(fake, alpaca, today, monkeypatch):
    monkeypatch.setattr(batches, "SYMBOLS_A_REQUEST", 1)
    fake.script(BARS, "503", skip=1, times=3)
    with pytest.raises(Unavailable):
        alpaca.market.history(["ZZAA", "ZZAB"], today, 252)
    fake.log.clear()
    assert len(alpaca.market.history(["ZZAA", "ZZAB"], today, 252).columns) == 2
    assert long_requests(fake) == ["ZZAB"]


@pytest.mark.parametrize(
    "terms", [{"kind": "split", "ratio": 2}, {"kind": "dividend", "cash": 0.01}]
)
def test_history_rewritten_within_the_day_is_not_served(fake, alpaca, today, tmp_path, terms):
    before = alpaca.market.history(["ZZAA", "ZZAB"], today, 252)
    fake.broker.market.prices.actions["ZZAA"] = [CorporateAction("ZZAA", day=today, **terms)]
    after = alpaca.market.history(["ZZAA", "ZZAB"], today, 252)
    assert long_requests(fake) == ["ZZAA,ZZAB", "ZZAA"]
    assert (after.close[:, 0] < before.close[:, 0]).all()
    assert_same(after, fake.connect(tmp_path / "new").market.history(after.columns, today, 252))


def test_the_cache_is_bounded(fake, alpaca, today, tmp_path):
    for day in (today, today + DAY, today + 2 * DAY):
        fake.clock.skip_to(moment(day, time(10)))
        for length in (20, 30, 40):
            alpaca.market.history(["ZZAA"], day, length)
        assert [file.name[:10] for file in (tmp_path / "prices").glob("*.npz")] == [str(day)] * 2


def test_a_damaged_or_unwritable_cache_costs_only_a_fetch(fake, alpaca, today, tmp_path):
    expected = alpaca.market.history(["ZZAA"], today, 252)
    (file,) = (tmp_path / "prices").glob("*.npz")
    whole = file.read_bytes()
    for damaged in (b"", whole[:500], whole[:3000] + b"\x01" * 8 + whole[3008:]):
        file.write_bytes(damaged)
        assert_same(alpaca.market.history(["ZZAA"], today, 252), expected)
    assert len(long_requests(fake)) == 4
    assert_same(fake.connect(file).market.history(["ZZAA"], today, 252), expected)


STOCKS = [
    ("AAPL", "Apple Inc. Common Stock", "NASDAQ"),
    ("BRK.B", "BERKSHIRE HATHAWAY Class B", "NYSE"),
    ("CBOE", "Cboe Global Markets, Inc.", "BATS"),
    ("EXA", "Example Holdings Corp. Class A", "ARCA"),
    ("EXB", "Example Common Stock", "BATS"),
    ("IVZ", "Invesco Ltd.", "NYSE"),
    ("NFLX", "Netflix, Inc. Common Stock", "NASDAQ"),
    ("NTRS", "Northern Trust Corporation Common Stock", "NASDAQ"),
    ("PFBC", "Preferred Bank Common Stock", "NASDAQ"),
    ("TSM", "Taiwan Semiconductor American Depositary Shares", "NYSE"),
    ("TXG", "10x Genomics, Inc. Class A Common Stock", "NASDAQ"),
    ("U", "Unity Software Inc.", "NYSE"),
    ("UAL", "United Airlines Holdings, Inc. Common Stock", "NASDAQ"),
]
OTHERS = [
    ("GLD", "SPDR Gold Trust", "ARCA"),
    ("BUFR", "FT Vest Laddered Buffer", "BATS"),
    ("EXC", "Example Funds, Inc.", "BATS"),
    ("EXD", "Example Inc. Dividend Leaders Portfolio", "ARCA"),
    ("QQQ", "Invesco QQQ Trust, Series 1", "NASDAQ"),
    ("TQQQ", "ProShares UltraPro QQQ", "NASDAQ"),
    ("TLT", "iShares 20+ Year Treasury Bond ETF", "NASDAQ"),
    ("PDI", "PIMCO Dynamic Income Fund Common Stock", "NYSE"),
    ("BAC.PRL", "Bank of America Corporation", "NYSE"),
    ("AGNCN", "AGNC Investment Corp. Depositary Shares 7.00% Series C", "NASDAQ"),
    ("OXY.WS", "Occidental Petroleum", "NYSE"),
    ("ABCDW", "Example Inc. Warrants to purchase Common Stock", "NASDAQ"),
    ("ABCDU", "Example Acquisition Corp. Unit", "NASDAQ"),
    ("ABCDR", "Example Acquisition Corp. Right", "NASDAQ"),
    ("TCEHY", "Tencent Holdings", "OTC"),
    ("BTC/USD", "Bitcoin", "CRYPTO"),
]


def test_only_common_stocks_are_candidates():
    rows = [asset_row(*row) for row in STOCKS + OTHERS]
    rows += [asset_row("HARD", borrow_status="hard_to_borrow"), asset_row("NO", shortable=False)]
    assert shortable_stocks(rows) == [symbol for symbol, *_ in STOCKS]


def test_a_users_own_symbols_are_taken_as_given(fake, today, tmp_path):
    for own in ({"universe.symbols": "SPY,ZZAA"}, {"selection.pairs": "ZZAA/SPY"}):
        assert fake.connect(tmp_path, as_settings(own)).market.candidates(today) == ["SPY", "ZZAA"]
    assert not fake.log
