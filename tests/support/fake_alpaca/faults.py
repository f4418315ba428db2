"""What can go wrong on the wire. The simulated broker's own `Faults` cover fills and cancels."""

import random
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tests.support.fake_alpaca.wire import Reply, error

# Status, code and message of each refusal that says the order does not exist.
REFUSALS = {
    "long_id": (422, 40010001, "client_order_id must be no more than 128 characters"),
    "zero": (422, 40010001, "qty must be > 0"),
    "fraction": (422, 42210000, "fractional orders cannot be sold short"),
    "held": (403, 40310000, "insufficient qty available for order (requested: 2, available: 1)"),
    "wash": (403, 40310000, "potential wash trade detected. use complex orders"),
    "buy_open": (403, 40310000, "cannot open a short sell while a long buy order is open"),
    "sell_open": (403, 40310000, "cannot open a long buy while a short sell order is open"),
    "buying_power": (403, 40310000, "insufficient buying power"),
    "no_shorting": (403, 40310000, "account is not allowed to short"),
    "not_shortable": (422, 42210000, 'asset "{}" cannot be sold short'),
    "hard": (422, 42210000, 'only day orders are allowed for hard-to-borrow asset "{}"'),
    "intent": (
        422,
        42210000,
        "position intent mismatch, inferred: sell_to_open, specified: sell_to_close",
    ),
    "unknown": (422, 42210000, 'asset "{}" not found'),
    "inactive": (422, 40010001, "asset {} is not active"),
    "not_tradable": (422, 42210000, 'asset "{}" is not tradable'),
    "halted": (422, 42210000, 'market order rejected due to trading halt on symbol: "{}"'),
    "sub_penny": (
        422,
        42210000,
        "invalid limit_price 290.123. "
        "sub-penny increment does not fulfill minimum pricing criteria",
    ),
    "opg": (403, 40310000, "opg orders must be submitted after 7:00pm and before 9:28am"),
}

_HTML = (("Content-Type", "text/html"),)
DROP = Reply(0)  # the connection closes with no reply
STALL = Reply(1)  # the same, after `STALL_SECONDS` on the simulated clock
HANG = Reply(2)  # no reply, in real time, until the client gives up
STALL_SECONDS = 20
FAILURES = {
    "429": error(429, "too many requests."),
    "500": error(500, "internal server error occurred", 50010000),
    "502": Reply(502, "<html><h1>502 Bad Gateway</h1></html>", _HTML),
    "503": Reply(503, "upstream connect error", _HTML),
    "504": error(504, "request timed out", 50410000),
    "html": Reply(200, "<html><body>Down for maintenance</body></html>", _HTML),
    "html_404": Reply(404, "<html><h1>404 Not Found</h1></html>", _HTML),
    "empty": Reply(200),
    "cut_short": Reply(200, '{"id": "'),
    "drop": DROP,
    "stall": STALL,
}
BAD_QUOTES = ("zero", "one_sided", "stale", "wide")

# Every call that the bot makes: its request, and a well-formed reply with nothing in it.
_NO_BARS = '{"bars": {}, "next_page_token": null}'
CALLS = {
    "account": ("GET /v2/account", "{}"),
    "activities": ("GET /v2/account/activities", "[]"),
    "clock": ("GET /v2/clock", "{}"),
    "calendar": ("GET /v2/calendar", "[]"),
    "assets": ("GET /v2/assets", "[]"),
    "asset": ("GET /v2/assets/.+", "{}"),
    "positions": ("GET /v2/positions", "[]"),
    "orders": ("GET /v2/orders", "[]"),
    "look_up": ("GET /v2/orders:by_client_order_id", "{}"),
    "submit": ("POST /v2/orders", "{}"),
    "cancel": ("DELETE /v2/orders/.+", "{}"),
    "benchmark": ("GET /v2/stocks/bars of the benchmark", _NO_BARS),
    "raw_bars": ("GET /v2/stocks/bars raw", _NO_BARS),
    "adjusted_bars": ("GET /v2/stocks/bars .+", _NO_BARS),
    "quotes": ("GET /v2/stocks/snapshots", "{}"),
    "actions": ("GET /v1/corporate-actions", '{"corporate_actions": {}, "next_page_token": null}'),
}
SPOILT = ("error", "refusal", "no_body", "empty", "malformed")


def call_of(request):
    line = f"{request.method} {request.path}"
    if adjustment := request.query.get("adjustment"):
        line += " of the benchmark" if request.query["symbols"] == "SPY" else f" {adjustment}"
    return next((call for call, (route, _) in CALLS.items() if re.fullmatch(route, line)), None)


def spoilt_reply(call, spoilt):
    return {
        "error": FAILURES["500"],
        "refusal": error(403, "this is not permitted", 40310000),
        "no_body": Reply(200),
        "empty": Reply(200, CALLS[call][1]),
        "malformed": Reply(200, '[{"id": 7, "symbol": ["?"], "qty": "many"}, null]'),
    }[spoilt]


def refusal(name, symbol):
    status, code, message = REFUSALS[name]
    return error(status, message.format(symbol), code)


@dataclass
class HttpFaults:
    """Chances for each request, order or quote. The same seed and calls give the same schedule."""

    seed: int = 0
    failure: float = 0.0  # one of FAILURES; half of them strike after the request took effect
    refusal: float = 0.0  # one of REFUSALS
    bad_quote: float = 0.0  # one of BAD_QUOTES; the last trade stays good
    outages: list[tuple[datetime, datetime]] = field(default_factory=list)
    position_lag: timedelta = timedelta(0)  # how long positions take to show an order's fills
    dice: random.Random = field(init=False)

    def __post_init__(self):
        self.dice = random.Random(self.seed)

    def draw(self, chance, names):
        return self.dice.choice(list(names)) if chance and self.dice.random() < chance else None
