"""The server: keys, limits, faults and routing.

with fake_alpaca(SimulatedPrices(prices), now, settings) as fake:
    context = fake.context(settings, store, folder)     # the real client, on the fake's clock
    fake.script("POST /v2/orders", "504", after=True)
    ...
    fake.broker.positions(), fake.log
"""

import json
import os
import re
import socket
import threading
from collections import deque
from contextlib import suppress
from datetime import timedelta
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote

import structlog

from bot.brokers.alpaca.context import alpaca_context, connect
from bot.brokers.simulated.account import SimulatedAccount
from bot.brokers.simulated.broker import SimulatedBroker
from bot.brokers.simulated.faults import Faults
from bot.brokers.simulated.market import SimulatedMarket
from bot.core.config import changed
from bot.core.money import money
from bot.core.order import Intent, Ticket
from bot.core.settings import Settings
from tests.support.fake_alpaca import faults as wire_faults
from tests.support.fake_alpaca.data import Data
from tests.support.fake_alpaca.fates import AlarmClock
from tests.support.fake_alpaca.faults import DROP, FAILURES, HANG, REFUSALS, STALL, HttpFaults
from tests.support.fake_alpaca.trading import Trading
from tests.support.fake_alpaca.wire import Error, Reply, Request, error, read_time

KEYS = {
    "APCA_API_KEY_ID": "PKFAKE0000000000TEST",
    "APCA_API_SECRET_KEY": "fakeSecretThatOpensNothingButThisServer0",
}
REQUESTS_A_MINUTE = 200
LONGEST_URL = 8192
MINUTE = timedelta(minutes=1)
SILENT = structlog.wrap_logger(structlog.ReturnLogger(), processors=[lambda *event: event[2]])


def fake_alpaca(simulated, now, settings=None, faults=None, http_faults=None, clock=None, port=0):
    """A fake on a new account. `faults` are the simulated broker's."""
    settings = settings or Settings()
    costs = settings.costs.model_copy(update={"borrow_rate": 0.0})  # paper charges none
    market = SimulatedMarket(simulated, clock or AlarmClock(now), costs)
    broker = SimulatedBroker(market, SimulatedAccount(money(settings.account.cash)), faults)
    return FakeAlpaca(broker, http_faults, port)


class FakeAlpaca:
    def __init__(self, broker, faults=None, port=0):
        self.broker, self.clock, self.faults = broker, broker.market.clock, faults or HttpFaults()
        self.trading, self.data = Trading(broker, self.faults), Data(broker.market, self.faults)
        self.keys = dict(KEYS)
        self.longest_url = LONGEST_URL
        self.log = deque(maxlen=100_000)  # (request, status); under 100 means no reply
        self.observers = []  # each is called with a request and the reply that it really earned
        self._scripted, self._down = [], []
        self._recent = {False: deque(), True: deque()}  # for each host, the last minute's requests
        self._lock = threading.Lock()
        self._server = _Server(self, port)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._routes = {
            "GET /v2/account": self.trading.account,
            "GET /v2/account/activities": self.trading.list_activities,
            "GET /v2/clock": self.trading.time,
            "GET /v2/calendar": self.trading.calendar,
            "GET /v2/assets": self.trading.assets,
            "GET /v2/assets/([^/]+)": self.trading.asset,
            "GET /v2/positions": self.trading.positions,
            "GET /v2/orders": self.trading.orders,
            "GET /v2/orders:by_client_order_id": self.trading.by_client_id,
            "POST /v2/orders": self.trading.submit,
            "DELETE /v2/orders/([^/]+)": self.trading.cancel,
            "GET /v2/stocks/bars": self.data.bars,
            "GET /v2/stocks/snapshots": self.data.snapshots,
            "GET /v1/corporate-actions": self.data.corporate_actions,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def settings(self, settings=None):
        return changed(settings or Settings(), {"alpaca.url": self.url})

    def context(self, settings, store, folder, log=SILENT):
        with patch.dict(os.environ, KEYS):
            return alpaca_context(self.settings(settings), store, folder, log, self.clock)

    def connect(self, folder, settings=None):
        """The real client's clock, market and broker, with no context."""
        with patch.dict(os.environ, KEYS):
            return connect(self.settings(settings), folder, self.clock)

    def script(self, route, fault, times=1, after=False, skip=0):
        """Spoil the next requests whose "METHOD /path" matches `route`, once `skip` have passed.

        `fault` is a name in FAILURES or REFUSALS, a Reply, or a function that changes the true
        reply's JSON. With `after`, the request takes effect first.
        """
        self._scripted.append([re.compile(route), fault, after, skip, times])

    def down(self, call, spoilt, start, end):
        """One of CALLS answers in one of the SPOILT ways for a time, and the others as ever."""
        self._down.append((call, spoilt, start, end))

    def deposit(self, amount):
        self.broker.records.balances.cash += money(amount)

    def user_order(self, symbol, shares, limit=None):
        """The account's owner trades by hand: at the market, or with a limit that may rest."""
        with self._lock, patch.object(self.broker, "faults", Faults()):
            intent = Intent.of(shares, self.broker.positions().get(symbol, 0))
            limit = limit or round(self.broker.mark(symbol) * (1.05 if shares > 0 else 0.95), 2)
            order_id = f"by-hand-{len(self.broker.records.reports)}"
            return self.trading.place(Ticket(order_id, symbol, shares, limit, intent))

    def requests(self, route=""):
        return [r for r, _ in self.log if not route or re.fullmatch(route, f"{r.method} {r.path}")]

    def answer(self, method, target, headers, body):
        with self._lock:
            path, _, query = target.partition("?")
            request = Request(self.clock.now(), method, unquote(path), dict(parse_qsl(query)), body)
            if path == "/fake/time":  # POST /fake/time?at=ISO moves the clock forward
                self.clock.skip_to(read_time(request.query.get("at", "1970-01-01")))
                return Reply(200, json.dumps({"now": self.clock.now().isoformat()}))
            reply = self._turn_away(request, target, headers) or self._with_faults(request)
            if reply is STALL:
                self.clock.sleep(wire_faults.STALL_SECONDS)
            self.log.append((request, reply.status))
            return reply

    def _turn_away(self, request, target, headers):
        if any(start <= request.at < end for start, end in self.faults.outages):
            return DROP
        if len(target) > self.longest_url:
            return Reply(414, "<html><h1>414 Request-URI Too Large</h1></html>")
        if any(headers.get(name.replace("_", "-")) != key for name, key in self.keys.items()):
            return error(403, "forbidden.") if request.is_for_data else error(401, "unauthorized.")
        recent = self._recent[request.is_for_data]
        while recent and recent[0] <= request.at - MINUTE:
            recent.popleft()
        if len(recent) >= REQUESTS_A_MINUTE:
            reset = int((recent[0] + MINUTE).timestamp()) + 1
            limits = {"Limit": REQUESTS_A_MINUTE, "Remaining": 0, "Reset": reset}
            headers = tuple((f"X-RateLimit-{name}", value) for name, value in limits.items())
            return FAILURES["429"]._replace(headers=headers)
        recent.append(request.at)
        return None

    def _with_faults(self, request):
        for call, spoilt, start, end in self._down:
            if start <= request.at < end and wire_faults.call_of(request) == call:
                reply = wire_faults.spoilt_reply(call, spoilt)
                if call == "submit" and reply.status == 200:
                    self._serve(request)
                return reply
        fault, after = self._next_fault(f"{request.method} {request.path}")
        if fault is None:
            return self._serve(request)
        if callable(fault):
            reply = self._serve(request)
            return reply._replace(text=json.dumps(fault(json.loads(reply.text))))
        if after:
            self._serve(request)
        if fault in REFUSALS:
            return wire_faults.refusal(fault, request.body["symbol"])
        return fault if isinstance(fault, Reply) else FAILURES[fault]

    def _next_fault(self, line):
        for entry in self._scripted:
            route, fault, after, skip, times = entry
            if times and route.fullmatch(line):
                entry[3:] = (skip - 1, times) if skip else (0, times - 1)
                if not skip:
                    return fault, after
        fault = self.faults.draw(self.faults.failure, FAILURES)
        return fault, fault not in (None, "429") and self.faults.dice.random() < 0.5

    def _serve(self, request):
        for route, handler in self._routes.items():
            if found := re.fullmatch(route, f"{request.method} {request.path}"):
                try:
                    reply = handler(request, *found.groups())
                except Error as refusal:
                    reply = refusal.reply
                reply = reply if isinstance(reply, Reply) else Reply(200, json.dumps(reply))
                for observe in self.observers:
                    observe(request, reply)
                return reply
        return error(404, "endpoint not found", 40410000)


class _Server(ThreadingHTTPServer):
    def __init__(self, fake, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.fake, self.connections, self.crashes = fake, set(), []

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self.crashes:  # to the client it was only a dropped connection
            raise self.crashes[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        except OSError:
            pass  # the client went away
        except Exception as crash:
            self.server.crashes.append(crash)
            raise
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionResetError
        body = json.loads(content) if content else None
        reply = self.server.fake.answer(self.command, self.path, self.headers, body)
        if reply is HANG:
            self.connection.recv(1)
        if reply.status < 100:
            self.close_connection = True
            return
        text = reply.text.encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(text)}
        headers["Date"] = formatdate(self.server.fake.clock.now().timestamp(), usegmt=True)
        lines = [f"{name}: {value}\r\n" for name, value in (headers | dict(reply.headers)).items()]
        self.wfile.write(f"HTTP/1.1 {reply.status} -\r\n{''.join(lines)}\r\n".encode() + text)

    do_POST = do_DELETE = do_GET
