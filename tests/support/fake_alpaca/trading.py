"""The trading host: the simulated broker in Alpaca's words."""

from bisect import bisect_left, bisect_right
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile
from uuid import UUID

from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.money import dollars
from bot.core.order import Intent, Ticket
from bot.core.session import NEW_YORK, exchange_date
from tests.support.fake_alpaca.faults import REFUSALS, refusal
from tests.support.fake_alpaca.wire import (
    Error,
    Reply,
    decimal,
    page_size,
    read_time,
    stamp,
    uuid_of,
)

BENCHMARK = "SPY"


def asset_row(symbol, name=None, exchange="NYSE", tradable=True, shortable=True, **changes):
    return {
        "id": uuid_of(symbol),
        "class": "us_equity",
        "exchange": exchange,
        "symbol": symbol,
        "name": name or "Example Inc. Common Stock",
        "status": "active",
        "tradable": tradable,
        "marginable": True,
        "shortable": shortable,
        "fractionable": True,
        "borrow_status": "easy_to_borrow" if shortable else "hard_to_borrow",
        "margin_requirement_long": "30",
        "margin_requirement_short": "30",
        "attributes": ["has_options"],
    } | changes


class Trading:
    def __init__(self, broker, faults):
        self.broker, self.faults = broker, faults
        self.prices, self.clock = broker.market.prices, broker.market.clock
        self.account_fields = {}  # in place of the usual ones, such as "id" or "shorting_enabled"
        self.other_assets = [asset_row(BENCHMARK, "SPDR S&P 500 ETF Trust", "ARCA")]
        self.activities = []  # rows, oldest first
        self.tickets = {}
        self.is_hidden = lambda report: False  # from look-ups and lists

    def account(self, _):
        account = self.broker.account()
        equity, cash = dollars(account.equity), dollars(self.broker.records.balances.cash)
        values = [n * self.broker.mark(symbol) for symbol, n in self.broker.positions().items()]
        return {
            "id": uuid_of(account.id),
            "status": "ACTIVE",
            "currency": "USD",
            "cash": f"{cash:.6f}",
            "equity": f"{equity:.6f}",
            "long_market_value": f"{sum(value for value in values if value > 0):.6f}",
            "multiplier": "4",
            "buying_power": f"{dollars(account.buying_power) + 2 * equity:.6f}",
            "regt_buying_power": f"{dollars(account.buying_power):.6f}",
            "shorting_enabled": account.can_short,
            "trading_blocked": False,
            "account_blocked": False,
            "trade_suspended_by_user": False,
        } | self.account_fields

    def time(self, _):
        now, sessions = self.clock.now(), self.prices.sessions
        row, is_open = self.broker.market.locate(now)
        coming = sessions[min(row + 1, len(sessions) - 1)]
        times = (now, coming.open, (sessions[row] if is_open else coming).close)
        names = ("timestamp", "next_open", "next_close")
        local = (at.astimezone(NEW_YORK).isoformat() for at in times)
        return dict(zip(names, local, strict=True), is_open=is_open)

    def calendar(self, request):
        first = date.fromisoformat(request.query.get("start", "1970-01-01"))
        last = date.fromisoformat(request.query.get("end", "2029-12-31"))
        days = self.prices.days
        return [
            {
                "date": str(session.day),
                "open": session.open.astimezone(NEW_YORK).time().isoformat("minutes"),
                "close": session.close.astimezone(NEW_YORK).time().isoformat("minutes"),
                "session_open": "0400",
                "session_close": "2000",
                "settlement_date": str(session.day + timedelta(days=1)),
            }
            for session in self.prices.sessions[bisect_left(days, first) : bisect_right(days, last)]
        ]

    def assets(self, request):
        others = (row for row in self.other_assets if row.get("symbol") not in self.prices.columns)
        rows, status = (
            [*map(self._asset, self.prices.columns), *others],
            request.query.get("status"),
        )
        return [row for row in rows if status in (None, row.get("status"))]

    def asset(self, _, symbol):
        if symbol in self.prices.columns:
            return self._asset(symbol)
        for row in self.other_assets:
            if row["symbol"] == symbol:
                return row
        raise Error(404, f"asset not found for {symbol}", 40410000)

    def positions(self, _):
        held = self.broker.positions()
        if self.faults.position_lag:
            for report in self.broker.orders(self.clock.now() - self.faults.position_lag):
                held[report.symbol] = held.get(report.symbol, 0) - report.filled
        return [self._position(symbol, shares) for symbol, shares in held.items() if shares]

    def list_activities(self, request):
        query = request.query
        kinds = query.get("activity_types", "").split(",")
        after = read_time(query.get("after", "1970-01-01"))
        rows = [
            row
            for row in reversed(self.activities)
            if (kinds == [""] or row["activity_type"] in kinds) and read_time(row["date"]) > after
        ]
        if token := query.get("page_token"):
            rows = rows[[row["id"] for row in rows].index(token) + 1 :]
        return rows[: page_size(query, "page_size", 100, 100)]

    def book_dividend(self, symbol, amount):
        """A paper account pays none, but the API allows for it."""
        now = self.clock.now()
        self.broker.records.balances.cash += amount
        self.activities.append(
            {
                "id": f"{exchange_date(now):%Y%m%d}000000000::{uuid_of(len(self.activities))}",
                "activity_type": "DIV",
                "date": stamp(now),
                "net_amount": decimal(dollars(amount)),
                "symbol": symbol,
                "status": "executed",
            }
        )

    def submit(self, request):
        body = request.body
        if (body["type"], body["time_in_force"]) != ("limit", "day"):
            raise Error(422, "this server takes only day limit orders", 42210000)
        symbol, order_id, count = body["symbol"], body["client_order_id"], float(body["qty"])
        if not count.is_integer():
            return refusal("fraction", symbol)
        known = self.broker.look_up(order_id)
        if not known and (name := self.faults.draw(self.faults.refusal, REFUSALS)):
            return refusal(name, symbol)
        shares = int(count) if body["side"] == "buy" else -int(count)
        inferred = Intent.of(shares, self.broker.positions().get(symbol, 0))
        intent = Intent(body.get("position_intent", inferred))
        try:
            return self._order(
                self.place(Ticket(order_id, symbol, shares, float(body["limit_price"]), intent))
            )
        except DuplicateOrder as error:
            raise Error(422, str(error), 40010001 if known.is_done else 42210000) from None
        except Unavailable as error:
            raise Error(504, str(error), 50410000) from None
        except Refused as error:
            message = str(error)
            alike = (row[:2] for row in REFUSALS.values() if row[2][:12] == message[:12])
            status, code = next(alike, (422, 42210000))
            raise Error(status, message, code) from None

    def place(self, ticket):
        if ticket.id not in self.broker.records.reports:
            self.tickets[ticket.id] = ticket
        return self.broker.submit(ticket)

    def by_client_id(self, request):
        order_id = request.query["client_order_id"]
        if (report := self.broker.look_up(order_id)) is None or self.is_hidden(report):
            raise Error(404, f"order not found for {order_id}", 40410000)
        return self._order(report)

    def cancel(self, _, broker_id):
        for report in self._newest_first():
            if report.broker_id == broker_id:
                if report.is_done:
                    raise Error(422, f'order is already in "{report.status}" state', 42210000)
                self.broker.cancel(report)
                return Reply(204)
        raise Error(404, f"order not found for {broker_id}", 40410000)

    def orders(self, request):
        query, status = request.query, request.query.get("status", "open")
        if "before_order_id" in query and query.keys() & {"after", "until"}:
            raise Error(422, "before_order_id cannot be combined with after or until", 40010001)
        after = read_time(query.get("after", "1970-01-01"))
        if status == "open":
            reports = reversed(self.broker.orders(datetime.max.replace(tzinfo=UTC)))
        else:
            reports = (r for r in self._newest_first() if status == "all" or r.is_done)
        found = list(takewhile(lambda report: report.submitted > after, reports))
        found = [report for report in found if not self.is_hidden(report)]
        if cursor := query.get("before_order_id"):
            found = [report for report in found if UUID(report.broker_id) < UUID(cursor)]
        return [self._order(report) for report in found[: page_size(query, "limit", 50, 500)]]

    def _newest_first(self):
        self.broker.positions()  # lets the broker catch up with the clock
        return reversed(self.broker.records.reports.values())

    def _asset(self, symbol):
        asset = self.broker.asset(symbol)
        tradable, shortable = asset.tradable, asset.shortable
        status = "active" if tradable else "inactive"
        return asset_row(symbol, tradable=tradable, shortable=shortable, status=status)

    def _position(self, symbol, shares):
        price = self.broker.mark(symbol)
        changes = ("pl", "plpc", "intraday_pl", "intraday_plpc")
        return {
            "asset_id": uuid_of(symbol),
            "symbol": symbol,
            "exchange": "NYSE",
            "asset_class": "us_equity",
            "asset_marginable": True,
            "qty": decimal(shares),
            "side": "long" if shares > 0 else "short",
            "change_today": "0",
            **dict.fromkeys(("avg_entry_price", "current_price", "lastday_price"), decimal(price)),
            **dict.fromkeys(("market_value", "cost_basis"), decimal(shares * price)),
            **{f"unrealized_{change}": "0" for change in changes},
        }

    def _order(self, report):
        ticket = self.tickets.get(report.id)
        is_queued = report.status == "new" and not self.broker.market.locate(self.clock.now())[1]
        return {
            "id": report.broker_id,
            "client_order_id": report.id,
            **dict.fromkeys(("created_at", "updated_at", "submitted_at"), stamp(report.submitted)),
            "symbol": report.symbol,
            "asset_class": "us_equity",
            "notional": None,
            "qty": str(abs(report.shares)),
            "filled_qty": str(abs(report.filled)),
            "filled_avg_price": report.price and decimal(report.price),
            "order_class": "",
            "type": "limit",
            "side": "buy" if report.shares > 0 else "sell",
            "time_in_force": "day",
            "limit_price": ticket and decimal(ticket.limit),
            "status": "accepted" if is_queued else report.status,
            "extended_hours": False,
            "legs": None,
        }
