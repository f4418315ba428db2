"""From readings to signals: to enter, or for a held trade, to stay or leave. All as arrays."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from bot.core.decision import Choice, Decisions
from bot.core.pair import LEAST_HEDGE, MOST_HEDGE, Pair
from bot.core.reasons import Reason
from bot.core.sections import SelectionSettings, TradeParameters
from bot.core.trade import Trade
from bot.market.history import History, fill_gaps
from bot.stats.arrays import Floats, Integers
from bot.stats.cointegration import cointegration_tests
from bot.strategy.answers import Answers
from bot.strategy.news import news_moves
from bot.strategy.reading import Readings, last_closes

# After this many sessions without a bar for one leg, the other is not kept waiting.
MAX_STALE_DAYS = 5
SHOWN = ("close_y", "close_x", "spread", "state", "A", "B", "C", "D")


class Scores:
    """Readings as their rule sees them: z = (level - centre) / width."""

    def __init__(
        self, history: History, readings: Readings, rule: Answers, parameters: TradeParameters
    ) -> None:
        self.history, self.readings, self.rule = history, readings, rule
        self.parameters = parameters
        self.centre, width = rule.band(readings)
        self.width = np.where(width > 0, width, np.nan)
        self.z = (rule.ask("level", readings) - self.centre) / self.width
        self.threshold = rule.ask("entry", readings)
        self.numbers = {name: getattr(readings, name) for name in SHOWN}
        self.numbers.update(centre=self.centre, width=width, z=self.z, threshold=self.threshold)

    def entries(self, pairs: Sequence[Pair]) -> Decisions:
        """A signal for each watched pair. They are the first of the readings."""
        count, readings = len(pairs), self.readings
        signals = Decisions.blank(pairs, Choice.WAIT, Reason.INSIDE_BAND)
        signals.numbers.update({name: values[:count] for name, values in self.numbers.items()})
        signals.decide(np.isnan(readings.spread[:count]), Choice.WAIT, Reason.STALE_PRICE)
        rows = (np.abs(self.z[:count]) > self.threshold[:count]).nonzero()[0]
        if len(rows):
            self._weigh_entries(signals, rows)
        if self.rule.failed:
            failed = [row for row in self.rule.failed if row < count]
            signals.decide(failed, Choice.WAIT, Reason.RULE_FAILED)
        return signals

    def exits(self, trades: Sequence[Trade]) -> Decisions:
        """A signal for each held trade. Its loss and its time limit are the portfolio's affair."""
        readings, stops, history = self.readings, self.parameters.stops, self.history
        rows = np.array([readings.pair.rows[trade.pair] for trade in trades])
        signals = _holding(trades, history, Reason.NOT_CONVERGED)
        signals.numbers.update({name: values[rows] for name, values in self.numbers.items()})
        stale_days = readings.stale_days[rows]
        # How far the observed spread still is from the centre, on the side where the trade began.
        rich = -signals.sides if self.parameters.signal.direction == "revert" else signals.sides
        stretch = rich * ((readings.spread - self.centre) / self.width)[rows]
        to_exit = stretch - self.rule.ask("exit", readings, rows)[rows]
        signals.numbers.update(
            to_exit=to_exit,
            stale_days=stale_days,
            jumped=readings.jumped[rows],
        )

        if stops.retest_z is not None:
            for row in (np.abs(signals.numbers["z"]) > stops.retest_z).nonzero()[0].tolist():
                if not (to_exit[row] <= 0 or stale_days[row]):
                    self._retest(signals, row)
        signals.decide(to_exit <= 0, Choice.EXIT, Reason.CONVERGED)
        if self.rule.failed:
            signals.decide(np.isin(rows, list(self.rule.failed)), Choice.HOLD, Reason.RULE_FAILED)
        # Neither of the rule's two ways out depends on the other's working.
        is_stopped = self.rule.ask("stop", readings, rows)[rows] == 1
        if is_stopped.any():
            signals.decide(is_stopped & signals.chose(Choice.HOLD), Choice.EXIT, Reason.RULE_STOP)
        _mind_stale_prices(signals, trades, history, np.isnan(readings.spread[rows]))
        return signals

    def _weigh_entries(self, signals: Decisions, rows: Integers) -> None:
        """Each of these pairs is beyond its threshold. The first objection to it is recorded."""
        readings, rule, settings = self.readings, self.rule, self.parameters.signal
        z, width, stop = self.z[rows], self.width[rows], self.parameters.stops.retest_z
        rich = np.sign(z)
        signals.sides[rows] = -rich if settings.direction == "revert" else rich
        exit_level = rule.ask("exit", readings, rows)[rows]
        stretch = rich * (readings.spread[rows] - self.centre[rows])
        way_back = stretch if rule.rolling else stretch - exit_level * width
        round_trip = readings.round_trip[rows]
        signals.note(rows, way_back=way_back, round_trip=round_trip)

        objections = {
            Reason.STALE_PRICE: readings.stale_days[rows] > 0,
            Reason.SUSPECT_PRICE: readings.jumped[rows] > 0,
            Reason.RULE_DECLINED: rule.ask("allows", readings, rows)[rows] == 0,
        }
        # The hedged spread has its own ratio, on which its band was measured.
        if self.parameters.sizing.by_hedge_ratio and self.parameters.spread.kind != "hedged":
            ratio = rule.ask("hedge_ratio", readings, rows)[rows]
            objections[Reason.LOPSIDED] = ~((ratio >= LEAST_HEDGE) & (ratio <= MOST_HEDGE))
            signals.note(rows, hedge_ratio=ratio)
        if stop is not None:
            objections[Reason.BEYOND_STOP] = np.abs(z) >= stop
        if settings.require_reversion:
            fitted = readings.B[rows]
            objections[Reason.NOT_REVERTING] = ~((fitted > 0) & (fitted < 1))
        if settings.min_gain is not None:
            objections[Reason.GAIN_TOO_SMALL] = way_back <= settings.min_gain * round_trip
        # A rolling band takes in old news by itself, and one who follows a move has no fear of it.
        if settings.news_volume and settings.direction == "revert" and not rule.rolling:
            quiet_z = z - news_moves(self.history, readings, rows, settings.news_volume) / width
            objections[Reason.NEWS] = rich * quiet_z <= self.threshold[rows]
            signals.note(rows, quiet_z=quiet_z)

        signals.decide(rows, Choice.ENTER, Reason.SIGNAL)
        for reason, holds in reversed(objections.items()):
            signals.decide(rows[holds], Choice.SKIP, reason)
        is_entry = signals.chose(Choice.ENTER)[rows]
        if len(entries := rows[is_entry]):
            max_days = rule.ask("max_days", readings, entries)[entries]
            to_exit = (stretch / width - exit_level)[is_entry]
            signals.note(entries, max_days=max_days, to_exit=to_exit)

    def _retest(self, signals: Decisions, row: int) -> None:
        selection = self.parameters.selection
        pvalue = retest(self.history, signals.pairs[row], selection)
        signals.note(row, pvalue=pvalue)
        if pvalue < selection.max_pvalue:
            signals.decide(row, Choice.HOLD, Reason.STILL_COINTEGRATED)
        else:
            signals.decide(row, Choice.EXIT, Reason.RETEST_STOP)


def joint_exits(trades: Sequence[Trade], history: History) -> Decisions:
    """Only whether each trade's prices are sound. Its worth is the portfolio's affair."""
    signals, column = _holding(trades, history, Reason.WORTH_KEEPING), history.columns.get
    columns = [column(p.y, -1) for p in signals.pairs] + [column(p.x, -1) for p in signals.pairs]
    bars = last_closes(history, np.array(columns), 2 * MAX_STALE_DAYS)
    close, stale_days, jumped = (part.reshape(2, -1) for part in bars[1:])
    signals.numbers.update(
        close_y=close[0],
        close_x=close[1],
        stale_days=np.maximum(*stale_days),
        jumped=np.maximum(*jumped),
    )
    for row in signals.numbers["jumped"].nonzero()[0].tolist():
        if not trades[row].deferred:
            signals.decide(row, Choice.HOLD, Reason.SUSPECT_PRICE)
    _mind_stale_prices(signals, trades, history, np.isnan(close[0] + close[1]))
    return signals


def _holding(trades: Sequence[Trade], history: History, reason: Reason) -> Decisions:
    signals = Decisions.blank([trade.pair for trade in trades], Choice.HOLD, reason)
    signals.sides[:] = [trade.side for trade in trades]
    signals.trade_ids[:] = [trade.id for trade in trades]
    entered = [trade.entered for trade in trades]
    ages = {day: history.days_since(day) for day in set(entered)}
    signals.numbers["age"] = np.array([ages[day] for day in entered], float)
    return signals


def _mind_stale_prices(
    signals: Decisions, trades: Sequence[Trade], history: History, is_unpriced: NDArray[np.bool_]
) -> None:
    stale_days = signals.numbers["stale_days"]
    for row in stale_days.nonzero()[0].tolist():
        # Where the history has no close at all, the book knows when it last saw one.
        days = _days_unmarked(trades[row], history) if is_unpriced[row] else stale_days[row]
        if days >= MAX_STALE_DAYS:
            signals.decide(row, Choice.EXIT, Reason.NO_PRICES)
        else:
            signals.decide(row, Choice.HOLD, Reason.STALE_PRICE)


def retest(history: History, pair: Pair, settings: SelectionSettings) -> float:
    """Engle-Granger's p-value on the latest formation window."""
    columns = [history.columns[pair.y], history.columns[pair.x]]
    closes = np.ascontiguousarray(fill_gaps(history.close[-settings.formation_days :, columns]).T)
    series: Floats = np.log(closes) if settings.log_prices else closes
    return float(cointegration_tests(series, [0], [1]).pvalue[0])


def _days_unmarked(trade: Trade, history: History) -> int:
    next_days = (lot.marked + timedelta(1) if lot.marked else trade.entered for lot in trade.lots)
    return history.days_since(min(next_days))
