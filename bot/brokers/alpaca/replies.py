"""Reading Alpaca's JSON. Only the fields in use are required, so new ones and new values pass.

A reader raises one of `MALFORMED` for what it cannot trust, and the client makes that an outage.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any, TypeVar

from bot.core.broker import Account, Asset, Quote
from bot.core.money import Money, money
from bot.core.order import ORDER_TAG, Report
from bot.core.session import Session

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
LARGEST = 1e12  # in millionths, it still fits the database's integers
ENDED = ("filled", "canceled", "expired", "rejected", "replaced")
ACCOUNT_GATES = ("trading_blocked", "account_blocked", "trade_suspended_by_user")

T = TypeVar("T")


def number(value: Any) -> float:
    if isinstance(value, bool) or not abs(result := float(value)) < LARGEST:
        raise ValueError(f"{value!r} is not an amount")
    return result


def positive(value: Any) -> float:
    if (result := number(value)) <= 0:
        raise ValueError(f"{value!r} is not positive")
    return result


def text(value: Any) -> str:
    if not (isinstance(value, str) and value and value.isprintable()):
        raise ValueError(f"{value!r} is not a name")
    return value


def instant(value: Any) -> datetime:
    result = datetime.fromisoformat(value)
    if result.tzinfo is None or not 1970 <= result.year < 3000:
        raise ValueError(f"{value!r} is not a moment")
    return result.astimezone(UTC)


def rows(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("a list was expected")
    return value


def readable(read: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """For lists in which a bad row harms nothing but itself."""
    for item in items:
        try:
            yield read(item)
        except MALFORMED:
            continue


def account(reply: Any) -> Account:
    equity = number(reply["equity"])
    # `buying_power` is for the day only, so it is no stand-in.
    overnight = number(reply.get("regt_buying_power") or max(equity, 0))
    is_active = text(reply["status"]) in ("ACTIVE", "PAPER_ONLY")
    can_trade = is_active and not any(map(reply.get, ACCOUNT_GATES))
    can_short = reply.get("shorting_enabled") is not False
    is_invested = any(abs(equity - cash) >= 1 for cash in readable(number, [reply.get("cash")]))
    return Account(
        text(reply["id"]), money(equity), money(overnight), can_trade, can_short, is_invested
    )


def asset(row: Any) -> Asset:
    if not (isinstance(row["tradable"], bool) and isinstance(row["shortable"], bool)):
        raise TypeError("a flag is neither true nor false")
    tradable = row["tradable"] and text(row["status"]) != "inactive"
    # A stock that is hard to borrow needs a locate, and paper accounts have none.
    is_hard = row.get("borrow_status") == "hard_to_borrow" or row.get("easy_to_borrow") is False
    return Asset(tradable, tradable and row["shortable"] and not is_hard)


def assets(reply: Any) -> dict[str, Asset]:
    return dict(readable(lambda row: (text(row["symbol"]), asset(row)), rows(reply)))


def sessions(reply: Any) -> list[Session]:
    found = {}
    for row in rows(reply):
        day, hours = date.fromisoformat(row["date"]), (row["open"], row["close"])
        found[day] = Session.on(day, *map(time.fromisoformat, hours))
        if found[day].open >= found[day].close:
            raise ValueError(f"{day} closes before it opens")
    return sorted(found.values())


def positions(reply: Any) -> dict[str, float]:
    """One bad row spoils them all: left out, it would look like shares that had vanished."""
    held = {}
    for row in rows(reply):
        shares = number(row["qty"])
        held[text(row["symbol"])] = -abs(shares) if row.get("side") == "short" else shares
    return held


def order(row: Any) -> Report:
    status, side = text(row["status"]), {"buy": 1, "sell": -1, "sell_short": -1}[row["side"]]
    shares, filled = positive(row["qty"]), number(row["filled_qty"])
    is_whole = shares.is_integer() and filled.is_integer()
    if not (is_whole and 0 <= filled <= shares) or (status == "filled" and filled < shares):
        raise ValueError(f"{filled} of {shares} shares cannot be {status}")
    return Report(
        id=text(row["client_order_id"]),
        broker_id=text(row["id"]),
        symbol=text(row["symbol"]),
        shares=side * int(shares),
        filled=side * int(filled),
        price=next(readable(positive, [row.get("filled_avg_price")]), None) if filled else None,
        is_done=status in ENDED,
        status=status,
        submitted=_submitted(row),
        replaces=next(readable(text, [row.get("replaces")]), None),
        replaced_by=next(readable(text, [row.get("replaced_by")]), None),
    )


def anyones_order(row: Any) -> Report:
    """Another's order may be by value, for a fraction or of many legs. Its size does not matter.

    One of ours that cannot be read has no symbol: it is left to be looked up alone.
    """
    try:
        return order(row)
    except MALFORMED:
        is_ours = row["client_order_id"].startswith(ORDER_TAG)
    symbol, status = "" if is_ours else str(row.get("symbol") or ""), str(row.get("status"))
    ids = (row["client_order_id"], text(row["id"]))
    return Report(*ids, symbol, 0, 0, None, status in ENDED, status, _submitted(row))


def dividend(row: Any) -> tuple[str, Money]:
    """An activity's id, and the cash that it brought."""
    is_void = row.get("status") == "canceled"
    return text(row["id"]), 0 if is_void else money(number(row.get("net_amount") or 0))


def quote(snapshot: Any) -> Quote:
    """Either half may be missing or unreadable, and the other still counts."""
    result = Quote()
    with suppress(*MALFORMED):
        row = snapshot["latestQuote"]
        result = Quote(max(number(row["bp"]), 0), max(number(row["ap"]), 0), instant(row["t"]))
    with suppress(*MALFORMED):
        row = snapshot["latestTrade"]
        result = result.replace(last=positive(row["p"]), traded=instant(row["t"]))
    return result


def bar(row: Any) -> tuple[str, float, float, float]:
    """Date, open, close and volume. Midnight in New York has the same date in UTC."""
    day, opened, close, volume = row["t"][:10], row.get("o"), row["c"], row.get("v")
    if not (isinstance(day, str) and type(close) in (float, int) and 0 < close < LARGEST):
        raise ValueError("not a bar")
    has_open = type(opened) in (float, int) and 0 < opened < LARGEST
    has_volume = type(volume) in (float, int) and 0 <= volume < LARGEST
    return day, opened if has_open else math.nan, close, volume if has_volume else math.nan


def _submitted(row: Any) -> datetime:
    return instant(row.get("submitted_at") or row["created_at"])
