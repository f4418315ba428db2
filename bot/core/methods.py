"""How the settings differ between the two portfolio methods. `sections` has the joint defaults."""

INDEPENDENT_DEFAULTS: dict[str, object] = {
    "clustering.method": "optics",
    "clustering.components": 15.0,
    "selection.reset_days": 63,
    "selection.max_pvalue": 0.05,
    "selection.rank": "correlation",
    "selection.max_pairs": 40,
    "selection.max_per_symbol": 3,
    "signal.news_volume": 3.0,
    "signal.max_days": 40,
    "sizing.leg": 0.025,
    "risk.max_net": None,
}

JOINT_ONLY = ("portfolio.risk", "portfolio.factors")
INDEPENDENT_ONLY = (
    "selection.test",
    "selection.quiet_state",
    "spread.kind",
    "signal.rule",
    "signal.params",
    "signal.exit",
    "signal.window",
    "signal.direction",
    "signal.require_reversion",
    "signal.min_gain",
    "stops.retest_z",
    "sizing.equal_capital",
    "sizing.by_hedge_ratio",
)
# Settings that give one of these, and no portfolio.method, are asking for the independent one.
SUGGESTS_INDEPENDENT = (*INDEPENDENT_ONLY, "clustering.min_samples", "clustering.standardise")
