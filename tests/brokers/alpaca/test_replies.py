"""Whatever is done to a reply, the client gives a sound value or an outage, never a traceback."""

import copy
import json
import math
import random
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests

from bot.core.broker import CorporateAction
from bot.core.errors import Unavailable
from bot.core.order import Report
from bot.market.history import History
from tests.support.fake_alpaca.stories import ticket

JUNK = [
    *(None, True, False, 0, -1, 1.5, 1e308, -1e-320, 10**400, math.nan, math.inf),
    *("", " ", "0", "-3", "1e999", "NaN", "x" * 500, "\ud800", "\x00", "next_years"),
    *("0001-01-01T00:00:00+05:00", "9999-12-31", "2022-02-30", "2022-02-25T10:00:00", "25:00"),
    *([], [None], [[]], {}, {"": {}}),
]


def spoiled(value, dice):
    """A copy with one part replaced or removed."""
    if not (isinstance(value, dict | list) and value) or dice.random() < 0.08:
        return dice.choice(JUNK)
    value = copy.copy(value)
    key = dice.choice(list(value)) if isinstance(value, dict) else dice.randrange(len(value))
    if dice.random() < 0.15:
        del value[key]
    else:
        value[key] = spoiled(value[key], dice)
    return value


def assert_sound(value):
    if isinstance(value, History):
        assert not (value.close <= 0).any() and not (value.close == math.inf).any()
    elif isinstance(value, dict):
        assert_sound(list(value.items()))
    elif isinstance(value, list | tuple):
        for part in value:
            assert_sound(part)
    elif isinstance(value, int | float):
        assert abs(value) < 2**63
    elif isinstance(value, str):
        value.encode()
    if isinstance(value, Report):
        assert abs(value.filled) <= abs(value.shares) and (value.price is None or value.price > 0)
    if isinstance(value, CorporateAction):
        assert value.ratio > 0 and (value.cash or 0) >= 0


CALLS = {
    "account": lambda it: it.broker.account(),
    "calendar": lambda it: it.anew().broker.next_session(it.today),
    "asset": lambda it: it.broker.asset("ZZAA"),
    "candidates": lambda it: it.market.candidates(it.today),
    "positions": lambda it: it.broker.positions(),
    "carry": lambda it: it.broker.carry(it.today),
    "submit": lambda it: it.broker.submit(it.ticket),
    "look_up": lambda it: it.broker.look_up("pairsbot-1") or pytest.fail("the order was lost"),
    "orders": lambda it: it.broker.orders(it.now),
    "history": lambda it: it.market.history(["ZZAA", "ZZAB"], it.today, 3),
    "quotes": lambda it: it.market.quotes(["ZZAA"]),
    "closes": lambda it: it.market.closes(["ZZAA"], it.today - timedelta(days=3)),
    "benchmark": lambda it: it.market.benchmark_return(it.today - timedelta(days=3)),
    "actions": lambda it: it.market.actions(["ZZAA", "ZZAB"], it.today, it.today),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("rounds", [60, pytest.param(500, marks=pytest.mark.slow)])
def test_spoiled_replies(fake, alpaca, today, tmp_path, monkeypatch, call, rounds):
    fake.broker.market.prices.actions["ZZAA"] = [CorporateAction("ZZAA", "split", today, 2.0)]
    fake.broker.market.prices.actions["ZZAB"] = [
        CorporateAction("ZZAB", "dividend", today, cash=0.5),
        CorporateAction("ZZAB", "spin_off", today, cash=5.0, new_symbol="ZZAC"),
    ]
    alpaca.broker.submit(ticket(fake))
    fake.user_order("ZZAB", 5, limit=1.0)
    fake.trading.book_dividend("ZZAA", 1_000_000)
    it = SimpleNamespace(**alpaca._asdict(), today=today, now=fake.clock.now())
    it.ticket, it.anew = ticket(fake, "pairsbot-2"), lambda: fake.connect(tmp_path)

    # Each true reply is fetched once, and then spoiled in many ways without the wire's cost.
    dice, true, send = random.Random(call), {}, requests.adapters.HTTPAdapter.send

    def send_spoiled(adapter, request, **options):
        if request.url not in true:
            true[request.url] = send(adapter, request, **options).json()
        reply, response = true[request.url], requests.Response()
        if dice.random() < 0.8 and (call == "calendar") == (
            "calendar" in urlsplit(request.url).path
        ):
            reply = spoiled(reply, dice)
        response.status_code, response._content = 200, json.dumps(reply).encode()
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_spoiled)
    monkeypatch.setattr(fake.clock, "sleep", lambda seconds: None)
    answered = 0
    for _ in range(rounds):
        try:
            assert_sound(CALLS[call](it))
            answered += 1
        except Unavailable:
            pass
    assert answered > rounds / 10
