"""The settings as a whole. `sections` defines each one."""

from functools import cached_property
from typing import Any, Self

from pydantic import model_validator

from bot.core.coherence import objection
from bot.core.methods import Defaulted
from bot.core.sections import TradeParameters


class Settings(Defaulted):
    @model_validator(mode="after")
    def _refuse_nonsense(self) -> Self:
        if message := objection(self):
            raise ValueError(message)
        return self

    @cached_property
    def parameters(self) -> TradeParameters:
        """What a trade that opens now would keep."""
        return TradeParameters(
            **{name: getattr(self, name) for name in TradeParameters.model_fields}
        )

    @cached_property
    def fingerprint(self) -> str:
        """The settings that shape a reset. When they change, a new one is due."""
        shaping: dict[str, Any] = dict.fromkeys(
            ("universe", "clustering", "selection", "spread"), True
        )
        if self.parameters.is_joint:
            shaping |= {"portfolio": {"factors"}, "signal": {"news_volume"}}
        # An empty list is left out, so that the resets stored before it existed still hold.
        unset = None if self.universe.exclude else {"universe": {"exclude"}}
        return self.model_dump_json(include=shaping, exclude=unset)
