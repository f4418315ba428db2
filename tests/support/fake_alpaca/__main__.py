"""The fake as a process of its own, on the synthetic market.

    python -m tests.support.fake_alpaca --port 8000 --at 2022-03-01T09:34:00-05:00
    curl -X POST 'http://127.0.0.1:8000/fake/time?at=2022-03-02T14:35:00Z'

Its first line is JSON: the environment that points pairsbot at it. Its time only moves forward.
"""

import argparse
import itertools
import json
import string
import threading
import time
from datetime import timedelta

from bot.brokers.simulated.clock import FastClock
from bot.brokers.simulated.prices import SimulatedPrices
from bot.market.synthetic import synthetic_market
from tests.support.fake_alpaca.server import KEYS, fake_alpaca
from tests.support.fake_alpaca.trading import asset_row
from tests.support.fake_alpaca.wire import read_time

NOT_FOR_PAIRS = (
    {"name": "Example Total Market ETF", "exchange": "ARCA"},
    {"name": "Example Daily 2x Long Shares", "exchange": "NASDAQ"},
    {"name": "Example Corp. Warrant", "exchange": "NASDAQ"},
    {"name": "Example Corp. 6.5% Series A Preferred Stock"},
    {"exchange": "OTC"},
    {"shortable": False},
    {"tradable": False},
)


class RunningClock(FastClock):
    def __init__(self, start, speed):
        super().__init__(start)
        self._speed, self._started = speed, time.monotonic()

    def now(self):
        return self._now + timedelta(seconds=(time.monotonic() - self._started) * self._speed)

    def skip_to(self, moment):
        self._now += max(moment - self.now(), timedelta(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="0 picks a free one")
    parser.add_argument("--at", type=read_time, default="2022-03-01T14:00:00Z", help="the start")
    parser.add_argument("--speed", type=float, default=1, help="0 stops the clock between sets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stocks", type=int, default=120)
    parser.add_argument("--days", type=int, default=756, help="sessions from 2021-01-04")
    parser.add_argument("--assets", type=int, default=0, help="fill the asset list up to this")
    options = parser.parse_args()
    prices = synthetic_market(options.seed, options.stocks, options.days, options.stocks // 10)
    simulated, clock = SimulatedPrices(prices.prices), RunningClock(options.at, options.speed)
    fake = fake_alpaca(simulated, options.at, clock=clock, port=options.port)
    names = map("".join, itertools.product(string.ascii_uppercase, repeat=4))
    fillers = zip(range(options.assets - options.stocks - 1), names, itertools.cycle(NOT_FOR_PAIRS))
    fake.trading.other_assets += [asset_row(symbol, **kind) for _, symbol, kind in fillers]
    with fake:
        print(json.dumps(KEYS | {"PAIRSBOT_ALPACA__URL": fake.url}), flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
