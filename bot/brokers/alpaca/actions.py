"""Corporate actions: Alpaca's records, and those that its bars show before a record comes."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bot.brokers.alpaca.bars import Bars
from bot.brokers.alpaca.batches import pages
from bot.brokers.alpaca.calendar import DAY, Calendar
from bot.brokers.alpaca.client import Host
from bot.brokers.alpaca.replies import positive, readable, rows, text
from bot.core.broker import ActionsIncomplete, CorporateAction, RawBar
from bot.core.errors import PairsbotError, Unavailable
from bot.execution.corporate.price_gaps import BARS_BEFORE, SMALL_PAYOUT, gap_at
from bot.stats.arrays import Floats

# The query filters on the day that Alpaca processes an action: for a dividend, its pay date.
PROCESSED_BEFORE, PROCESSED_AFTER = timedelta(days=21), timedelta(days=90)
RECORDS_A_PAGE = 1000
SPLITS, SPLITS_AND_SPIN_OFFS = "split", "split,spin-off"  # adjustments
WEEK = timedelta(days=7)
ROUNDING = 0.005  # adjusted prices may be rounded to the cent
SMALLEST_STEP = 0.002
SAME_SIZE = 0.01  # readings of an action that differ by less, in their effect on the price, agree

Key = tuple[str, str, date]  # symbol, kind and ex-date


class Record(NamedTuple):
    action: CorporateAction
    paid_in: tuple[str, float] | None = None  # another stock, and its shares for each one held
    is_special: bool = False  # tells a second dividend of one amount from a record listed twice
    other_ratio: float | None = None  # what the record may mean instead


class Shown(NamedTuple):
    action: CorporateAction
    stands_alone: bool = True  # else it only serves to check a record


class Step(NamedTuple):
    """From one bar to the next, the factor between two adjustments of a series changes."""

    day: date  # the session after the earlier bar
    is_dated: bool  # false across missing bars, where the true day may be later
    row_before: int
    ratio: float
    error: float  # the most, relatively, that rounding can have moved it

    def payout(self, raw_closes: Floats) -> float:
        return round(raw_closes.item(self.row_before) * (1 - 1 / self.ratio), 6)

    def simple_ratio(self) -> float:
        """The simplest fraction that the ratio can be a rounding of."""
        larger = max(self.ratio, 1 / self.ratio)
        for few in range(1, 101):
            many = round(larger * few)
            if math.isclose(many / few, larger, rel_tol=self.error):
                return many / few if self.ratio > 1 else few / many
        return self.ratio


class Actions:
    def __init__(self, data: Host, bars: Bars, calendar: Calendar) -> None:
        self._data, self._bars, self._calendar = data, bars, calendar

    def between(self, symbols: Collection[str], start: date, end: date) -> list[CorporateAction]:
        """Records and bars fail apart: what one gives is not lost with the other."""
        recorded: dict[Key, list[CorporateAction]] = {}
        shown: dict[Key, Shown] = {}
        failures: list[PairsbotError] = []
        try:
            shown = {s.action.key: s for s in self._shown_by_bars(symbols, start)}
        except Unavailable as error:
            failures.append(error)
        try:
            recorded = self._recorded(symbols, start, end)
        except PairsbotError as error:  # a 403 on this path alone reads like bad keys
            failures.append(error)
        news = {key for key, s in shown.items() if s.stands_alone and start <= key[2] <= end}
        found = []
        for key in sorted(recorded.keys() | news):
            readings, seen = recorded.get(key, []), [shown[key].action] if key in shown else []
            # A spin-off's value is what adjusted history took out, wherever that can be seen.
            readings = seen + readings if key[1] == "spin_off" else readings + seen
            found.append(self._likeliest(readings, seen))
        if failures:
            raise ActionsIncomplete(str(failures[0]), found)
        return found

    def raw_bars(self, symbol: str, start: date) -> list[RawBar]:
        days = self._bars.days_between(start, date.max)
        if not (series := self._bars.fetch([symbol], days, "raw").get(symbol)):
            return []
        bars = map(RawBar, days, series.open.tolist(), series.close.tolist())
        return [bar for bar in bars if bar.close > 0]

    def _likeliest(
        self, readings: Sequence[CorporateAction], seen: Sequence[CorporateAction]
    ) -> CorporateAction:
        """The first, unless raw prices (or, until there are any, adjusted ones) favour another."""
        first = readings[0]
        readings = [r for r in readings if r.kind == "split" or r.cash is not None]
        if len(readings) < 2 or all(_is_rounding(first, other) for other in readings):
            return first
        gap = gap_at(first, self.raw_bars(first.symbol, first.day - BARS_BEFORE))
        if gap is None or all(map(gap.hides, readings)):
            return first
        if seen and not gap.after:
            gap = gap._replace(after=(gap.before / math.exp(gap.size_of(seen[0])),))
        best = min(map(gap.misfit, readings))
        return next(r for r in readings if gap.misfit(r) <= best + SAME_SIZE)

    def _recorded(
        self, symbols: Collection[str], start: date, end: date
    ) -> dict[Key, list[CorporateAction]]:
        """The ways to read each action. Payouts of one day add up; a repeated record does not."""
        found = defaultdict[Key, list[CorporateAction]](list)
        for record in dict.fromkeys(self._records(symbols, start, end)):
            if start <= record.action.day <= end:
                action = self._valued(record)
                readings = found[action.key]
                if readings and action.kind in ("dividend", "spin_off"):
                    action = _sum(action, readings.pop())
                readings.append(action)
                if record.other_ratio:
                    readings.append(action.replace(ratio=record.other_ratio))
        return found

    def _records(self, symbols: Collection[str], start: date, end: date) -> list[Record]:
        query = {
            "start": str(start - PROCESSED_BEFORE),
            "end": str(end + PROCESSED_AFTER),
            "limit": RECORDS_A_PAGE,
        }
        # A merger comes under both of its symbols, so perhaps in two batches.
        by_id: dict[str, list[Record]] = {}
        for page in pages(self._data, "/corporate-actions", symbols, query, read_records, "v1"):
            by_id |= page
        return [r for records in by_id.values() for r in records if r.action.symbol in symbols]

    def _valued(self, record: Record) -> CorporateAction:
        """Put a price on shares of another stock, where one can be told."""
        action = record.action
        if record.paid_in is None:
            return action
        symbol, shares = record.paid_in
        if action.kind == "spin_off":
            days = self._bars.days_between(action.day, action.day)
        else:
            days = self._bars.days_between(action.day - WEEK, action.day - DAY)[-1:]
        if series := self._bars.fetch([symbol], days, "raw").get(symbol):
            return action.replace(cash=(action.cash or 0) + shares * series.close.item())
        return action.replace(cash=None)

    def _shown_by_bars(self, symbols: Collection[str], start: date) -> Iterator[Shown]:
        """Each adjustment in turn changes the bars before the actions of its own kind."""
        days = self._bars.days_between(start - WEEK, date.max)
        raw = self._bars.fetch(symbols, days, "raw")
        full = self._bars.fetch(raw, days, "all")
        changed = [s for s in full if (abs(full[s].close - raw[s].close) > 0).any()]
        spun = self._bars.fetch(changed, days, SPLITS_AND_SPIN_OFFS)
        split = self._bars.fetch(spun, days, SPLITS)
        for symbol, again in self._bars.fetch(split, days, "all").items():
            if not np.array_equal(again.close, full[symbol].close, equal_nan=True):
                raise Unavailable(f"Alpaca is rewriting the history of {symbol}")
            stages = np.array([bars[symbol].close for bars in (raw, split, spun, full)])
            stages[:, np.isnan(stages).any(axis=0)] = np.nan
            for step in self._steps(days, *stages[0:2]):
                yield Shown(CorporateAction(symbol, "split", step.day, step.simple_ratio()))
            for step in self._steps(days, *stages[1:3]):
                if step.ratio > 1:
                    cash = step.payout(stages[0])
                    yield Shown(CorporateAction(symbol, "spin_off", step.day, cash=cash))
            for step in self._steps(days, *stages[2:4]):
                if step.ratio > 1 and step.is_dated:
                    cash = step.payout(stages[0])
                    # A small one cannot fire a stop, so it waits for its record's exact amount.
                    is_large = step.ratio > 1 + SMALL_PAYOUT
                    yield Shown(CorporateAction(symbol, "dividend", step.day, cash=cash), is_large)

    def _steps(self, days: Sequence[date], plain: Floats, adjusted: Floats) -> Iterator[Step]:
        """After the last bar the factor is 1, so an action shows on the morning of its ex-date."""
        known = np.flatnonzero(~np.isnan(plain))
        factors = np.append(plain[known] / adjusted[known], 1.0)
        errors = np.append(ROUNDING / adjusted[known] + ROUNDING / plain[known], 0.0)
        errors[factors == 1] = 0
        ratios, errors = factors[:-1] / factors[1:], errors[:-1] + errors[1:]
        gaps = np.diff(known, append=len(days))
        for i in np.flatnonzero(abs(np.log(ratios)) > errors + SMALLEST_STEP):
            if session := self._calendar.after(days[known[i]]):
                size = (ratios.item(i), errors.item(i))
                yield Step(session.day, gaps.item(i) == 1, known.item(i), *size)


def read_records(reply: Any) -> dict[str, list[Record]]:
    """By id. Kinds that do not concern us and rows that cannot be read are passed over."""
    found: dict[str, list[Record]] = {}
    for kind, listed in reply["corporate_actions"].items():
        found.update(readable(partial(_identified, kind), rows(listed or [])))
    return found


def _identified(kind: str, row: Any) -> tuple[str, list[Record]]:
    return str(row.get("id") or row), list(_read_record(kind, row))


def _read_record(kind: str, row: Any) -> Iterator[Record]:
    day = date.fromisoformat(row.get("ex_date") or row.get("effective_date") or row["process_date"])
    names = ("acquiree_symbol", "source_symbol", "old_symbol", "symbol")
    symbol = text(next(filter(None, map(row.get, names)), None))

    def record(kind: Any, paid_in: tuple[str, float] | None = None, **terms: Any) -> Record:
        return Record(CorporateAction(symbol, kind, day, **terms), paid_in)

    def rate(new: str, old: str) -> float:
        return positive(positive(row[new]) / positive(row[old]))

    match kind:
        case "cash_dividends":
            dividend = record("dividend", cash=positive(row["rate"]))
            yield dividend._replace(is_special=bool(row.get("special")))
        case "stock_dividends" if row.get("additional_rate"):
            yield record("split", ratio=1 + positive(row["additional_rate"]))
        case "stock_dividends":  # 5% is 1.05, though Alpaca's own example had 0.05
            given = positive(row["rate"])
            if given > 1:
                yield record("split", ratio=given)._replace(other_ratio=1 + given)
            else:
                yield record("split", ratio=1 + given)
        case "forward_splits" | "reverse_splits":
            yield record("split", ratio=rate("new_rate", "old_rate"))
        case "spin_offs":
            yield record("spin_off", (text(row["new_symbol"]), rate("new_rate", "source_rate")))
        case "cash_mergers" | "redemptions":
            yield record("merger", cash=positive(row["rate"]))
        case "stock_mergers" | "stock_and_cash_mergers":
            shares = (text(row["acquirer_symbol"]), rate("acquirer_rate", "acquiree_rate"))
            cash = positive(row["cash_rate"]) if row.get("cash_rate") else 0.0
            yield record("merger", shares, cash=cash)
        case "worthless_removals":
            yield record("merger", cash=0.0)
        case "reorganizations" | "unit_splits":
            yield record("merger")
    if kind in ("name_changes", "reverse_splits") and (row.get("new_symbol") or symbol) != symbol:
        yield record("rename", new_symbol=text(row["new_symbol"]))


def _is_rounding(one: CorporateAction, other: CorporateAction) -> bool:
    """They agree so plainly that no prices need be fetched."""
    is_same_cash = abs((one.cash or 0) - (other.cash or 0)) <= 4 * ROUNDING
    return is_same_cash and math.isclose(one.ratio, other.ratio, rel_tol=SAME_SIZE)


def _sum(one: CorporateAction, other: CorporateAction) -> CorporateAction:
    if one.cash is None or other.cash is None:
        return other if one.cash is None else one
    return one.replace(cash=one.cash + other.cash)
