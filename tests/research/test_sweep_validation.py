"""A sweep claims skill where there is some, and seldom where there is none."""

import numpy as np
import pytest

from bot.core.config import as_settings
from bot.market.synthetic import synthetic_market
from bot.research.scenario import Scenario
from bot.research.sweep.grid import parse_grid, plan_trials
from bot.research.sweep.search import sweep
from bot.research.sweep.validation import LEVEL, Earlier, validate


def sweep_market(seed, pairs, days, **settings):
    prices = synthetic_market(seed, stocks=16, days=days, pairs=pairs, breaking=0).prices
    base = as_settings({"selection.formation_days": 100, "signal.rule": "band", **settings})
    grid = parse_grid(["signal.entry=1,1.5,2", "signal.max_days=5,20"])
    trials = plan_trials(base, grid, None, 0)
    return sweep(lambda: Scenario.load(prices), base, trials, periods=8, jobs=1).summary


def test_a_switch_pays_for_both_books():
    returns = np.zeros((40, 2))
    returns[:, 0] = np.tile([0.02, 0.0], 20) - 0.05 * (np.arange(40) >= 20)
    returns[:, 1] = np.tile([0.02, -0.01], 20)
    validation = validate(returns, np.tile([0.001, 0.002], (40, 1)), periods=4)
    assert [period[:3] for period in validation.periods] == [(10, 20, 0), (20, 30, 0), (30, 40, 1)]
    expected = np.concatenate([returns[10:30, 0], returns[30:, 1]])
    expected[[0, 20]] -= [0.001, 0.003]
    assert validation.walk_forward == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_no_choice_sees_its_own_period_or_the_close_that_it_starts_from(seed):
    rng = np.random.default_rng(seed)
    returns, costs = rng.normal(0, 0.01, (30, 20)), np.zeros((30, 20))
    for number, period in enumerate(validate(returns, costs, 3).periods):
        other = returns.copy()
        other[period.start - 1 :] = rng.normal(0, 0.1, other[period.start - 1 :].shape)
        assert validate(other, costs, 3).periods[number] == period


@pytest.mark.parametrize("shared", [0, 0.95])
def test_noise_is_seldom_called_skill_however_alike_the_trials(shared):
    rng, validations = np.random.default_rng(1), []
    for _ in range(200):
        common, own = rng.standard_t(5, (400, 1)), rng.standard_t(5, (400, 10))
        returns = (shared**0.5 * common + (1 - shared) ** 0.5 * own) / 100
        validations.append(validate(returns, np.zeros_like(returns), 8))
    assert np.mean([validation.skill for validation in validations]) <= LEVEL
    assert np.mean([v.overfit_probability for v in validations]) == pytest.approx(0.5, abs=0.06)


def test_a_winner_run_alone_does_not_walk_forward_with_hindsight():
    noise = np.tile([0.01, -0.01], 200)
    steady, burnt_out = noise + 0.004, noise + np.where(np.arange(400) < 200, 0.006, -0.001)
    returns, costs = np.column_stack([steady, burnt_out]), np.zeros((400, 2))
    whole = validate(returns, costs, 2)
    assert whole.best == 0 and whole.deflated_sharpe > 0.95 and not whole.skill
    assert validate(returns[:, :1], costs[:, :1], 2).skill
    assert not validate(
        returns[:, :1], costs[:, :1], 2, [Earlier(burnt_out, costs[:, 1], True)]
    ).skill


def test_planted_pairs_are_found():
    summary = sweep_market(0, pairs=8, days=500)
    assert summary.skill and summary.walk_forward_sharpe > 1.5


@pytest.mark.slow
def test_random_walks_through_the_engine_show_no_skill():
    """Without costs, which would hide a leak by making every trial lose."""
    free = {"costs.fill_bps": 0, "costs.borrow_rate": 0}
    summaries = [sweep_market(seed, pairs=0, days=400, **free) for seed in range(100)]
    claims = sum(summary.skill for summary in summaries)
    overfit = np.mean([summary.overfit_probability for summary in summaries])
    ahead = np.nanmean([summary.walk_forward_sharpe for summary in summaries])
    print(f"{claims} claims, overfit probability {overfit:.2f}, walk-forward Sharpe {ahead:.2f}")
    assert claims <= LEVEL * len(summaries)
    assert overfit == pytest.approx(0.5, abs=0.1)
    assert abs(ahead) < 0.3


@pytest.mark.slow
def test_planted_pairs_are_found_on_most_seeds():
    year = {"selection.formation_days": 252}  # on 100 days, chance pairs dilute the planted ones
    found = sum(sweep_market(seed, pairs=8, days=756, **year).skill for seed in range(10))
    print(f"{found} found")
    assert found >= 9
