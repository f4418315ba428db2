"""The morning's reading of each pair: its spread up to the last close, and the fitted model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from bot.core.pair import Pair
from bot.core.prints import SUSPECT_RATIO, is_jump
from bot.core.sections import SpreadSettings
from bot.market.history import History
from bot.stats.arrays import Floats, Integers
from bot.stats.kernels import kernel
from bot.stats.spread_model import fit_spreads
from bot.strategy.spreads import day_prices, spreads


class OpenTrade(NamedTuple):
    side: int  # +1 is long y and short x
    entered: date
    age: int  # in sessions
    entry_z: float | None
    # What its legs have gained, as a share of one, at each close from the one that signalled it.
    gains: Floats


class Reading(NamedTuple):
    """What a rule knows. The model is x[k+1] = A + B x[k] + C e, observed as x[k] + D w."""

    pair: Pair  # with the spread's mean and deviation over the formation window
    spreads: Floats  # the last closes' spreads, oldest first
    spread: float  # the last of them
    A: float
    B: float
    C: float
    D: float
    state: float  # the filtered x at the last close
    prediction: float  # of the last spread, from the day before
    innovation_deviation: float  # of that prediction
    round_trip: float  # the cost of four fills, in the spread's units
    close_y: float
    close_x: float
    stale_days: int  # sessions since both legs last had a real bar
    jumped: bool  # a leg's last close is suspect
    day: date  # the session being decided
    prices_y: Floats  # the closes behind `spreads`; a gap has the close before it
    prices_x: Floats
    volumes_y: Floats  # on the same days; NaN where unknown
    volumes_x: Floats
    trade: OpenTrade | None


NUMBERS = Reading._fields[Reading._fields.index("spread") : Reading._fields.index("day")]


class Basket:
    """Pairs that are read together, with their fields as arrays."""

    def __init__(self, pairs: Sequence[Pair], columns: Mapping[str, int]) -> None:
        self.pairs, self.history_columns = pairs, columns
        self.rows = {pair: row for row, pair in enumerate(pairs)}
        # pairs x (y, x); -1 for a symbol that the history lacks
        self.columns = np.array(
            [(columns.get(pair.y, -1), columns.get(pair.x, -1)) for pair in pairs], np.int64
        ).reshape(-1, 2)
        self.anchor_prices = np.array([(p.anchor_y, p.anchor_x) for p in pairs]).reshape(-1, 2)
        places = {day: place for place, day in enumerate({pair.anchor for pair in pairs})}
        self.anchors = list(places)
        self.anchor_of = np.array([places[pair.anchor] for pair in pairs], np.int64)
        self.hedge_ratio = np.array([pair.hedge_ratio for pair in pairs])
        self.mean = np.array([pair.mean for pair in pairs])
        self.deviation = np.array([pair.deviation for pair in pairs])


@dataclass(frozen=True, slots=True)
class Readings:
    """The numbers of `Reading` with an entry for each pair; NaN for one without prices.

    In a replay they are views of many mornings' arrays, so a user's code gets only copies.
    """

    pair: Basket
    spreads: Floats  # pairs x days
    spread: Floats
    A: Floats
    B: Floats
    C: Floats
    D: Floats
    state: Floats
    prediction: Floats
    innovation_deviation: Floats
    round_trip: Floats
    close_y: Floats
    close_x: Floats
    stale_days: Floats
    jumped: Floats
    per_return: Floats  # how far the spread moves when a leg gains 100%
    anchor_spread: Floats  # on the last day of the formation window
    prices: Floats | None = None  # (y, x) x pairs x days, for the one rule that needs them


Read = TypeVar("Read", covariant=True)


class Reader(Protocol[Read]):
    def __call__(self, history: History, basket: Basket, mornings: int) -> Sequence[Read]:
        """What is known after each of the history's last so many closes, oldest first."""

    def __hash__(self) -> int: ...


class BandReader(NamedTuple):
    spread: SpreadSettings
    cost: float  # of a fill
    days: int  # the closes in a reading
    rolling: bool  # cumulative returns count from the window's first day, not from the anchor

    def __call__(self, history: History, basket: Basket, mornings: int) -> list[Readings]:
        return _read(history, basket, self, mornings)


def _read(history: History, basket: Basket, reader: BandReader, mornings: int) -> list[Readings]:
    count, (settings, cost, days, rolling) = len(basket.pairs), reader
    anchor_rows = np.array([history.row(day) for day in basket.anchors], np.int64)
    scales = np.empty((count, 2))
    at_anchor = (history.printed, anchor_rows, basket.anchor_of, basket.anchor_prices)
    is_lacking = _scales(basket.columns, *at_anchor, scales)
    if not history.spiked.isdisjoint(basket.anchors):
        # An anchor's bar that has since turned into a spike is as good as missing.
        is_spike = np.isnan(history.close[anchor_rows[basket.anchor_of, None], basket.columns])
        scales[is_spike & (np.maximum(scales, 1 / scales) > SUSPECT_RATIO)] = np.nan
        is_lacking = True
    if is_lacking:
        _bridge_missing_anchors(history, basket, scales)
    # From here on there is a row for each morning and pair.
    legs, last = np.empty((2, mornings * count, days)), np.empty((2, mornings * count))
    stale_days, jumped = np.empty((2, mornings * count))
    _windows(history.close, history.printed, basket.columns, scales, legs, last, stale_days, jumped)

    y, x = legs
    origin = day_prices(y, x, 0) if rolling else np.tile(basket.anchor_prices, (mornings, 1))
    hedge_ratios = np.tile(basket.hedge_ratio, mornings)
    values, per_return = spreads(settings.kind, y, x, hedge_ratios, origin)
    anchors = basket.anchor_prices
    at_anchors = spreads(settings.kind, anchors[:, :1], anchors[:, 1:], basket.hedge_ratio, anchors)
    anchor_spread = at_anchors.values[:, 0]
    model = fit_spreads(values[:, -settings.fit_days :], settings.iterations)
    values.flags.writeable = False  # a sweep hands the same readings to many rules
    spread, round_trip = values[:, -1].copy(), 4 * cost * per_return
    return [
        Readings(
            pair=basket,
            spreads=values[rows],
            spread=spread[rows],
            A=model.A[rows],
            B=model.B[rows],
            C=model.C[rows],
            D=model.D[rows],
            state=model.state[rows],
            prediction=model.prediction[rows],
            innovation_deviation=model.innovation_deviation[rows],
            round_trip=round_trip[rows],
            close_y=last[0, rows],
            close_x=last[1, rows],
            stale_days=stale_days[rows],
            jumped=jumped[rows],
            per_return=per_return[rows],
            anchor_spread=anchor_spread,
        )
        for rows in (slice(n * count, (n + 1) * count) for n in range(mornings))
    ]


class Bars(NamedTuple):
    """Mornings x stocks."""

    closes: Floats  # with a third axis of days, and without gaps
    last: Floats
    stale_days: Floats
    jumped: Floats


def last_closes(history: History, columns: Integers, days: int, mornings: int = 1) -> Bars:
    """Single stocks' closes as a reading sees them. A column of -1 is a stock without any."""
    count = len(columns)
    closes, last = np.empty((1, mornings * count, days)), np.empty((1, mornings * count))
    stale_days, jumped = np.empty((2, mornings * count))
    source = (history.close, history.printed, columns.reshape(-1, 1), np.ones((count, 1)))
    _windows(*source, closes, last, stale_days, jumped)
    by_morning = (part.reshape(mornings, count) for part in (last, stale_days, jumped))
    return Bars(closes.reshape(mornings, count, days), *by_morning)


def leg_closes(history: History, basket: Basket, days: int) -> Floats:
    """(y, x) x pairs x days, in an array of its own."""
    return last_closes(history, basket.columns.T.ravel(), days).closes.reshape(2, -1, days)


def _bridge_missing_anchors(history: History, basket: Basket, scales: Floats) -> None:
    """Without the anchor day's bar, history is taken as not rewritten since.

    If the nearest bar is far from the anchor's price, it was: that bar then stands in.
    """
    for row, leg in np.argwhere(np.isnan(scales) & (basket.columns >= 0)).tolist():
        closes = history.close[:, basket.columns[row, leg]]
        if len(known := np.flatnonzero(~np.isnan(closes))):
            anchor = len(history.days) - history.days_since(basket.pairs[row].anchor)
            nearest = closes[known[np.abs(known - anchor).argmin()]]
            stored = basket.anchor_prices[row, leg]
            scales[row, leg] = stored / nearest if is_jump(nearest, stored) else 1.0


@kernel
def _scales(
    columns: Integers,
    closes: Floats,
    anchor_rows: Integers,
    anchor_of: Integers,
    anchor_prices: Floats,
    scales: Floats,
) -> bool:
    """What brings each leg back to its price on the anchor day. True if any is unknown."""
    is_lacking = False
    for pair in range(len(columns)):
        row = anchor_rows[anchor_of[pair]]
        for leg in range(2):
            column = columns[pair, leg]
            close = closes[row, column] if row >= 0 and column >= 0 else math.nan
            scales[pair, leg] = anchor_prices[pair, leg] / close
            is_lacking |= math.isnan(close)
    return is_lacking


@kernel
def _windows(
    closes: Floats,
    printed: Floats,
    columns: Integers,
    scales: Floats,
    legs: Floats,
    last: Floats,
    stale_days: Floats,
    jumped: Floats,
) -> None:
    """Each leg's last closes, rescaled. A gap gets the close before it, or else the first one.

    A window's own last close is as printed: the next one, which may disprove it, has not come.
    """
    _, rows, days = legs.shape
    for row in range(rows):
        pair, later_mornings = row % len(columns), (rows - 1 - row) // len(columns)
        start = len(closes) - later_mornings - days
        stale_days[row] = jumped[row] = 0
        for leg in range(len(legs)):
            column, scale = columns[pair, leg], scales[pair, leg]
            close = before = math.nan
            stale = 0
            for day in range(days):
                seen = math.nan
                if start >= 0 and column >= 0:
                    seen = (
                        closes[start + day, column]
                        if day < days - 1
                        else printed[start + day, column]
                    )
                before, stale = close, stale + 1
                if not math.isnan(seen):
                    if math.isnan(close):
                        legs[leg, row, :day], before = seen * scale, seen
                    close, stale = seen, 0
                legs[leg, row, day] = close * scale
            last[leg, row] = close
            stale_days[row] = max(stale_days[row], stale)
            if close / before > SUSPECT_RATIO or close / before * SUSPECT_RATIO < 1:
                jumped[row] = 1
