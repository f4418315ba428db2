"""Which stocks a reset may choose from."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np

from bot.core.errors import InputError
from bot.core.pair import Reset
from bot.core.reasons import Reason
from bot.core.sections import MAX_UNIVERSE, UniverseSettings
from bot.core.settings import Settings
from bot.core.symbols import some
from bot.market.history import History, fill_gaps, medians
from bot.market.pair_lists import own_symbols
from bot.stats.arrays import Floats
from bot.stats.clustering import principal_components

MISSING_NAMED = 10
# Stocks are halted and delisted one at a time. A larger share without bars is a hole in the feed.
LARGEST_GAP = 0.2
RISK_CLIP = 0.15  # of daily log returns: one crash is not a year's story


@dataclass(frozen=True)
class Universe:
    symbols: list[str]  # in the order that decides ties, and which stock a test regresses on which
    closes: Floats  # days x symbols, without gaps
    excluded: dict[str, Reason]
    funnel: dict[str, int]
    _places: dict[int | float, Floats] = field(default_factory=dict)

    @cached_property
    def returns(self) -> Floats:
        return daily_returns(self.closes, RISK_CLIP)

    def places(self, components: int | float) -> Floats:
        """Each stock's, by `principal_components`. The clusters and the risk model share them."""
        if components not in self._places:
            found = principal_components(self.returns, components, standardise=True)
            self._places[components] = found
        return self._places[components]


def daily_returns(closes: Floats, clip: float) -> Floats:
    return np.clip(np.log(closes[1:] / closes[:-1]), -clip, clip)


def eligible(candidates: Collection[str], settings: Settings, day: date | None = None) -> set[str]:
    """The market's candidates, narrowed to the user's own pairs or symbols."""
    wanted = own_symbols(settings, day)
    return set(candidates) if wanted is None else set(wanted).intersection(candidates)


def refuse_missing(known: Collection[str], settings: Settings) -> None:
    """A symbol that the user named and the prices lack would silently never trade."""
    if missing := [symbol for symbol in own_symbols(settings) or () if symbol not in known]:
        setting = "selection.pairs" if settings.selection.pairs else "universe.symbols (--symbols)"
        setting = str(settings.selection.pairs_file or setting)
        raise InputError(f"the prices lack {some(missing, MISSING_NAMED)}, named in {setting}")


def why_incomplete(universe: Universe, last: Reset | None) -> str | None:
    """What suggests that the prices are not all there yet."""
    late = sum(reason is Reason.NO_LAST_BAR for reason in universe.excluded.values())
    priced, listed = universe.funnel["with_history"], universe.funnel["eligible"]
    if late > max(1, LARGEST_GAP * (late + priced)):
        return f"{late} of {late + priced} stocks lack the last session's bar"
    if last and last.funnel["eligible"]:
        expected = listed * last.funnel["with_history"] / last.funnel["eligible"]
        if expected - priced > max(2, LARGEST_GAP * expected):
            return f"only {priced} stocks have enough bars, where about {expected:.0f} should"
    return None


def choose_universe(
    history: History, candidates: Collection[str], days: int, settings: UniverseSettings
) -> Universe:
    """The most traded of the candidates that have bars for the last `days` sessions."""
    barred = [symbol for symbol in settings.exclude if symbol in candidates]
    candidates = set(candidates).difference(barred)
    known = sorted(history.columns.keys() & candidates)
    symbols = np.array(known, dtype=object)
    columns = np.array([history.columns[symbol] for symbol in known], dtype=int)
    closes = history.close[-days:, columns]
    has_bar = ~np.isnan(closes)

    reasons = np.full(len(symbols), "", dtype=object)
    reasons[~has_bar[-1:].any(axis=0)] = Reason.NO_LAST_BAR
    reasons[has_bar.sum(axis=0) < settings.min_coverage * days - 1e-9] = Reason.FEW_BARS
    covered = np.flatnonzero(reasons == "")
    if len(covered) > settings.size:
        dollars = history.volume[-days:, columns]  # a copy, worked on in place to spare memory
        dollars *= closes
        turnover = medians(np.fmax(dollars, 0, out=dollars))[covered]
        # Without volumes there is nothing to rank by, and the alphabet is no substitute.
        if turnover.any():
            reasons[covered[np.argsort(-turnover, kind="stable")[settings.size :]]] = (
                Reason.THINLY_TRADED
            )

    kept = reasons == ""
    if kept.sum() > MAX_UNIVERSE:
        raise InputError(
            f"{kept.sum():,} stocks have no volumes to be ranked by, and a universe holds at most "
            f"{MAX_UNIVERSE:,}: give volumes, or choose with --symbols"
        )
    excluded = dict.fromkeys(sorted(candidates.difference(history.columns)), Reason.FEW_BARS)
    excluded |= zip(symbols[~kept].tolist(), reasons[~kept], strict=True)
    excluded |= dict.fromkeys(barred, Reason.EXCLUDED)
    funnel = {
        "eligible": len(candidates),
        "with_history": len(covered),
        "universe": int(kept.sum()),
    }
    return Universe(symbols[kept].tolist(), fill_gaps(closes[:, kept]), excluded, funnel)
