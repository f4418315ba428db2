"""Each preset, out of the box: in replay, in the demo, and in the daemon through the SDK."""

import json
import threading
import tomllib
from functools import cache

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bot
from bot.analytics.results import Results
from bot.brokers.simulated.prices import SimulatedPrices
from bot.cli.main import app
from bot.core.config import parse_assignments, preset_names, preset_path
from bot.core.session import moment
from bot.market.prices import Prices
from bot.market.synthetic import synthetic_market
from bot.service.daemon import Daemon
from bot.store.store import own
from tests.support.fake_alpaca.server import fake_alpaca

GALITA_ZHANG = ["galita-zhang", "galita-zhang-tuned"]
ELLIOTT = ["elliott-forecast", "elliott-innovation", "elliott-passage"]
each_preset = pytest.mark.parametrize("preset", ELLIOTT + GALITA_ZHANG)

PRICES = synthetic_market(3, stocks=60, days=96, pairs=24).prices
DAYS = PRICES.close.index
FIRST = 90


def replay(preset, prices=PRICES, overrides=None, **options):
    settings = bot.load_settings(preset=preset, overrides=overrides)
    return bot.replay(prices, settings, **{"start": DAYS[FIRST].date(), **options})


@cache
def replayed(preset):
    return replay(preset)


def test_these_are_all_the_presets():
    assert preset_names() == ["classic", "distance", *ELLIOTT, *GALITA_ZHANG]


@each_preset
def test_a_preset_states_its_own_stops_halt_and_sizing(preset):
    stated = tomllib.loads(preset_path(preset).read_text(encoding="utf-8"))
    settings = bot.load_settings(preset=preset)
    assert set(stated["stops"]) == set(type(settings.stops).model_fields)
    assert set(stated["risk"]) == {"max_gross", "max_symbol", "max_drawdown"}
    assert stated["sizing"]["equal_capital"] or "leg" in stated["sizing"]


@each_preset
def test_no_decision_or_order_depends_on_later_prices(preset):
    """From the morning's open on, only that open is left as it was."""
    row, rng = FIRST + 3, np.random.default_rng(0)
    close, opens, volume = (frame.copy() for frame in (PRICES.close, PRICES.open, PRICES.volume))
    for frame, first in ((close, row), (volume, row), (opens, row + 1)):
        frame.iloc[first:] *= rng.uniform(0.9, 1.1, frame.iloc[first:].shape)
    runs = replayed(preset), replay(preset, Prices(close, opens, volume))

    known, other = (run.orders[run.orders.date <= DAYS[row]].drop(columns="id") for run in runs)
    assert len(known)
    pd.testing.assert_frame_equal(known, other)
    for day in DAYS[FIRST : row + 2]:
        known, other = (run.store.plans.decisions(day.date()) for run in runs)
        assert (known == other) == (day <= DAYS[row])


@each_preset
def test_the_daemon_trades_through_the_sdk_as_the_replay_does(preset, tmp_path):
    # A paper account is charged no borrow, which would leave it a few cents richer.
    free = {"costs.borrow_rate": 0}
    settings, last = bot.load_settings(preset=preset, overrides=free), DAYS[FIRST + 2].date()
    with (
        fake_alpaca(SimulatedPrices(PRICES), moment(DAYS[FIRST].date())) as fake,
        own(tmp_path) as store,
    ):
        daemon = Daemon(fake.context(settings, store, tmp_path), tmp_path, "paper", {}, 0.001)
        daemon.after_each = lambda _: (
            store.journal.state().closed_through >= last and daemon.stopping.set()
        )
        daemon.run()
        late_tick = threading.Thread(target=daemon.tick, daemon=True)
        late_tick.start()
        late_tick.join(30)
        assert not late_tick.is_alive(), "it would keep the process from ending"
        paper = Results(store).summary
        assert fake.broker.positions() == {s: n for s, n in store.book.held().items() if n}
    assert paper["trades"]
    assert paper["orders_hash"] == replay(preset, overrides=free, end=last).summary["orders_hash"]


@each_preset
def test_the_demo_trades_it(preset):
    days = ["--start", "2021-06-01", "--end", "2021-06-03"]
    result = CliRunner().invoke(app, ["demo", "--preset", preset, "--json", *days])
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["trades"]


@pytest.mark.parametrize(
    ("preset", "typed"),
    [
        ("galita-zhang", "clustering.method=kmeans"),
        ("galita-zhang", "clustering.method=dbscan"),
        ("galita-zhang", "clustering.method=none"),
        ("galita-zhang", "selection.pairs=ZZAA/ZZAB,ZZAA/ZZAC"),
        ("galita-zhang", "signal.rule=bertram"),
        ("galita-zhang", "signal.rule=passage"),
        ("galita-zhang", "spread.kind=hedged"),
        ("galita-zhang", "sizing.equal_capital=true"),
        ("elliott-forecast", "signal.direction=follow"),
        ("elliott-forecast", "selection.test=cointegration"),
        ("elliott-forecast", "selection.pairs=ZZAA/ZZAB"),
        ("elliott-innovation", "selection.quiet_state=false"),
        ("elliott-innovation", "spread.kind=hedged"),
        ("elliott-innovation", "risk.max_symbol=0.1"),
        ("elliott-passage", "signal.entry=1"),
        ("elliott-passage", "sizing.equal_capital=false"),
    ],
)
def test_one_flag_makes_a_variant_that_trades(preset, typed):
    summary = replay(preset, overrides=parse_assignments([typed])).summary
    assert summary["trades"]
    assert summary["orders_hash"] != replayed(preset).summary["orders_hash"]


@pytest.fixture(scope="module")
def real_prices(shared):
    names = "sp500_yahoo_2000_2017.parquet", "biotech_2020_2021.csv"
    return [bot.load_prices(shared / "data" / name) for name in names]


@each_preset
def test_it_replays_real_prices_in_whole_shares(preset, real_prices):
    for prices, year in zip(real_prices, (2012, 2021), strict=True):
        every = {"universe.symbols": list(prices.close)}
        results = replay(preset, prices, every, start=f"{year}-01-04", end=f"{year}-01-29")
        skipped = results.store.plans.reason_counts("skip").get("unmatched", 0)
        assert skipped <= 1 + len(results.trades) / 10
        assert len(results.trades)
        days = results.equity
        assert ((days.long_value + days.short_value) / days.equity).median() <= 1.6
