"""How the settings differ between the two portfolio methods. `sections` has the joint defaults."""

from typing import Any, Self

from pydantic import model_validator

from bot.core.sections import Sections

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


class Defaulted(Sections):
    """Where a setting is not given, it has the default of the portfolio method."""

    @model_validator(mode="after")
    def _take_the_method_s_defaults(self) -> Self:
        if not self._is_given("portfolio.method"):
            suggested = any(map(self._is_given, SUGGESTS_INDEPENDENT))
            self._default_to("portfolio.method", "independent" if suggested else "joint")
        for name in INDEPENDENT_DEFAULTS:
            if not self._is_given(name):
                self._default_to(name, self.default(name))
        return self

    def _is_given(self, name: str) -> bool:
        section, key = name.split(".")
        return key in getattr(self, section).model_fields_set

    def default(self, name: str) -> Any:
        """Under this portfolio method."""
        section, key = name.split(".")
        if self.portfolio.method == "independent" and name in INDEPENDENT_DEFAULTS:
            return INDEPENDENT_DEFAULTS[name]
        return type(getattr(self, section)).model_fields[key].default

    def _default_to(self, name: str, value: object) -> None:
        """It still counts as not given, so that it follows a later change of method."""
        section, key = name.split(".")
        old = getattr(self, section)
        if getattr(old, key) != value:
            values = dict(old) | {key: value}
            vars(self)[section] = old.model_construct(set(old.model_fields_set), **values)
