"""What a reset concluded about one pair, read from its stored screening."""

import json
from typing import Any

from bot.core.pair import Reset, Screening
from bot.core.reasons import in_words
from bot.views.words import counted, number

# The verdict that each filter gives -> its settings
_LIMITS = {
    "not_cointegrated": ("max_pvalue",),
    "false_discovery": ("false_discovery",),
    "hurst": ("max_hurst",),
    "half_life": ("min_half_life", "max_half_life"),
    "crossings": ("min_crossings",),
    "passage_time": ("max_passage_days",),
    "symbol_full": ("max_per_symbol",),
    "outranked": ("max_pairs",),
}


def verdict(reset: Reset, screening: Screening, y: str, x: str) -> dict[str, Any]:
    """`y` comes before `x` in the alphabet, as in every pair that a reset tests."""
    places = {symbol: place for place, symbol in enumerate(screening.symbols)}
    found = next((c for c in screening.candidates if (c.y, c.x) == (y, x)), None)
    numbers = {
        name: getattr(found, name, None) for name in ("pvalue", "hedge_ratio", "correlation")
    }
    outside = {s: screening.excluded.get(s, "not_listed") for s in (y, x) if s not in places}
    if outside:
        reason = next(iter(outside.values()))
        why = "; ".join(f"{s} is outside the universe: {in_words(r)}" for s, r in outside.items())
        evidence = []
    else:
        reason = screening.fate(y, x)
        why = in_words(reason)
        # The settings of that day, which may have changed since.
        selection = json.loads(reset.fingerprint)["selection"]
        if reason == "not_tested":
            listed = ["selection.pairs does not list it"]
            evidence = listed if selection["pairs"] else _clusters(screening, y, x)
        else:
            evidence = _numbers(numbers) if found else [_not_kept(reset, screening)]
            evidence += _rivals(reset, reason, y, x)
            limits = [name for name in _LIMITS.get(reason, ()) if selection[name] is not None]
            evidence += [f"selection.{name} = {selection[name]:g}" for name in limits]
    words = {"reason": reason, "why": why, "evidence": "; ".join(evidence)}
    return {"reset": reset.day, **words, **numbers}


def _clusters(screening: Screening, *symbols: str) -> list[str]:
    def place(symbol: str) -> str:
        label = screening.clusters[screening.symbols.index(symbol)]
        size = counted(screening.clusters.count(label), "stock")
        return f"{symbol} is in " + (f"cluster {label} ({size})" if label >= 0 else "no cluster")

    return [place(symbol) for symbol in symbols]


def _numbers(numbers: dict[str, float | None]) -> list[str]:
    shown = [
        ("Engle-Granger p = ", numbers["pvalue"], ".4f"),
        ("hedge ratio ", numbers["hedge_ratio"], ".2f"),
        ("return correlation ", numbers["correlation"], ".2f"),
    ]
    return [name + number(value, pattern) for name, value, pattern in shown if value is not None]


def _not_kept(reset: Reset, screening: Screening) -> str:
    kept, tested = len(screening.candidates), reset.funnel["tested"]
    return f"its numbers are not among the {kept:,} kept of {tested:,} pairs tested"


def _rivals(reset: Reset, reason: str, y: str, x: str) -> list[str]:
    names = [pair.name for pair in reset.pairs]
    if reason == "chosen":
        return [f"ranked {names.index(f'{y}/{x}') + 1} of {len(names)}"]
    if reason == "symbol_full":
        sharing = [pair.name for pair in reset.pairs if {y, x} & {pair.y, pair.x}]
        return [f"chosen instead: {', '.join(sharing)}"]
    return []
