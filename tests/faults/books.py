"""A book with one exit of each kind due, and a rule that fails on demand."""

import pytest

from tests.support.contexts import flat, prices_of, stretched

# Three trades open on day 1. A fourth is signalled from day 4 on, and a reset is due on day 4.
PRICES = prices_of(
    {
        "AAA": stretched([3, 3, -0.5, 0, 0, 0, 0, 0, 0]),
        "BBB": flat(9),
        "CCC": stretched([3, 3, 3, 8, 8, 8, 0, 0, 0], 31.0),
        "DDD": flat(9, 44.0),
        "EEE": stretched([3, 3, 3, 3, 3, 0, 0, 0, 0], 72.0),
        "FFF": flat(9, 27.0),
        "GGG": stretched([0, 0, 0, 3, 3, 3, 3, 3, 3], 18.0),
        "HHH": flat(9, 61.0),
    }
)
SETTINGS = {
    "selection.pairs": ["AAA/BBB", "CCC/DDD", "EEE/FFF", "GGG/HHH"],
    "selection.reset_days": 4,
    "signal.max_days": 4,
    "stops.max_loss": 0.05,
    "stops.retest_z": "off",
}
DUE = {"AAA/BBB": (3, "converged"), "CCC/DDD": (4, "loss_stop"), "EEE/FFF": (5, "time_limit")}
# Without its rule or its bars, nothing can know that AAA/BBB has converged.
DUE_BLIND = DUE | {"AAA/BBB": (5, "time_limit")}

RULE = """
from pathlib import Path

import bot


class Moody(bot.Rule):
    def {method}(self, *arguments):
        if Path(__file__).with_suffix(".fails").exists() and {condition}:
            {failure}
        return super().{method}(*arguments)
"""


def moody_rule(folder, method="band", failure="raise KeyError('oops')", condition="True"):
    """The rule's name, and the file that makes it fail for as long as it exists."""
    path = folder / "moody.py"
    path.write_text(RULE.format(method=method, failure=failure, condition=condition))
    return f"{path}:Moody", path.with_suffix(".fails")


def first_quick(*values):
    """Parameters of which only the first is in the quick suite."""
    return [values[0], *(pytest.param(value, marks=pytest.mark.slow) for value in values[1:])]


def exits(bot):
    return {pair: bot.exits().get(pair) for pair in DUE}
