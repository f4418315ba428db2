from datetime import timedelta

import pytest

from bot.brokers.alpaca import actions as actions_module
from bot.core.broker import CorporateAction
from tests.brokers.alpaca.conftest import TODAY
from tests.support.contexts import prices_of
from tests.support.fake_alpaca.stories import pair_prices, story
from tests.support.raw_market import LATE

WEEK = timedelta(days=7)


def test_each_kind_of_record(fake, alpaca, today, monkeypatch):
    monkeypatch.setattr(actions_module, "RECORDS_A_PAGE", 4)
    simulated = fake.broker.market.prices
    day, paid = simulated.days[TODAY - 2], {"process_date": str(today + 5 * WEEK)}
    on = {"process_date": str(day)}
    ex, effective = on | {"ex_date": str(day)}, on | {"effective_date": str(day)}
    bought = effective | {"acquirer_symbol": "ZZAL", "acquirer_rate": 1, "acquiree_rate": 2}
    spun = {"source_symbol": "ZZAH", "new_symbol": "ZZAL", "source_rate": 4, "new_rate": 1}
    records = {
        "cash_dividends": [
            ex | paid | {"symbol": "ZZAA", "rate": 0.25},
            ex | paid | {"symbol": "ZZAA", "rate": 1.0, "special": True},
            on | {"symbol": "ZZAA", "rate": 9.0, "ex_date": str(today - 4 * WEEK)},
            ex | {"symbol": "ZZAB", "rate": "unreadable"},
        ],
        "forward_splits": [ex | {"symbol": "ZZAB", "new_rate": 3, "old_rate": 2}],
        "reverse_splits": [
            ex | {"symbol": "ZZAC", "new_rate": 1, "old_rate": 8, "new_symbol": "C"}
        ],
        "stock_dividends": [ex | {"symbol": "ZZAD", "rate": 1.05, "additional_rate": 0.05}],
        "cash_mergers": [effective | {"acquiree_symbol": "ZZAE", "rate": 42.0}],
        "stock_and_cash_mergers": [bought | {"acquiree_symbol": "ZZAF", "cash_rate": 3.0}],
        "stock_mergers": [bought | {"acquiree_symbol": "OTHER"}],
        "worthless_removals": [on | {"symbol": "ZZAG"}],
        "spin_offs": [ex | spun],
        "name_changes": [
            on | {"old_symbol": "ZZAI", "new_symbol": "NEW"},
            on | {"old_symbol": "ZZAJ", "new_symbol": "ZZAJ"},
        ],
        "next_years_kind": [on | {"symbol": "ZZAK"}],
    }
    for kind, rows in records.items():
        fake.data.other_records[kind] = [row | {"id": f"{kind}{n}"} for n, row in enumerate(rows)]
    eve, close = simulated.close[TODAY - 3 : TODAY - 1, simulated.columns["ZZAL"]]
    assert alpaca.market.actions(simulated.columns, today - WEEK, today) == [
        CorporateAction("ZZAA", "dividend", day, cash=1.25),
        CorporateAction("ZZAB", "split", day, 1.5),
        CorporateAction("ZZAC", "rename", day, new_symbol="C"),
        CorporateAction("ZZAC", "split", day, 0.125),
        CorporateAction("ZZAD", "split", day, 1.05),
        CorporateAction("ZZAE", "merger", day, cash=42.0),
        CorporateAction("ZZAF", "merger", day, cash=3 + eve / 2),
        CorporateAction("ZZAG", "merger", day, cash=0.0),
        CorporateAction("ZZAH", "spin_off", day, cash=close / 4),
        CorporateAction("ZZAI", "rename", day, new_symbol="NEW"),
    ]


@pytest.mark.parametrize("decimals", [None, 2])
@pytest.mark.parametrize("ratio", [7, 3 / 2, 4 / 3, 1.05, 1 / 20])
def test_bars_show_a_split_as_its_record_will(tmp_path, ratio, decimals):
    closes = pair_prices([0.3, -1, 2, 1, 0.5] * 3).close
    day = closes.index[62].date()
    closes.loc[str(day) :, "AAA"] /= ratio
    split = CorporateAction("AAA", "split", day, ratio)
    with story(tmp_path, prices_of(closes.round(2)), [split], delay=LATE) as told:
        told.fake.data.decimals = decimals
        for number, expected in [(1, []), (2, [split]), (3, [split]), (12, [split])]:
            told.fake.clock.skip_to(told.fake.broker.market.prices.sessions[60 + number].open)
            assert told.context.market.actions(["AAA", "BBB"], day - WEEK, day + WEEK) == expected
