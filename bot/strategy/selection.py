"""A reset's choice of pairs: test, filter, rank, and take the best."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from bot.core.pair import FATES, LEAST_HEDGE, MOST_HEDGE, Candidate, Pair, Reset, Screening
from bot.core.reasons import Reason
from bot.core.settings import Settings
from bot.stats.arrays import Floats
from bot.stats.cointegration import cointegration_tests
from bot.stats.spread_model import fit_spreads
from bot.strategy.clusters import Clusters, Indices
from bot.strategy.filters import spread_filters
from bot.strategy.selectors import Offer
from bot.strategy.spreads import day_prices, spreads
from bot.strategy.universe import Universe

PAIRS_AT_ONCE = 10_000  # bounds the memory that spreads take
# The numbers of this many pairs are stored with a reset; fewer where resets come often.
CANDIDATES_KEPT, CANDIDATES_A_SESSION = 1000, 20
FLAT_SPREAD = 1e-9


def select_pairs(
    day: date,
    anchor: date,
    universe: Universe,
    clusters: Clusters,
    settings: Settings,
    offer: Offer | None = None,
) -> tuple[Reset, Screening]:
    """An `offer` from a selector or a file takes the place of the test and of the ranking."""
    sieve = _Sieve(universe, clusters, settings, offer)
    if offer:
        sieve.accept(offer)
    elif settings.selection.pairs or settings.selection.test == "cointegration":
        sieve.test_cointegration()
    else:
        sieve.test_reversion()
    sieve.filter_spreads()
    if not offer:
        sieve.rank(anchor)
    sieve.orient()
    pairs = sieve.take_best(anchor)
    clustered = {} if offer else {"clustered": int((clusters.labels >= 0).sum())}
    funnel = universe.funnel | clustered | sieve.funnel
    screening = Screening(
        universe.excluded,
        universe.symbols,
        clusters.labels.tolist(),
        clusters.points.round(3).tolist(),
        sieve.fate_matrix(),
        sieve.candidates(),
    )
    return Reset(day, settings.fingerprint, funnel, pairs), screening


class _Sieve:
    """The pairs under test, as parallel arrays, and those of them that are still in."""

    def __init__(
        self, universe: Universe, clusters: Clusters, settings: Settings, offer: Offer | None
    ) -> None:
        self.symbols = universe.symbols
        self.closes = np.ascontiguousarray(universe.closes.T)
        self.selection, self.spread = settings.selection, settings.spread
        self.is_joint = settings.parameters.is_joint
        if offer:
            self.first, self.second = offer.first, offer.second
        elif self.selection.pairs:
            self.first, self.second = self._listed_pairs()
        else:
            self.first, self.second = clusters.pairs()
        self.deviations: Floats | None = None  # in place of those of the formation window
        count = len(self.first)
        self.remaining = np.arange(count)
        self.fates = np.full(count, FATES.index(Reason.OUTRANKED), dtype=np.uint8)
        self.pvalues, self.hedge_ratios = np.full(count, np.nan), np.ones(count)
        self.funnel = {"tested": count}
        if self.spread.kind == "hedged" and count:  # on logs, whatever the test is run on
            self.hedge_ratios = self._log_slopes()

    def accept(self, offer: Offer) -> None:
        if offer.listed is not None:
            self.funnel = {"tested": offer.listed, "in_universe": len(self.first)}
        # Engle-Granger decides nothing here. It is shown, for as many pairs as a screening keeps.
        self._measure(self.remaining[: self.selection.max_pairs + CANDIDATES_KEPT])
        if offer.hedge_ratio is not None:
            self.hedge_ratios = offer.hedge_ratio.copy()
        if self.spread.kind == "cumulative_return":
            self.deviations = offer.deviation
        elif self.spread.kind == "hedged":
            self._keep_positive_hedges()
            ratios = self.hedge_ratios[self.remaining]
            self._keep(
                (ratios >= LEAST_HEDGE) & (ratios <= MOST_HEDGE), Reason.LOPSIDED, "balanced"
            )

    def _measure(self, rows: Indices | slice) -> None:
        if len(self.first):
            series = np.log(self.closes) if self.selection.log_prices else self.closes
            tests = cointegration_tests(series, self.first[rows], self.second[rows])
            self.pvalues[rows] = tests.pvalue
            if self.spread.kind != "hedged":
                self.hedge_ratios[rows] = np.nan_to_num(tests.hedge_ratio)

    def test_cointegration(self) -> None:
        if not len(self.remaining):
            return
        self._measure(slice(None))
        if not self.selection.pairs:
            self._keep(
                self.pvalues < self.selection.max_pvalue, Reason.NOT_COINTEGRATED, "cointegrated"
            )
        if (rate := self.selection.false_discovery) is not None:
            from scipy.stats import false_discovery_control  # slow to import, and seldom used

            adjusted = false_discovery_control(self.pvalues)
            self._keep(adjusted[self.remaining] <= rate, Reason.FALSE_DISCOVERY, "true_discoveries")
        # The joint portfolio has no use for the ratio, and weighs each pair by its own speed.
        if not (self.selection.pairs or self.is_joint) or self.spread.kind == "hedged":
            self._keep_positive_hedges()

    def test_reversion(self) -> None:
        if self.spread.kind == "hedged":
            self._keep_positive_hedges()
        reverts, is_quiet = np.zeros((2, len(self.first)), dtype=bool)
        for batch in self._batches():
            window = self._spreads(batch, self.spread.fit_days, origin=0)
            fit = fit_spreads(window, self.spread.iterations)
            reverts[batch], is_quiet[batch] = (fit.B > 0) & (fit.B < 1), fit.C < fit.D
        self._keep(reverts[self.remaining], Reason.NOT_REVERTING, "reverting")
        if self.selection.quiet_state:
            self._keep(is_quiet[self.remaining], Reason.STATE_NOISIER, "quiet_state")

    def filter_spreads(self) -> None:
        for fate, passes in spread_filters(self.selection).items():
            passed = np.zeros(len(self.first), dtype=bool)
            for batch in self._batches():
                passed[batch] = passes(self._spreads(batch))
            self._keep(passed[self.remaining], fate, fate.value)

    def rank(self, anchor: date) -> None:
        remaining = self.remaining
        if self.selection.rank == "correlation":
            scores = -self._correlations(remaining)
        elif self.selection.rank == "pvalue":
            scores = self.pvalues[remaining]
        else:  # fresh lots for each reset, or the same places in the alphabet would keep winning
            lots = np.random.default_rng([self.selection.seed, anchor.toordinal()])
            scores = lots.random(len(remaining))
        self.remaining = remaining[np.argsort(scores, kind="stable")]

    def orient(self) -> None:
        """A pair is named in alphabetical order, whichever way round it was tested."""
        places = np.argsort(np.argsort(np.array(self.symbols, dtype=str)))
        turn = places[self.first] > places[self.second]
        self.first, self.second = np.where(
            turn, [self.second, self.first], [self.first, self.second]
        )
        np.reciprocal(
            self.hedge_ratios, out=self.hedge_ratios, where=turn & (self.hedge_ratios != 0)
        )

    def take_best(self, anchor: date) -> list[Pair]:
        pairs: list[Pair] = []
        uses = [0] * len(self.symbols)
        most_uses = None if self.selection.is_listed else self.selection.max_per_symbol
        for index, y, x, mean, deviation in self._bands():
            if most_uses and max(uses[y], uses[x]) >= most_uses:
                fate = Reason.SYMBOL_FULL
            elif not deviation > FLAT_SPREAD:
                fate = Reason.FLAT_SPREAD
            else:
                fate = Reason.CHOSEN
                uses[y] += 1
                uses[x] += 1
                anchors = self.closes.item(y, -1), self.closes.item(x, -1)
                band = self.hedge_ratios.item(index), mean, deviation
                pairs.append(Pair(self.symbols[y], self.symbols[x], anchor, *anchors, *band))
            self.fates[index] = FATES.index(fate)
            if len(pairs) == self.selection.max_pairs:
                break
        self.funnel["chosen"] = len(pairs)
        return pairs

    def fate_matrix(self) -> bytes:
        matrix = np.zeros((len(self.symbols),) * 2, dtype=np.uint8)
        matrix[self.first, self.second] = self.fates
        return matrix.tobytes()

    def candidates(self) -> list[Candidate]:
        """The numbers of the chosen pairs, then of the next in rank, then of the nearest misses."""
        most = min(CANDIDATES_KEPT, CANDIDATES_A_SESSION * self.selection.reset_days)
        is_chosen = self.fates[self.remaining] == FATES.index(Reason.CHOSEN)
        others = self.remaining[~is_chosen][:most]
        if len(others) < most:
            turned_down = np.delete(np.arange(len(self.first)), self.remaining)
            nearest = np.argsort(self.pvalues[turned_down])[: most - len(others)]
            others = np.concatenate([others, turned_down[nearest]])
        kept = np.concatenate([self.remaining[is_chosen], others])
        first, second = self.first[kept], self.second[kept]
        hedge_ratios = np.where(np.isnan(self.pvalues[kept]), np.nan, self.hedge_ratios[kept])
        numbers = np.array([self.pvalues[kept], hedge_ratios, self._correlations(kept)])
        columns = numbers.round(6).astype(object)
        columns[~np.isfinite(numbers)] = None
        names = [[self.symbols[index] for index in leg.tolist()] for leg in (first, second)]
        return list(map(Candidate, *names, *columns.tolist()))

    def _keep(self, passed: NDArray[np.bool_], fate: Reason, step: str) -> None:
        self.fates[self.remaining[~passed]] = FATES.index(fate)
        self.remaining = self.remaining[passed]
        self.funnel[step] = len(self.remaining)

    def _keep_positive_hedges(self) -> None:
        self._keep(self.hedge_ratios[self.remaining] > 0, Reason.NEGATIVE_HEDGE, "positive_hedge")

    def _batches(self, size: int = PAIRS_AT_ONCE) -> Iterator[Indices]:
        for start in range(0, len(self.remaining), size):
            yield self.remaining[start : start + size]

    def _bands(self) -> Iterator[tuple[int, int, int, float, float]]:
        """Each remaining pair's index, legs, and spread's mean and deviation, best first."""
        for batch in self._batches(min(4 * self.selection.max_pairs, PAIRS_AT_ONCE)):
            values = self._spreads(batch)
            deviations = values.std(1) if self.deviations is None else self.deviations[batch]
            columns = batch, self.first[batch], self.second[batch], values.mean(1), deviations
            yield from zip(*(column.tolist() for column in columns), strict=True)

    def _correlations(self, batch: Indices) -> Floats:
        """Of daily returns. NaN where a price is flat."""
        return _products(self._unit_returns, self.first[batch], self.second[batch])

    @cached_property
    def _unit_returns(self) -> Floats:
        returns = _centred(self.closes[:, 1:] / self.closes[:, :-1])
        with np.errstate(invalid="ignore"):
            return cast(Floats, returns / np.sqrt(np.vecdot(returns, returns))[:, None])

    def _log_slopes(self) -> Floats:
        logs = _centred(np.log(self.closes / self.closes[:, :1]))
        variances = np.vecdot(logs, logs)
        variances[variances == 0] = np.inf
        return cast(Floats, _products(logs, self.first, self.second) / variances[self.second])

    def _spreads(self, batch: Indices, days: int = 0, origin: int = -1) -> Floats:
        """Spreads over the last so many days, or all. The last day is the pairs' anchor."""
        y, x = self.closes[self.first[batch], -days:], self.closes[self.second[batch], -days:]
        hedge_ratios = self.hedge_ratios[batch]
        return spreads(self.spread.kind, y, x, hedge_ratios, day_prices(y, x, origin)).values

    def _listed_pairs(self) -> tuple[Indices, Indices]:
        index = {symbol: position for position, symbol in enumerate(self.symbols)}
        listed = {tuple(name.split("/")) for name in self.selection.pairs}
        found = sorted(sorted((index[y], index[x])) for y, x in listed if y in index and x in index)
        first, second = np.array(found, dtype=np.intp).reshape(-1, 2).T
        return first, second


def _centred(rows: Floats) -> Floats:
    return cast(Floats, rows - rows.sum(axis=1, keepdims=True) / max(rows.shape[1], 1))


def _products(rows: Floats, first: Indices, second: Indices) -> Floats:
    """The dot product of each two rows. For many, it is cheaper to form them all."""
    if len(first) <= 4 * len(rows):
        return cast(Floats, np.vecdot(rows[first], rows[second]))
    return (rows @ rows.T)[first, second]
