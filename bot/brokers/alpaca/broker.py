"""The paper account."""

from collections.abc import Collection, Iterator
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from alpaca.trading.requests import LimitOrderRequest

from bot.brokers.alpaca import replies
from bot.brokers.alpaca.calendar import Calendar
from bot.brokers.alpaca.client import Host, Rejected
from bot.brokers.alpaca.universe import ACTIVE, is_symbol
from bot.core.broker import Account, Asset
from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.money import Money
from bot.core.order import Report, Ticket
from bot.core.session import Session, moment
from bot.execution.ports import Clock

UNKNOWN = Asset(tradable=False, shortable=False)
MOST_ASSET_CALLS = 12  # for more symbols, the whole list is one call
ORDERS_A_PAGE = 500
ACTIVITIES_A_PAGE = 100
DIVIDENDS = "DIV,DIVCGL,DIVCGS,DIVFEE,DIVFT,DIVNRA,DIVROC,DIVTW,DIVTXEX"


class AlpacaBroker:
    def __init__(self, trading: Host, calendar: Calendar, clock: Clock) -> None:
        self._trading, self._calendar, self._clock = trading, calendar, clock

    def account(self) -> Account:
        return self._trading.get("/account", {}, replies.account)

    def next_session(self, after: date) -> Session | None:
        return self._calendar.after(after)

    def asset(self, symbol: str) -> Asset:
        try:
            if is_symbol(symbol):
                return self._trading.get(f"/assets/{symbol}", {}, replies.asset)
        except Rejected as error:
            if not _is_missing(error, "asset"):
                raise
        return UNKNOWN

    def positions(self) -> dict[str, float]:
        return self._trading.get("/positions", {}, replies.positions)

    def restricted(self, symbols: Collection[str]) -> dict[str, Asset]:
        if len(symbols) <= MOST_ASSET_CALLS:
            assets = {symbol: self.asset(symbol) for symbol in sorted(symbols)}
        else:
            listed = self._trading.get("/assets", ACTIVE, replies.assets)
            if listed.keys().isdisjoint(symbols):
                raise Unavailable("Alpaca's list of assets is empty")
            assets = {symbol: listed.get(symbol, UNKNOWN) for symbol in symbols}
        return {symbol: asset for symbol, asset in assets.items() if not asset.shortable}

    def fallbacks(self) -> dict[str, str]:
        found = {}
        if cause := self._calendar.failure:
            found["calendar"] = f"the calendar cannot be read, so its last copy is used ({cause})"
        if cause := getattr(self._clock, "failure", None):
            found["clock"] = f"Alpaca's clock cannot be read, so its last offset is used ({cause})"
        return found

    def carry(self, since: date) -> Money:
        query = {
            "activity_types": DIVIDENDS,
            "after": moment(since).isoformat(),
            "page_size": ACTIVITIES_A_PAGE,
        }
        paid: dict[str, Money] = {}
        while True:
            page = self._trading.get(
                "/account/activities", query, lambda r: dict(map(replies.dividend, replies.rows(r)))
            )
            is_last = len(page) < ACTIVITIES_A_PAGE or page.keys() <= paid.keys()
            paid |= page
            if is_last:
                return sum(paid.values())
            query["page_token"] = next(reversed(page))

    def submit(self, ticket: Ticket) -> Report:
        request = LimitOrderRequest(
            client_order_id=ticket.id,
            symbol=ticket.symbol,
            qty=abs(ticket.shares),
            side="buy" if ticket.shares > 0 else "sell",
            limit_price=ticket.limit,
            time_in_force="day",
            position_intent=ticket.intent.value,
        )
        try:
            return self._trading.send(
                lambda sdk: sdk.submit_order(request), partial(_order_named, ticket.id)
            )
        except Rejected as error:
            is_duplicate = "client_order_id" in error.message and "unique" in error.message
            raise (DuplicateOrder if is_duplicate else Refused)(error.message) from None

    def look_up(self, order_id: str) -> Report | None:
        query, read = {"client_order_id": order_id}, partial(_order_named, order_id)
        try:
            return self._trading.get("/orders:by_client_order_id", query, read)
        except Rejected as error:
            if _is_missing(error, "order"):
                return None
            raise

    def cancel(self, report: Report) -> None:
        path = f"/orders/{quote(report.broker_id, safe='')}"
        try:
            self._trading.send(lambda sdk: sdk.delete(path), lambda _: None)
        except Rejected as error:
            if error.status != 422:  # past cancelling
                raise

    def orders(self, since: datetime) -> list[Report]:
        listed = [*self._listed("open", None), *self._listed("all", since)]
        return list({report.id: report for report in listed if report.symbol}.values())

    def _listed(self, status: str, since: datetime | None) -> Iterator[Report]:
        """Newest first. Later pages go by id, since orders can share a time."""
        query = {"status": status, "limit": ORDERS_A_PAGE, "direction": "desc"}
        cursor = {"after": (since - timedelta(seconds=1)).isoformat()} if since else {}
        seen = set()
        while True:
            page = self._trading.get("/orders", query | cursor, _orders)
            recent = [report for report in page if since is None or report.submitted >= since]
            yield from recent
            if len(recent) < ORDERS_A_PAGE:
                return
            if (last := page[-1].broker_id) in seen:
                raise Unavailable("Alpaca's list of orders goes round in circles")
            seen.add(last)
            cursor = {"before_order_id": last}


def _orders(reply: Any) -> list[Report]:
    return [replies.anyones_order(row) for row in replies.rows(reply)]


def _order_named(order_id: str, reply: Any) -> Report:
    if (report := replies.order(reply)).id != order_id:
        raise ValueError("the reply is about another order")
    return report


def _is_missing(error: Rejected, what: str) -> bool:
    """Not every 404 will do: an unknown path gets the same status and code."""
    return error.status == 404 and f"{what} not found" in error.message.lower()
