"""The one pass over all mornings, against each morning unpacked by itself."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from bot.analytics.explain import explain
from bot.core.decision import CODES
from bot.store.pair_history import NUMBERS, pair_histories
from bot.store.queries import snapshot
from tests.support.command import pairsbot


@pytest.mark.parametrize("replay", ["folder", "wide_folder", "joint_folder"])
def test_histories_hold_every_decision_of_every_morning(replay, request):
    expected = defaultdict(list)
    with snapshot(request.getfixturevalue(replay)) as store:
        for day in store.journal.days():
            for decision in store.plans.decisions(day.day):
                expected[decision.key].append((day.day, decision))
        keys = list(expected)[::2]
        found = pair_histories(store.db, [("NO", "PAIR"), *keys])
        tallies = {key: explain(store, "/".join(key), day.day).mornings for key in keys[:5]}
    assert list(found) == keys
    for key, history in found.items():
        days, decisions = zip(*expected[key], strict=True)
        assert history.days.tolist() == list(days)
        assert history.codes.tolist() == [CODES[d.choice, d.reason] for d in decisions]
        numbers = [[getattr(d, name) for name in NUMBERS] for d in decisions]
        np.testing.assert_array_equal(history.numbers, np.array(numbers, float))
    for key, tally in tallies.items():
        counts = Counter((d.choice, d.reason) for _, d in expected[key])
        assert {(one.choice, one.reason): one.count for one in tally} == counts


def test_an_idle_pair_of_a_wide_book_is_explained_by_its_z_and_closes(wide_folder, prices):
    with snapshot(wide_folder) as store:
        before, day = (one.day for one in store.journal.days(2))
        idle = next(d for d in store.plans.decisions(day) if d.reason == "inside_band")
    assert idle.spread is None
    out = pairsbot("explain", idle.pair, "--date", day, "--state", wide_folder).out
    assert f"z = {idle.z:+.2f}" in out and "has no signal" not in out and "had no signal" in out
    assert f"{idle.x} at ${prices.close.loc[str(before), idle.x]:,.2f}" in out
    assert "n/a" not in out and "None" not in out
