"""Checking a set-up before the daemon is left alone with it. Each finding says how to fix it."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from dotenv import dotenv_values

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.client import trading_host
from bot.brokers.alpaca.context import Alpaca, connect
from bot.brokers.alpaca.keys import KEY_ID, SECRET_KEY, read_keys
from bot.core.broker import MIN_EQUITY_TO_SHORT, Account
from bot.core.errors import InputError, PairsbotError, Unavailable
from bot.core.money import dollars
from bot.core.order import ORDER_TAG
from bot.core.session import exchange_date
from bot.core.settings import Settings
from bot.core.symbols import some
from bot.core.words import counted
from bot.engine.startup import check_account, refuse_other_mode, refuse_taken_account
from bot.market.pair_lists import own_symbols
from bot.service.access import Access
from bot.service.alerts import receivers
from bot.service.health import read_health
from bot.store.store import DATABASE, visit
from bot.store.store import connect as open_database
from bot.strategy.strategy import Strategy

KEYS_FILE = Path(".env")
MIN_FREE_BYTES = 500_000_000
MIN_JOINT_DOLLARS = 10_000
MIN_LEG_DOLLARS = 200  # below it, whole shares of most pairs cannot be matched
CLOCK_TOLERANCE = timedelta(seconds=30)
RECENT = timedelta(days=14)


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "note", "problem"]  # the bot works in spite of a note
    message: str


class Note(str):
    """A check gives what it found, as this if it is worth a look. It raises a problem."""


def examine(read: Callable[[], Settings], folder: Path, test_alerts: bool = False) -> list[Finding]:
    """Every check that can be made. Those that rest on one that failed are left out."""
    findings: list[Finding] = []

    def passes(name: str, look: Callable[[], str]) -> bool:
        try:
            found = look()
            findings.append(Finding(name, "note" if isinstance(found, Note) else "ok", str(found)))
        except Unavailable as error:
            advice = "" if isinstance(error, InputError) else "; check the network and try again"
            findings.append(Finding(name, "problem", f"{error}{advice}"))
        except PairsbotError as error:
            findings.append(Finding(name, "problem", str(error)))
        return findings[-1].status != "problem"

    has_config = passes("config", lambda: _config(read()))
    has_state = passes("state", lambda: _state(folder))
    passes("disk", lambda: _disk(folder))
    has_keys = passes("keys", _keys)
    if not has_config:
        return findings
    settings = read()
    if has_keys and passes("connection", lambda: _connection(settings, folder)):
        alpaca = connect(settings, folder)
        passes("account", lambda: _account(alpaca.broker.account()))
        passes("size", lambda: _size(alpaca.broker.account(), settings))
        if has_state:
            passes("database", lambda: _binding(alpaca, folder))
        passes("clock", lambda: _clock(alpaca, settings))
        passes("positions", lambda: _positions(alpaca))
        passes("orders", lambda: _orders(alpaca))
        passes("activities", lambda: _activities(alpaca))
        passes("assets", lambda: _assets(alpaca, settings))
        has_calendar = passes("calendar", lambda: _calendar(alpaca))
        has_bars = has_calendar and passes("history", lambda: _history(alpaca, settings))
        passes("quotes", lambda: _quotes(alpaca, settings))
        if has_bars:
            passes("actions", lambda: _actions(alpaca, settings))
            passes("symbols", lambda: _symbols(alpaca, settings))
    passes("dashboard", lambda: _dashboard(settings, folder))
    passes("alerts", lambda: _alerts(settings, test_alerts))
    return findings


def _config(settings: Settings) -> str:
    Strategy(settings).check()  # it loads the sectors file and the user's plug-ins
    return "the settings are valid"


def _state(folder: Path) -> str:
    try:
        tempfile.TemporaryFile(dir=_nearest_existing(folder)).close()
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; "
            "give this user the folder, or name another with --state"
        ) from error
    if not (folder / DATABASE).exists():
        return f"{folder} can be written; the first run makes the database"
    open_database(folder / DATABASE, thorough=True).connection.close()
    with visit(folder) as store:
        refuse_other_mode(store, "paper")
    return f"{folder / DATABASE} is whole"


def _disk(folder: Path) -> str:
    free = shutil.disk_usage(_nearest_existing(folder)).free
    if free < MIN_FREE_BYTES:
        raise InputError(
            f"only {free / 1e6:.0f} MB are free for {folder}: "
            f"clear {MIN_FREE_BYTES / 1e6:.0f} MB for the database and its backups"
        )
    return f"{free / 1e9:.1f} GB are free"


def _nearest_existing(folder: Path) -> Path:
    return next(filter(os.path.exists, (folder, *folder.absolute().parents)))


def _keys() -> str:
    try:
        read_keys()
    except InputError as error:
        raise InputError("; ".join([str(error), *_misplaced_keys()])) from None
    if misplaced := list(_misplaced_keys()):
        return Note("; ".join(misplaced))
    return f"{KEY_ID} and {SECRET_KEY} are set"


def _misplaced_keys() -> Iterator[str]:
    in_file = dotenv_values(KEYS_FILE, encoding="utf-8-sig", interpolate=False)
    for name in (KEY_ID, SECRET_KEY):
        if in_file.get(name) and in_file[name] != os.environ.get(name, in_file[name]):
            yield f"{name} in the environment hides the one in .env: unset it to use that"
    if not (os.environ.get(KEY_ID) and os.environ.get(SECRET_KEY)):
        if Path(".env.txt").is_file():
            yield "rename .env.txt to .env"
        if any(name.startswith("ALPACA_") for name in os.environ):
            yield f"ALPACA_... variables are not read: name them {KEY_ID} and {SECRET_KEY}"


def _connection(settings: Settings, folder: Path) -> str:
    account = connect(settings, folder).broker.account()
    if settings.alpaca.url:
        return Note(f"account {account.id} is on a test server; unset alpaca.url to use Alpaca")
    return f"Alpaca accepts the keys, for paper account {account.id}"


def _account(account: Account) -> str:
    equity = dollars(account.equity)
    if not account.can_trade:
        raise InputError(
            "the account is not active, or its trading is blocked or suspended: "
            "lift that in Alpaca's dashboard, or open a new paper account"
        )
    if equity < MIN_EQUITY_TO_SHORT:
        raise InputError(
            f"equity is {equity:,.0f} USD, and shorting needs {MIN_EQUITY_TO_SHORT:,}: "
            "open a paper account with more"
        )
    if not account.can_short:
        raise InputError(
            "the account may not short, and every pair has a short leg: "
            "turn shorting on in the account's configuration, in Alpaca's dashboard"
        )
    return f"it can trade and short, with equity of {equity:,.0f} USD"


def _size(account: Account, settings: Settings) -> str:
    equity = min(dollars(account.equity), settings.account.capital or float("inf"))
    share, remedy = settings.sizing.leg, "raise sizing.leg"
    if share is None and not settings.sizing.equal_capital:
        if equity < MIN_JOINT_DOLLARS:
            raise InputError(
                f"{equity:,.0f} USD is too little for a book in whole shares, which needs "
                f"{MIN_JOINT_DOLLARS:,}: raise account.capital, or use a larger account"
            )
        return f"legs are sized for a yearly risk of {equity * settings.portfolio.risk:,.0f} USD"
    if settings.sizing.equal_capital or share is None:
        share = settings.risk.max_gross / 2 / settings.selection.max_pairs
        remedy = "lower selection.max_pairs"
    if equity * share < MIN_LEG_DOLLARS:
        more = "raise account.capital" if settings.account.capital else "use a larger account"
        raise InputError(
            f"a leg would be {equity * share:,.0f} USD, too little to match in whole shares: "
            f"{remedy}, or {more}, until it is {MIN_LEG_DOLLARS} or more"
        )
    return f"a leg is about {equity * share:,.0f} USD"


def _binding(alpaca: Alpaca, folder: Path) -> str:
    if (folder / DATABASE).exists():
        with visit(folder) as store:
            if not store.journal.is_new():
                check_account(store, alpaca.broker)
                return "it belongs to this account"
    refuse_taken_account(alpaca.broker, alpaca.clock.now())
    return "the first run binds it to this account"


def _clock(alpaca: Alpaca, settings: Settings) -> str:
    # Asked directly: the bot's own clock rides out a failed call.
    host = trading_host(settings.alpaca, read_keys(), alpaca.clock)
    told = host.get("/clock", {}, lambda reply: replies.instant(reply["timestamp"]))
    error = abs(told - datetime.now(UTC))
    if error <= CLOCK_TOLERANCE:
        return "this machine's clock agrees with Alpaca's"
    return Note(
        f"this machine's clock is {error.total_seconds():,.0f} seconds off; the bot trades by "
        "Alpaca's, but turn on time synchronisation so that log times are right"
    )


def _positions(alpaca: Alpaca) -> str:
    return f"the account has {counted(len(alpaca.broker.positions()), 'position')}"


def _orders(alpaca: Alpaca) -> str:
    orders = alpaca.broker.orders(alpaca.clock.now())
    alpaca.broker.look_up(f"{ORDER_TAG}doctor")  # there is none, and Alpaca must say so
    return f"they can be listed and looked up; {sum(not o.is_done for o in orders)} are open"


def _activities(alpaca: Alpaca) -> str:
    alpaca.broker.carry(exchange_date(alpaca.clock.now()) - RECENT)
    return "the account's dividends can be read"


def _assets(alpaca: Alpaca, settings: Settings) -> str:
    alpaca.broker.asset(settings.alpaca.benchmark)
    return "a symbol can be looked up"


def _calendar(alpaca: Alpaca) -> str:
    if not (session := alpaca.broker.next_session(exchange_date(alpaca.clock.now()))):
        raise Unavailable("Alpaca's calendar lists no coming session")
    if cause := alpaca.broker.fallbacks().get("calendar"):
        raise Unavailable(cause)
    return f"the next session is on {session.day}"


def _actions(alpaca: Alpaca, settings: Settings) -> str:
    today = exchange_date(alpaca.clock.now())
    alpaca.market.actions([settings.alpaca.benchmark], today - RECENT, today)
    alpaca.market.try_adjustments(settings.alpaca.benchmark, today - RECENT)
    return "corporate actions can be read"


def _history(alpaca: Alpaca, settings: Settings) -> str:
    symbol, today = settings.alpaca.benchmark, exchange_date(alpaca.clock.now())
    closes = alpaca.market.prices([symbol], today - RECENT, today).close.dropna()
    if closes.empty:
        raise InputError(f"Alpaca has no recent bars of {symbol}: set alpaca.benchmark, say to SPY")
    if not alpaca.market.raw_bars(symbol, today - RECENT):
        raise Unavailable(f"Alpaca has adjusted bars of {symbol} but no raw ones")
    return f"daily {settings.alpaca.history_feed.upper()} bars reach {closes.index[-1]:%Y-%m-%d}"


def _quotes(alpaca: Alpaca, settings: Settings) -> str:
    alpaca.market.quotes([settings.alpaca.benchmark])
    return f"the plan allows {settings.alpaca.quote_feed.upper()} quotes"


def _symbols(alpaca: Alpaca, settings: Settings) -> str:
    today = exchange_date(alpaca.clock.now())
    if not (symbols := own_symbols(settings, today)):
        return f"{len(alpaca.market.candidates(today)):,} common stocks can be shorted"
    assets = alpaca.market.assets()
    if unknown := [s for s in symbols if s not in assets or not assets[s].tradable]:
        raise InputError(f"Alpaca does not trade {some(unknown)}: correct your list, or shorten it")
    notes = []
    if unshortable := [symbol for symbol in symbols if not assets[symbol].shortable]:
        notes.append(f"{some(unshortable)} cannot be shorted today, so can only be a long leg")
    if young := _too_young(alpaca, settings, symbols, today):
        notes.append(f"{some(young)}: too few bars for selection.formation_days, so left out")
    if len(symbols) - len(young) < 2:
        raise InputError(f"{notes[-1]}; lower that setting, or list other symbols")
    return Note("; ".join(notes)) if notes else f"all {len(symbols)} of yours can be traded"


def _too_young(alpaca: Alpaca, settings: Settings, symbols: list[str], today: date) -> list[str]:
    days = settings.selection.formation_days
    closes = alpaca.market.prices(symbols, today - timedelta(days=days * 3 // 2 + 14), today).close
    bars = closes.tail(days).count()
    return [s for s in symbols if bars.get(s, 0) < settings.universe.min_coverage * days]


def _dashboard(settings: Settings, folder: Path) -> str:
    host, port = settings.dashboard.host, settings.dashboard.port
    if not settings.dashboard.enabled:
        return "it is turned off"
    token_file = settings.dashboard.token_file
    if token_file is None or (folder / token_file).exists():  # else the first run makes a token
        Access.of(settings.dashboard, folder)
    if read_health(folder).running:
        return "the running daemon serves it"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error}): change dashboard.port or dashboard.host"
        ) from error
    return f"{host}:{port} is free"


def _alerts(settings: Settings, send_test: bool) -> str:
    if not settings.alerts.urls:
        return Note("none is set, so trouble shows only in the log: set PAIRSBOT_ALERTS__URLS")
    for receiver in receivers(settings.alerts):
        if send_test and not receiver.send(settings.account.name, "A test from `pairsbot doctor`."):
            raise InputError(f"{receiver.name} did not take a message: check it, and the network")
    outcome = "each got a test message" if send_test else "--test-alerts sends each a message"
    return f"{counted(len(settings.alerts.urls), 'address')} can be read; {outcome}"
