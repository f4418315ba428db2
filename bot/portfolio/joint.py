"""The whole book at once: a trade opens or closes if that is worth its risk and its cost.

One pass: the stops, then the exits and the entries, each best first. All is weighed at the last
closes and on the book's own equity, so an exit needs no quote and nothing from the account.

The hurdle is a *toll* on what a change adds to the net orders, and a *rent* on its gross lots.
Signals mark sound pairs NOT_WORTH and sound trades WORTH_KEEPING, which stands unless changed here.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bot.core.decision import CODES, NO_DECISION, OVERLAP_FACTORS, OVERLAP_X, OVERLAP_Y, Choice
from bot.core.forecast import BookForecast, Forecast, StockModel
from bot.core.money import dollars
from bot.core.reasons import Reason
from bot.core.sections import TradeParameters
from bot.core.trade import Trade
from bot.portfolio.draft import Draft
from bot.portfolio.search import Changes, Flags, Floats, Integers, Search
from bot.portfolio.sizing import nearest_shares

BP = 1e-4
# The Sharpe ratio that forecasts reach grows as the root of the number of stocks. These turn a
# target for risk into the aversion and the leg that reach it.
AVERSION, LEGS_A_TARGET, LARGEST_LEG = 0.05, 2.0, 0.05
# Under this many dollars, whole shares undo what fine legs gain. Such legs are up to doubled.
FINE_LEG_DOLLARS = 800
# A fill's cost is spread over the days that the gain lasts, and dearer fills make longer trades.
TOLL, USUAL_FILL_BPS = 1.0 * BP, 5.0
RENT = 0.2 * BP  # without it, lots that cancel each other would fill the gross limit
USUAL_ENTRY = 2.0


class Appetite(NamedTuple):
    aversion: float
    leg: float
    toll: float  # on net orders
    entry_rent: float

    @classmethod
    def of(
        cls, parameters: TradeParameters, stocks: int, capital: float, max_symbol: float | None
    ) -> Self:
        target, breadth = parameters.portfolio.risk, math.sqrt(stocks)
        toll = TOLL * math.sqrt(max(parameters.costs.fill_bps, 1) / USUAL_FILL_BPS)
        fine = LEGS_A_TARGET * target / breadth
        leg = min(max(fine, FINE_LEG_DOLLARS / max(capital, 1)), 2 * fine)
        return cls(
            aversion=AVERSION * breadth / target,
            leg=parameters.sizing.leg or min(leg, LARGEST_LEG, (max_symbol or math.inf) / 2),
            toll=toll,
            entry_rent=RENT + (parameters.signal.entry / USUAL_ENTRY - 1) * (toll + RENT),
        )


def joint(draft: Draft, model: StockModel, forecast: Forecast) -> BookForecast | None:
    """After a change to another method, it only sees its own trades out."""
    parameters = draft.settings.parameters
    if not parameters.is_joint:
        own = (t.parameters for t in draft.trades.values() if t.parameters.is_joint)
        parameters = next(own, parameters)
    if not parameters.is_joint or draft.holdings.equity <= 0:
        return None
    capital, max_symbol = dollars(draft.holdings.state.capital), draft.settings.risk.max_symbol
    appetite = Appetite.of(parameters, len(model.symbols), capital, max_symbol)
    book = _JointBook(draft, model, forecast, appetite)
    book.close_unwanted()
    if draft.signals.reset and draft.signals.reset.is_joint:
        draft.drop_taken_pairs()
        book.open_wanted()
    search, equity = book.search, draft.holdings.equity
    return BookForecast(
        day=draft.signals.day,
        equity=equity,
        gain=equity * float(search.weights @ forecast.gain),
        risk=equity * math.sqrt(max(search.variance, 0)),
        factor_pnl=book.factor_pnl,
    )


def reweighed(
    book: BookForecast, draft: Draft, model: StockModel, forecast: Forecast
) -> BookForecast:
    """For the trades that a sizer made of the proposed ones."""
    legs, lots = _lots([trade for trade in draft.trades.values() if trade.is_held], model)
    held = np.bincount(legs.ravel(), lots.ravel(), len(model.symbols) + 1)[:-1]
    variance = ((held @ model.loadings) ** 2).sum() + model.own_variance @ held**2
    return book.replace(gain=float(held @ forecast.gain), risk=math.sqrt(variance))


class _JointBook:
    def __init__(
        self, draft: Draft, model: StockModel, forecast: Forecast, appetite: Appetite
    ) -> None:
        self.draft, self.model, self.appetite = draft, model, appetite
        self.equity, count = draft.holdings.equity, len(model.symbols)
        trades = [trade for trade in draft.holdings.trades.values() if trade.is_held]
        self.trades = trades
        self.columns = {trade.id: column for column, trade in enumerate(trades)}
        self.legs, self.lots = _lots(trades, model)
        self.lots /= self.equity
        # A stock that the model lacks has the last place, which is then dropped.
        weights = np.bincount(self.legs.ravel(), self.lots.ravel(), count + 1)[:count].astype(float)
        self.factor_pnl = self.equity * float(weights @ forecast.factor_return)
        self.search = Search(model, forecast.gain, weights, appetite.aversion)
        for trade in draft.changed.values():
            if not trade.is_held:
                self._remove(self.columns[trade.id])

    def close_unwanted(self) -> None:
        draft, held, search = self.draft, self.draft.held, self.search
        rows = np.flatnonzero(held.codes == CODES[Choice.HOLD, Reason.WORTH_KEEPING])
        columns = np.array([self.columns[n] for n in held.trade_ids[rows].tolist()], np.int64)
        is_known = (self.legs[:, columns] < len(self.model.symbols)).all(axis=0)
        for row, column in zip(rows[~is_known].tolist(), columns[~is_known].tolist(), strict=True):
            # Between resets, a stock that the model lacks has only changed its name.
            is_due = draft.signals.day == self.model.day or self.trades[column].deferred
            if is_due and draft.close(row, Reason.LEFT_UNIVERSE):
                self._remove(column)
        if not is_known.any():
            return
        rows, columns = rows[is_known], columns[is_known]
        legs = self.legs.take(columns, axis=1)
        exits = Changes(legs, -self.lots.take(columns, axis=1), self.model.covariances(legs))
        is_undecided, toll = np.ones(len(rows), bool), self.appetite.toll
        worths = np.empty((3, len(rows)))
        while (best := search.ranked(exits, toll, -RENT, is_undecided, worths)) and (
            not draft.holdings.is_retry
        ):
            is_undecided[n := best[0]] = False
            if draft.close(rows.item(n), Reason.NOT_WORTH_KEEPING):
                self._remove(columns.item(n))
        gain, risk, traded = worths / BP
        held.note(rows, gain=-gain, risk=-risk, hurdle=toll * traded - RENT / BP)

    def open_wanted(self) -> None:
        watched, search, (_, leg, toll, rent) = self.draft.watched, self.search, self.appetite
        is_undecided = watched.codes == CODES[Choice.WAIT, Reason.NOT_WORTH]
        worths = np.full((3, len(is_undecided)), np.nan)
        while best := search.ranked(
            entries := search.best_way(leg), toll, rent, is_undecided, worths
        ):
            for row in best:  # a pair that does not open leaves the others' worths as they are
                is_undecided[row] = False
                if self._open(row, entries.weights.item(0, row) > 0, worths):
                    break
        gain, risk, traded = worths
        hurdle = toll * traded + rent
        sides = np.sign(entries.weights[0]) * self.model.orientation
        watched.sides[is_undecided] = sides[is_undecided]
        watched.note_all(gain=gain / BP, risk=risk / BP, hurdle=hurdle / BP)
        self._note_overlaps(entries, is_undecided, gain - risk - hurdle)
        watched.sides[watched.codes == NO_DECISION] = 0

    def _open(self, row: int, is_long: bool, worths: Floats) -> bool:
        """In whole shares, if it is still worth it in those. They go into `worths`."""
        draft, watched, (_, leg, toll, rent) = self.draft, self.draft.watched, self.appetite
        turn = self.model.orientation.item(row)
        watched.sides[row] = turn if is_long else -turn
        if not draft.is_free(row):
            return False
        pair, prices = watched.pairs[row], draft.conditions.prices
        price_y, price_x = prices[pair.y], prices[pair.x]
        counts = nearest_shares(leg * self.equity, price_y, price_x)
        first, second = (counts[0] * price_y, counts[1] * price_x)[::turn]  # as in the model
        signed_equity = self.equity if is_long else -self.equity
        weights = first / signed_equity, -second / signed_equity
        gain, risk, traded = worths[:, row] = self.search.worths_of_pair(row, *weights)
        if gain - risk <= toll * traded + rent:
            watched.decide(row, Choice.SKIP, Reason.TOO_LUMPY)
        elif draft.open(row, leg * self.equity, counts):
            watched.decide(row, Choice.ENTER, Reason.WORTH_OPENING)
            self.search.apply(self.model.legs[:, row].tolist(), weights)
            return True
        return False

    def _note_overlaps(self, entries: Changes, is_waiting: Flags, surplus: Floats) -> None:
        """For the pairs that would open in an empty book, the largest part of what stops them."""
        search, size = self.search, 2 * self.appetite.leg
        # The part of each entry's risk that comes from what the book already holds.
        load = (entries.weights * search.risk[entries.legs]).sum(axis=0) / size
        rows = np.flatnonzero(is_waiting & (surplus + load > 0))
        own = entries.weights[:, rows] * search.own_risk[entries.legs[:, rows]] / size
        largest = np.array([*own, load[rows] - own.sum(axis=0)]).argmax(axis=0)
        is_y = (largest == 0) == (self.model.orientation[rows] > 0)
        overlap = np.where(largest == 2, OVERLAP_FACTORS, np.where(is_y, OVERLAP_Y, OVERLAP_X))
        self.draft.watched.decide(rows, Choice.WAIT, Reason.OVERLAP)
        self.draft.watched.note(rows, overlap=overlap)

    def _remove(self, column: int) -> None:
        self.search.apply(self.legs[:, column].tolist(), (-self.lots[:, column]).tolist())


def _lots(trades: list[Trade], model: StockModel) -> tuple[Integers, Floats]:
    """Each trade's long leg and its short one: their places in the model, and their dollars."""
    lots = [lot for trade in trades for lot in trade.lots[:: trade.side]]
    place, unknown = model.places.get, len(model.symbols)
    legs = np.array([place(lot.symbol, unknown) for lot in lots], np.int64)
    values = np.array([lot.target * lot.scale * (lot.believed or lot.mark) for lot in lots])
    return legs.reshape(-1, 2).T.copy(), values.reshape(-1, 2).T.copy()
