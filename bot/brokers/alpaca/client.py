"""Alpaca's two hosts through its SDK, with what that lacks: timeouts, pacing and safe retries."""

import json
import re
from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import requests
from alpaca.common.exceptions import APIError
from alpaca.common.rest import RESTClient
from alpaca.data.historical.stock import StockHistoricalDataClient
from alpaca.trading.client import TradingClient

from bot.brokers.alpaca.keys import WHERE, Keys
from bot.brokers.alpaca.replies import MALFORMED
from bot.core.errors import InputError, Unavailable
from bot.core.sections import AlpacaSettings
from bot.execution.ports import Clock

PAPER_HOST = "https://paper-api.alpaca.markets"
DATA_HOST = "https://data.alpaca.markets"
TIMEOUT_SECONDS = (5.0, 20.0)  # to connect, and between bytes
REQUESTS_A_MINUTE = 160  # of 200: the rest is for the clock and for commands beside the daemon
# Orders are paced over a short window, so that no wait is long enough for their quotes to go stale.
TRADING_WINDOW, DATA_WINDOW = timedelta(seconds=15), timedelta(minutes=1)
RETRY_PAUSES = (1.0, 3.0)

# Matched whole, not parsed: libraries disagree about which host an odd address names.
_LOOPBACK = re.compile(
    r"(https?://(localhost|\[::1]|127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3})(:\d{1,5})?)(/v2)?/?",
    re.ASCII,
)

T = TypeVar("T")


class Rejected(Unavailable):
    """Alpaca understood the request and said no. Only the caller knows what that means."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Alpaca answered {status}: {message}")
        self.status, self.message = status, message


class Throttled(Unavailable):
    def __init__(self, reset: str) -> None:
        super().__init__("Alpaca answered 429: too many requests")
        self.reset = int(reset) if reset.isdecimal() and len(reset) < 12 else 0  # Unix seconds


class NotEntitled(Unavailable, InputError):
    """The user must change a feed or the keys. Meanwhile it is an outage of that call."""


class Host:
    def __init__(
        self, sdk: RESTClient, keys: Keys, clock: Clock, window: timedelta, is_loopback: bool
    ) -> None:
        self._sdk, self._keys, self._clock, self._window = sdk, keys, clock, window
        self.date = ""  # the Date header of the last reply
        self._sent = deque[datetime](maxlen=REQUESTS_A_MINUTE * window // timedelta(minutes=1))
        sdk._retry = 0  # it would send an order again after a 504
        session: Any = sdk._session
        session.request = partial(session.request, timeout=TIMEOUT_SECONDS)
        session.hooks["response"].append(self._screen)
        session.trust_env = not is_loopback  # a proxy would see plain HTTP, keys and all

    def get(
        self, path: str, query: Mapping[str, Any], read: Callable[[Any], T], version: str = "v2"
    ) -> T:
        """Read something, with a few more tries if no usable answer comes."""

        def request(sdk: RESTClient) -> Any:
            return sdk.get(path, dict(query), api_version=version)

        for pause in RETRY_PAUSES:
            try:
                return self.send(request, read)
            except (Rejected, NotEntitled):
                raise
            except Throttled as error:
                self._clock.sleep(min(max(error.reset - self._clock.now().timestamp(), pause), 60))
            except Unavailable:
                self._clock.sleep(pause)
        return self.send(request, read)

    def send(self, request: Callable[[Any], Any], read: Callable[[Any], T]) -> T:
        """Make a request exactly once, as soon as the rate limit allows."""
        if len(self._sent) == self._sent.maxlen:
            wait = min(self._sent[0] + self._window - self._clock.now(), self._window)
            self._clock.sleep(max(wait.total_seconds(), 0))
        try:
            return self.send_now(request, read)
        finally:
            self._sent.append(self._clock.now())

    def send_now(self, request: Callable[[Any], Any], read: Callable[[Any], T]) -> T:
        # The causes are dropped: they hold the request, and the request holds the keys.
        try:
            return read(request(self._sdk))
        except APIError as error:
            failure = self._failure(error.response)
        except requests.Timeout:
            failure = Unavailable("Alpaca did not answer in time")
        except requests.JSONDecodeError:
            failure = Unavailable("Alpaca's reply is not JSON")
        except requests.RequestException as error:
            failure = Unavailable(f"the connection to Alpaca failed ({type(error).__name__})")
        except MALFORMED as error:
            failure = Unavailable(f"Alpaca's reply cannot be read ({error!r:.100})")
        raise failure

    def _screen(self, response: requests.Response, **_: object) -> None:
        """Sees each reply first, so that an echoed key gets no further."""
        self.date = response.headers.get("Date", "")
        response._content = self._keys.blank_out(response.content)
        if 300 <= response.status_code < 400:
            raise Unavailable(f"Alpaca answered {response.status_code}, a redirect")

    def _failure(self, response: requests.Response) -> Exception:
        status, message = response.status_code, _message(response.text)
        if status == 401 or (status == 403 and message.lower().startswith(("forbid", "unauth"))):
            advice = self._keys.likely_mistake() or f"they may have been replaced; {WHERE}"
            return NotEntitled(f"Alpaca does not accept the keys: {advice}")
        if status == 429:
            return Throttled(response.headers.get("X-RateLimit-Reset", ""))
        if "subscription" in message:
            return NotEntitled(
                f"Alpaca answered {status}: {message}; on the free plan use "
                'alpaca.quote_feed = "iex" and, if that is not enough, alpaca.history_feed = "iex"'
            )
        # Without a message, the answer came from something on the way and proves nothing.
        if status == 414 or (message and status < 500 and status != 408):
            return Rejected(status, message)
        return Unavailable(f"Alpaca answered {status}: {message or 'no message'}")


def addresses(settings: AlpacaSettings) -> tuple[str, str]:
    """Where trading and data requests go. No setting can name any other host."""
    if settings.url is None:
        return PAPER_HOST, DATA_HOST
    if not (found := _LOOPBACK.fullmatch(settings.url.strip().lower())):
        raise InputError(
            "pairsbot trades only on paper: leave alpaca.url unset, "
            "or name a test server on loopback, such as http://127.0.0.1:8000"
        )
    return found[1], found[1]


def trading_host(settings: AlpacaSettings, keys: Keys, clock: Clock) -> Host:
    sdk = TradingClient(keys.id, keys.secret, raw_data=True, url_override=addresses(settings)[0])
    return Host(sdk, keys, clock, TRADING_WINDOW, settings.url is not None)


def data_host(settings: AlpacaSettings, keys: Keys, clock: Clock) -> Host:
    url = addresses(settings)[1]
    sdk = StockHistoricalDataClient(keys.id, keys.secret, raw_data=True, url_override=url)
    return Host(sdk, keys, clock, DATA_WINDOW, settings.url is not None)


def _message(body: str) -> str:
    try:
        return " ".join(json.loads(body)["message"].split())[:300]
    except MALFORMED:
        return ""
