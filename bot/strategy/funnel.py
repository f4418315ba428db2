"""The steps of a reset's funnel, and what to do when one of them leaves nothing."""

from collections.abc import Mapping

# Step -> (what is counted after it, the way out when that is too few)
STEPS = {
    "eligible": (
        "eligible symbols",
        "check --symbols, universe.symbols, --membership and selection.pairs_file",
    ),
    "with_history": (
        "with enough history",
        "lower selection.formation_days or universe.min_coverage",
    ),
    "universe": ("most traded", "raise universe.size"),
    "clustered": ("in a cluster", 'set clustering.method = "none"'),
    "tested": ("pairs tested", 'set clustering.method = "none", or check your pairs or selector'),
    "in_universe": (
        "with both stocks in the universe",
        "give their prices, or raise universe.size",
    ),
    "balanced": ("with a hedge ratio from 0.2 to 5", "choose another spread.kind"),
    "cointegrated": ("cointegrated", "raise selection.max_pvalue, or give more symbols"),
    "true_discoveries": ("after false-discovery control", "raise selection.false_discovery"),
    "positive_hedge": ("with a positive hedge ratio", "raise selection.max_pvalue"),
    "reverting": ("with 0 < B < 1", "change spread.fit_days, or give more symbols"),
    "quiet_state": ("with C < D", "turn selection.quiet_state off"),
    "hurst": ("after the Hurst filter", "raise selection.max_hurst"),
    "half_life": ("after the half-life filter", "widen selection.min_half_life and max_half_life"),
    "crossings": ("after the crossings filter", "lower selection.min_crossings"),
    "passage_time": ("after the passage-time filter", "raise selection.max_passage_days"),
    "chosen": ("pairs chosen", "give symbols whose prices move"),
}
SYMBOL_STEPS = ("eligible", "with_history", "universe", "clustered")


def why_empty(funnel: Mapping[str, int]) -> str | None:
    """The step that left no pair, and the setting to change. None if some were chosen."""
    for step, count in funnel.items():
        if count < (2 if step in SYMBOL_STEPS else 1):
            counted, way_out = STEPS[step]
            return f"no pairs: the funnel empties at step {step} ({count} {counted}); {way_out}"
    return None
