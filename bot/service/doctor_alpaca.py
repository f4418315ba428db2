"""`doctor`'s checks of the account, and of every read that the daemon makes. None trades."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.client import trading_host
from bot.brokers.alpaca.context import Alpaca, connect
from bot.brokers.alpaca.keys import read_keys
from bot.core.broker import MIN_EQUITY_TO_SHORT, Account
from bot.core.errors import InputError, Unavailable
from bot.core.money import dollars
from bot.core.order import ORDER_TAG
from bot.core.session import exchange_date
from bot.core.settings import Settings
from bot.core.symbols import some
from bot.core.words import counted
from bot.engine.startup import check_account, refuse_taken_account
from bot.market.pair_lists import own_symbols
from bot.store.store import DATABASE, visit

MIN_JOINT_DOLLARS = 10_000
MIN_LEG_DOLLARS = 200  # below it, whole shares of most pairs cannot be matched
CLOCK_TOLERANCE = timedelta(seconds=30)
RECENT = timedelta(days=14)


class Note(str):
    """A check gives what it found, as this if it is worth a look. It raises a problem."""


def check_alpaca(
    passes: Callable[[str, Callable[[], str]], bool],
    settings: Settings,
    folder: Path,
    has_state: bool,
) -> None:
    """`passes` makes a check and records it."""
    if not passes("connection", lambda: _connection(settings, folder)):
        return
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
