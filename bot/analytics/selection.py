"""What a reset concluded about one pair, read from its stored screening."""

import json
from datetime import date

from bot.core.pair import Candidate, Reset, Screening
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.words import counted

# The reason that each filter gives -> its settings
_LIMITS = {
    Reason.NOT_COINTEGRATED: ("max_pvalue",),
    Reason.FALSE_DISCOVERY: ("false_discovery",),
    Reason.HURST: ("max_hurst",),
    Reason.HALF_LIFE: ("min_half_life", "max_half_life"),
    Reason.CROSSINGS: ("min_crossings",),
    Reason.PASSAGE_TIME: ("max_passage_days",),
    Reason.SYMBOL_FULL: ("max_per_symbol",),
    Reason.OUTRANKED: ("max_pairs",),
}


class Fate(Record, frozen=True):
    reset: date
    reason: Reason
    why: str
    evidence: str = ""
    pvalue: float | None = None
    hedge_ratio: float | None = None
    correlation: float | None = None


def fate(reset: Reset, screening: Screening, y: str, x: str) -> Fate:
    """`y` comes before `x` in the alphabet, as in every pair that a reset tests."""
    absent = [symbol for symbol in (y, x) if symbol not in screening.symbols]
    if outside := {s: screening.excluded.get(s, Reason.NOT_LISTED) for s in absent}:
        why = "; ".join(f"{s} is outside the universe: {r.words}" for s, r in outside.items())
        return Fate(reset.day, outside[absent[0]], why)

    reason = screening.fate(y, x)
    found = next((one for one in screening.candidates if one.key == (y, x)), None)
    selection = json.loads(reset.fingerprint)["selection"]  # that day's, which may have changed
    if reason is Reason.NOT_TESTED:
        givers = [name for name in ("pairs", "pairs_file", "selector") if selection.get(name)]
        evidence = [f"selection.{name} does not list it" for name in givers]
        evidence = evidence or _clusters(screening, y, x)
    else:
        evidence = _numbers(found) if found else [_not_kept(reset, screening)]
        evidence += _rivals(reset, reason, y, x)
        limits = [name for name in _LIMITS.get(reason, ()) if selection[name] is not None]
        evidence += [f"selection.{name} = {selection[name]:g}" for name in limits]
    numbers = (found.pvalue, found.hedge_ratio, found.correlation) if found else ()
    return Fate(reset.day, reason, reason.words, "; ".join(evidence), *numbers)


def _clusters(screening: Screening, *symbols: str) -> list[str]:
    def place(symbol: str) -> str:
        label = screening.clusters[screening.symbols.index(symbol)]
        size = counted(screening.clusters.count(label), "stock")
        return f"{symbol} is in " + (f"cluster {label} ({size})" if label >= 0 else "no cluster")

    return [place(symbol) for symbol in symbols]


def _numbers(found: Candidate) -> list[str]:
    shown = [
        ("Engle-Granger p = ", found.pvalue, ".4f"),
        ("hedge ratio ", found.hedge_ratio, ".2f"),
        ("return correlation ", found.correlation, ".2f"),
    ]
    return [name + format(value, pattern) for name, value, pattern in shown if value is not None]


def _not_kept(reset: Reset, screening: Screening) -> str:
    kept, tested = len(screening.candidates), reset.funnel["tested"]
    return f"its numbers are not among the {kept:,} kept of {tested:,} pairs tested"


def _rivals(reset: Reset, reason: Reason, y: str, x: str) -> list[str]:
    if reason is Reason.CHOSEN:
        return [f"ranked {reset.ranks[y, x] + 1} of {len(reset.pairs)}"]
    if reason is Reason.SYMBOL_FULL:
        sharing = [pair.name for pair in reset.pairs if {y, x} & {pair.y, pair.x}]
        return [f"chosen instead: {', '.join(sharing)}"]
    return []
