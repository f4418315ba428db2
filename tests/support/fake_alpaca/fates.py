"""Orders that take their time: to arrive, to fill, to be cancelled, or to be reported truly."""

import heapq
import itertools
import math
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from bot.brokers.simulated.clock import FastClock
from bot.core.errors import DuplicateOrder, Refused, Unavailable
from bot.core.order import ORDER_TAG


class AlarmClock(FastClock):
    """A fast clock that stops on its way for what has been scheduled."""

    def __init__(self, start):
        super().__init__(start)
        self._alarms, self._count = [], itertools.count()

    def after(self, seconds, action):
        if seconds < math.inf:
            at = self.now() + timedelta(seconds=seconds)
            heapq.heappush(self._alarms, (at, next(self._count), action))

    def sleep(self, seconds):
        self.skip_to(self.now() + timedelta(seconds=seconds))

    def skip_to(self, moment):
        while self._alarms and self._alarms[0][0] <= moment:
            at, _, action = heapq.heappop(self._alarms)
            super().skip_to(at)
            action()
        super().skip_to(moment)


class Fate(NamedTuple):
    """Times are in seconds."""

    arrives_after: float = 0  # until then, each POST of it gets a 504
    hidden_for: float = 0  # its id is taken, but no look-up or list shows it
    fills_after: float = 0
    part: float = 0  # the share of it that fills without that wait
    cancel_takes: float = 0  # overnight too
    fills_after_cancel: float = math.inf  # though it was reported cancelled
    replaced_after: float = math.inf  # by the owner; the successor has the rest, and fills
    unpriced_for: float = 0  # its fill price reads 0


class Fates:
    """Takes over a fake's orders. `choose` gives the fate of each new ticket of the bot's."""

    def __init__(self, fake, choose):
        self.choose, self.broker, self.trading = choose, fake.broker, fake.trading
        self.clock, self.records = fake.clock, fake.broker.records
        self.dealt = {}  # by order id
        self._cancel_asked, self._successors = {}, {}
        broker, trading = self.broker, self.trading
        self._submit, self._work, self._row = broker.submit, broker._work, trading._order
        self._close_session = broker._close_session
        broker.submit, broker._work, broker._close_session = self.submit, self.work, self.close
        trading._order, trading.is_hidden = self.row, self.is_hidden

    def submit(self, ticket):
        if ticket.id.startswith(ORDER_TAG) and ticket.id not in self.dealt:
            fate = self.dealt[ticket.id] = self.choose(ticket) or Fate()
            if fate.arrives_after:
                self.clock.after(fate.arrives_after, lambda: self._arrive(ticket))
            if fate.fills_after:
                self.clock.after(fate.arrives_after + fate.fills_after, self.broker.positions)
            self.clock.after(fate.replaced_after, lambda: self._replace(ticket))
        if self._fate(ticket).arrives_after and ticket.id not in self.records.reports:
            raise Unavailable("request timed out")
        return self._submit(ticket)

    def work(self, ticket, report):
        fate, now = self._fate(ticket), self.clock.now()
        if report.status == "pending_cancel":
            asked = self._cancel_asked.setdefault(ticket.id, now)
            is_waiting = (now - asked).total_seconds() < fate.cancel_takes
        else:
            is_waiting = self._age(report) < fate.fills_after
            if is_waiting and not report.filled:
                report = self._filled(report, int(fate.part * report.shares))
        if is_waiting:
            self.records.save(ticket, report)
            return report
        report = self._work(ticket, report)
        if report.status == "canceled":
            self.clock.after(fate.fills_after_cancel, lambda: self._fill_anyway(ticket))
        return report

    def close(self, row):
        working = self.records.working
        lingering = {
            name: working.pop(name)
            for name in list(working)
            if name in self._cancel_asked and self._fate(working[name]).cancel_takes
        }
        self._close_session(row)
        working.update(lingering)

    def row(self, report):
        row = self._row(report)
        if report.filled and self._age(report) < self._fate(report).unpriced_for:
            row["filled_avg_price"] = "0"
        for old, new in self._successors.items():
            if report.id == old:
                row["replaced_by"] = self.records.reports[new].broker_id
            elif report.id == new:
                row["replaces"] = self.records.reports[old].broker_id
        return row

    def is_hidden(self, report):
        return self._age(report) < self._fate(report).hidden_for

    def _fate(self, order):
        return self.dealt.get(order.id, Fate())

    def _age(self, report):
        return (self.clock.now() - report.submitted).total_seconds()

    def _filled(self, report, shares):
        if not (shares and (quote := self.broker.market.quote(report.symbol))):
            return report
        return self.broker._fill(report, shares, quote.ask if shares > 0 else quote.bid)

    def _arrive(self, ticket):
        with suppress(Refused, DuplicateOrder, Unavailable):
            self._submit(ticket)

    def _fill_anyway(self, ticket):
        self.broker.positions()
        report = self.records.reports[ticket.id]
        self.records.save(ticket, self._filled(report, report.shares - report.filled))

    def _replace(self, ticket):
        self.broker.positions()
        if ticket.id in self.records.working:
            report = self.records.reports[ticket.id]
            self.records.save(ticket, report.replace(status="replaced", is_done=True))
            name = f"edited-{len(self._successors)}"
            with suppress(Refused, Unavailable):
                self.trading.place(ticket.replace(id=name, shares=report.shares - report.filled))
            if name in self.records.reports:
                self._successors[ticket.id] = name
            else:
                self.records.save(ticket, report)


def first(symbol, fate, others=None):
    """For `Fates`: the next order in that symbol meets this fate, and all the rest `others`."""
    waiting = [fate]
    return lambda ticket: waiting.pop() if waiting and ticket.symbol == symbol else others
