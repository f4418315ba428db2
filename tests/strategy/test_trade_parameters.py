"""Which settings go together, and what a change of settings does to an open trade."""

import pytest

import bot
from bot.core.config import as_settings, changed, parse_assignments
from bot.store.store import own
from tests.strategy.plain import plain, watching
from tests.strategy.test_signals import OBSERVED, scripted
from tests.support.contexts import run_to, trading_day


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("signal.rule=z-score", "signal.rule = 'z-score': use band, zscore"),
        ("signal.rule=band signal.window=33", 'signal.window has no effect with signal.rule = "b'),
        ("signal.rule=bertram signal.entry=1.1", "signal.entry has no effect"),
        ("signal.rule=zeng_lee signal.exit=0.1", "signal.exit has no effect"),
        ("signal.rule=passage signal.exit=0.1", "signal.exit has no effect"),
        ("signal.rule=bertram signal.direction=follow", "optimal only for"),
        ("signal.direction=follow signal.min_gain=1", 'needs signal.min_gain = "off"'),
        ("signal.exit=2.5", "each trade would close at once"),
        ("stops.retest_z=1.5", "nothing could open"),
        ("clustering.components=7", "clustering.components has no effect"),
        ("clustering.method=optics clustering.components=2.5", "whole number"),
        ("clustering.method=optics clustering.eps=0.1", "clustering.eps has no effect"),
        ("clustering.method=dbscan clustering.k=3", "clustering.k has no effect"),
        ("clustering.method=kmeans clustering.min_samples=9", "min_samples has no effect"),
        ("clustering.sectors=sectors.csv", "clustering.sectors has no effect"),
        ("clustering.method=sectors", "needs a clustering.sectors file"),
        ("selection.test=elliott selection.rank=pvalue", "gives no p-value"),
        ("selection.test=elliott selection.false_discovery=0.1", "false_discovery has no effect"),
        ("selection.quiet_state=true", "quiet_state has no effect"),
        ("selection.min_half_life=9 selection.max_half_life=5", "is above"),
        ("selection.pairs=A/B selection.max_per_symbol=7", "max_per_symbol has no effect"),
        ("selection.pairs=A/B,C/D selection.max_pairs=1", "more pairs than"),
        ("selection.pairs=A/B,C/D universe.size=3", "more symbols than"),
        ("selection.pairs=A/B universe.symbols=A,C", "leaves out"),
        ("universe.symbols=A", "a pair needs two"),
        ("spread.fit_days=61", "must not exceed"),
        ("sizing.by_hedge_ratio=true", 'needs spread.kind = "hedged"'),
        ("sizing.equal_capital=true sizing.leg=0.011", "sizing.leg has no effect"),
        ("sizing.leg=0.9", "too large"),
    ],
)
def test_nonsense_is_refused_when_the_settings_are_read(typed, words):
    with pytest.raises(bot.InputError, match=words):
        plain(parse_assignments(typed.split()))


def test_a_choice_lifts_the_settings_beneath_it_but_not_those_beside_it(tmp_path):
    config = tmp_path / "pairsbot.toml"
    config.write_text('[signal]\nrule = "zscore"\nwindow = 33\n', encoding="utf-8")
    assert bot.load_settings(config, overrides={"signal.rule": "BAND"}).signal.rule == "band"
    assert changed(bot.load_settings(config), {"signal.rule": "band"}).signal.rule == "band"
    with pytest.raises(bot.InputError, match="has no effect"):
        as_settings({"signal.rule": "band", "signal.window": 33})
    config.write_text('[signal]\nrule = "band"\nwindow = 33\n', encoding="utf-8")
    with pytest.raises(bot.InputError, match="has no effect"):
        bot.load_settings(config, overrides={"signal.entry": 1.5})


def test_an_open_trade_runs_to_its_own_exit_after_a_restart_with_other_settings(tmp_path):
    prices = scripted([3, 1, 1, 6, 0.6, 0.4])
    with own(tmp_path) as store:
        terms = OBSERVED | {"signal.exit": 0.5}
        run_to(watching(prices, ["AAA/BBB"], terms, store=store, journal=tmp_path / "broker"), 1)
    others = {
        "signal": {"rule": "zscore", "window": 20, "entry": 9, "exit": 9, "max_days": 1},
        "selection": {"close_at_reset": "all", "reset_days": 1},
        "spread.kind": "difference",
        "stops.max_loss": 0.01,
    }
    with own(tmp_path) as store:
        context = watching(prices, ["AAA/BBB"], others, store=store, journal=tmp_path / "broker")
        [trade] = run_to(context, 6).store.book.trades()
        assert (trade.exit_reason, trade.exited) == ("converged", trading_day(context, 6))
        assert len(store.plans.resets()) == 6
