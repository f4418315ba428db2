"""A broker that keeps Alpaca's rules, and charges the costs that a real account would pay."""

from collections.abc import Collection
from datetime import date, datetime

from bot.brokers.simulated.account import SimulatedAccount
from bot.brokers.simulated.faults import Faults
from bot.brokers.simulated.market import SimulatedMarket
from bot.core.broker import MIN_EQUITY_TO_SHORT, Account, Asset, CorporateAction
from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.money import DOLLAR, Money, dollars, money
from bot.core.order import Intent, Report, Ticket
from bot.core.session import Session, exchange_date

ACCOUNT_ID = "simulated"
ORDINARY, UNKNOWN = Asset(), Asset(tradable=False, shortable=False)
OVERNIGHT_LEVERAGE = 2
INTRADAY_LEVERAGE = 4


class SimulatedBroker:
    def __init__(
        self, market: SimulatedMarket, records: SimulatedAccount, faults: Faults | None = None
    ) -> None:
        self.market = market
        self.records = records
        self.faults = faults or Faults()
        self.assets: dict[str, Asset] = {}  # the exceptions; any other symbol can be shorted
        self._caught_up: datetime | None = None
        self._row, self._is_open = 0, False
        self._valued: tuple[tuple[int, bool], Money, Money] | None = None  # when, net and gross

    def account(self) -> Account:
        equity, gross = self._equity_and_gross()
        buying_power = max(0, OVERNIGHT_LEVERAGE * equity - gross)
        return Account(
            ACCOUNT_ID,
            equity,
            buying_power,
            can_short=equity >= money(MIN_EQUITY_TO_SHORT),
            is_invested=gross > 0,
        )

    def next_session(self, after: date) -> Session | None:
        simulated = self.market.prices
        row = simulated.row(after) + 1
        return simulated.sessions[row] if row < len(simulated.sessions) else None

    def asset(self, symbol: str) -> Asset:
        is_known = symbol in self.market.prices.columns
        return self.assets.get(symbol, ORDINARY if is_known else UNKNOWN)

    def restricted(self, symbols: Collection[str]) -> dict[str, Asset]:
        unknown = frozenset(symbols).difference(self.market.prices.columns)
        unusual = unknown.union(symbol for symbol in self.assets if symbol in symbols)
        assets = {symbol: self.asset(symbol) for symbol in unusual}
        return {symbol: a for symbol, a in assets.items() if not (a.tradable and a.shortable)}

    def fallbacks(self) -> dict[str, str]:
        return {}

    def positions(self) -> dict[str, float]:
        self._catch_up()
        return dict(self.records.balances.positions)

    def carry(self, since: date) -> Money:
        self._catch_up()
        return -self.records.balances.borrow_paid

    def submit(self, ticket: Ticket) -> Report:
        self._catch_up()
        if self.faults.strikes(self.faults.timeout_before):
            raise Unavailable("request timed out")
        if ticket.id in self.records.reports:
            raise DuplicateOrder("client_order_id must be unique")
        if refusal := self._refusal(ticket):
            raise Refused(refusal)
        broker_id = f"00000000-0000-0000-0000-{len(self.records.reports) + 1:012x}"
        now = self.market.clock.now()
        report = Report(
            ticket.id, broker_id, ticket.symbol, ticket.shares, 0, None, False, "new", now
        )
        report = self._work(ticket, report)
        if self.faults.strikes(self.faults.timeout_after):
            raise Unavailable("request timed out")
        return report

    def look_up(self, order_id: str) -> Report | None:
        self._catch_up()
        return self.records.reports.get(order_id)

    def cancel(self, report: Report) -> None:
        self._catch_up()
        if ticket := self.records.working.get(report.id):
            pending = self.records.reports[report.id].replace(status="pending_cancel")
            self._work(ticket, pending)

    def orders(self, since: datetime) -> list[Report]:
        self._catch_up()
        reports = self.records.reports
        found = []
        for report in reversed(reports.values()):
            if report.submitted < since:
                break
            found.append(report)
        return found + [reports[id] for id in self.records.working if reports[id].submitted < since]

    def mark(self, symbol: str) -> float:
        """The price at which the account values a symbol now."""
        return self.market.marks(self._row, self._is_open)[self.market.prices.columns[symbol]]

    def _equity_and_gross(self) -> tuple[Money, Money]:
        """Positions are valued once for each set of prices, and each fill then moves the sums."""
        self._catch_up()
        balances, when = self.records.balances, (self._row, self._is_open)
        if self._valued is None or self._valued[0] != when:
            marks, columns = self.market.marks(*when), self.market.prices.columns
            values = [round(n * marks[columns[s]] * DOLLAR) for s, n in balances.positions.items()]
            self._valued = (when, sum(values), sum(map(abs, values)))
        _, net, gross = self._valued
        return balances.cash + net, gross

    def _refusal(self, ticket: Ticket) -> str | None:
        """Why Alpaca would refuse this order, in its words."""
        symbol, shares = ticket.symbol, ticket.shares
        position = self.records.balances.positions.get(symbol, 0)
        resting = [other for other in self.records.working.values() if other.symbol == symbol]
        intent = Intent.of(shares, position)
        if len(ticket.id) > 128:
            return "client_order_id must be no more than 128 characters"
        if shares == 0:
            return "qty must be > 0"
        if ticket.limit <= 0 or round(ticket.limit, 2 if ticket.limit >= 1 else 4) != ticket.limit:
            return (
                f"invalid limit_price {ticket.limit}. "
                "sub-penny increment does not fulfill minimum pricing criteria"
            )
        if symbol not in self.market.prices.columns:
            return f'asset "{symbol}" not found'
        if not self.asset(symbol).tradable or self.faults.strikes(self.faults.refusal):
            return f'asset "{symbol}" is not tradable'
        if self._is_open and not self.market.quote(symbol):
            return f'market order rejected due to trading halt on symbol: "{symbol}"'
        for other in resting:
            buy, sell = (ticket, other) if shares > 0 else (other, ticket)
            if other.shares * shares < 0 and (position == 0 or buy.limit >= sell.limit):
                return "potential wash trade detected. use complex orders"
        if intent != ticket.intent:
            return f"position intent mismatch, inferred: {intent}, specified: {ticket.intent}"
        if intent.opens:
            return self._refusal_to_open(ticket)
        reserved = sum(self._unfilled(other) for other in resting if not other.intent.opens)
        if abs(shares) > (available := abs(position) - reserved):
            return (
                "insufficient qty available for order "
                f"(requested: {abs(shares)}, available: {available})"
            )
        return None

    def _refusal_to_open(self, ticket: Ticket) -> str | None:
        equity, gross = self._equity_and_gross()
        if ticket.shares < 0 and equity < money(MIN_EQUITY_TO_SHORT):
            return "account is not allowed to short"
        if ticket.shares < 0 and not self.asset(ticket.symbol).shortable:
            return f'asset "{ticket.symbol}" cannot be sold short'
        working = self.records.working.values()
        reserved = sum(
            self._unfilled(other) * other.limit for other in working if other.intent.opens
        )
        price = ticket.limit if ticket.shares > 0 else 1.03 * self.mark(ticket.symbol)
        if abs(ticket.shares) * price + reserved > dollars(INTRADAY_LEVERAGE * equity - gross):
            return "insufficient buying power"
        return None

    def _unfilled(self, ticket: Ticket) -> int:
        return abs(ticket.shares - self.records.reports[ticket.id].filled)

    def _work(self, ticket: Ticket, report: Report) -> Report:
        """Give an open order its chance to be cancelled or to fill, and record what came of it."""
        faults = self.faults
        if report.status == "pending_cancel" and not faults.strikes(faults.slow_cancel):
            report = report.replace(status="canceled", is_done=True)
        elif quote := self.market.quote(ticket.symbol):
            side = 1 if ticket.shares > 0 else -1
            price = quote.ask if side > 0 else quote.bid
            if side * (ticket.limit - price) >= 0 and not faults.strikes(faults.late_fill):
                count = abs(ticket.shares - report.filled)
                if faults.strikes(faults.part_fill):
                    count = faults.dice.randint(1, count)
                report = self._fill(report, side * count, price)
        self.records.save(ticket, report)
        return report

    def _fill(self, report: Report, shares: int, price: float) -> Report:
        self._move(report.symbol, shares, price)
        filled = report.filled + shares
        if report.price not in (None, price):
            price = round(((report.price or 0) * report.filled + price * shares) / filled, 9)
        if filled == report.shares:
            return report.replace(filled=filled, price=price, status="filled", is_done=True)
        status = "partially_filled" if report.status == "new" else report.status
        return report.replace(filled=filled, price=price, status=status)

    def _move(self, symbol: str, shares: int, price: float) -> None:
        balances = self.records.balances
        balances.cash -= money(shares * price)
        before = balances.positions.pop(symbol, 0)
        if before + shares:
            balances.positions[symbol] = before + shares
        if self._valued and self._valued[0] == (self._row, self._is_open):
            when, net, gross = self._valued
            mark = self.mark(symbol)
            old, new = money(before * mark), money((before + shares) * mark)
            self._valued = (when, net + new - old, gross + abs(new) - abs(old))

    def _catch_up(self) -> None:
        """Let everything happen that would have happened since the last call."""
        now = self.market.clock.now()
        if now == self._caught_up:
            return
        self._caught_up = now
        self._row, self._is_open = self.market.locate(now)
        # Each session is two steps: its date begins (2 x row), and it closes (2 x row + 1).
        simulated, balances = self.market.prices, self.records.balances
        balances.as_of = now.isoformat()
        row = simulated.row(exchange_date(now))
        step = 2 * row + (now >= simulated.sessions[row].close)
        for due in range(step if balances.step is None else balances.step + 1, step + 1):
            balances.step = due
            row, is_close = divmod(due, 2)
            if is_close:
                self._close_session(row)
            else:
                self._begin_day(simulated.days[row])
            self.records.save()
        for ticket in list(self.records.working.values()):
            self._work(ticket, self.records.reports[ticket.id])

    def _begin_day(self, day: date) -> None:
        actions = self.market.prices.actions
        for symbol in sorted(actions.keys() & self.records.balances.positions.keys()):
            for action in actions[symbol]:
                if action.day == day:
                    self.apply(action)
                    self._valued = None

    def apply(self, action: CorporateAction) -> None:
        """Pay out a delisted stock, the only action that adjusted prices do not already hold."""
        self._move(action.symbol, -self.records.balances.positions[action.symbol], action.cash or 0)

    def _close_session(self, row: int) -> None:
        """Expire the day's orders and charge borrow."""
        simulated, balances = self.market.prices, self.records.balances
        closes, columns = self.market.marks(row, is_open=False), simulated.columns
        shorts = [-n * closes[columns[s]] for s, n in balances.positions.items() if n < 0]
        fee = sum(map(self.market.costs.borrow, shorts))
        balances.cash -= fee
        balances.borrow_paid += fee
        for ticket in list(self.records.working.values()):
            report = self.records.reports[ticket.id]
            if report.submitted < simulated.sessions[row].close:  # a later one is for tomorrow
                self.records.save(ticket, report.replace(status="expired", is_done=True))
