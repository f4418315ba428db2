"""What produced a run's results: its sources, its assumptions and its settings."""

import re
import shlex
from importlib.metadata import version
from typing import Any

from bot.core.config import as_settings, public_values
from bot.core.methods import INDEPENDENT_ONLY, JOINT_ONLY
from bot.core.records import BotState
from bot.core.settings import Settings

# These sections change no result.
_HOUSEKEEPING = ("alerts.", "dashboard.", "backups.", "account.name")
_METHOD = "portfolio.method"


def assumptions(state: BotState) -> list[str]:
    settings = state.settings
    if state.mode == "paper":
        fills = [
            "Fills are the paper broker's, which has no market impact and no queue. Their cost is "
            "their distance from the quote's midpoint.",
            "Dividends and borrow are booked here even where the paper account leaves them out.",
        ]
    else:
        fills = [
            "Orders fill in full at that day's open, or at its close where the prices have no "
            f"opens, and lose {settings['costs.fill_bps']:g} basis points. There is no other "
            "market impact.",
            "Every stock can be sold short, and no short is recalled.",
            "Prices are taken as adjusted for splits and dividends, so none are booked.",
        ]
    return [
        "Each morning's decisions use closes up to the day before. Stops are checked then too.",
        *fills,
        f"Net shorts cost {100 * settings['costs.borrow_rate']:g}% a year to borrow.",
        "Shares are whole, and open trades are valued at the last close.",
        "Cash earns no interest and there are no taxes. Sharpe ratios subtract no risk-free rate.",
        "The Sharpe ratio's interval takes days as independent and these settings as the only "
        "ones tried.",
    ]


def settings_rows(state: BotState) -> list[tuple[str, str, bool]]:
    """(name, value, whether it differs from the default)"""
    changes = _changes(state)
    return [
        (name, _off(name) if value is None else _as_typed(value), name in changes)
        for name, value in _in_use(state).items()
    ]


def origin(
    state: BotState, days: tuple[str | None, str | None], orders_hash: str | None
) -> dict[str, str]:
    """What it takes to get these results again, and to know that they are the same."""
    words: list[str] = ["run" if state.mode == "paper" else state.mode]
    if state.mode == "replay":
        prices, universe, benchmark = map(state.source.get, ("prices", "universe", "benchmark"))
        words += _files(prices) or ["PRICES"]
        words += [word for name in _files(universe) for word in ("--membership", name)]
        words += [word for name in _files(benchmark) for word in ("--benchmark", name)]
        words += ["--start", days[0], "--end", days[1]] if days[0] and days[1] else []
    for name, value in ({_METHOD: state.settings[_METHOD]} | _changes(state)).items():
        words += ["--set", f"{name}={_as_typed(value).replace(', ', ',')}"]
    found = {"command": shlex.join(["pairsbot", *words]), "version": version("pairsbot")}
    return found | ({"orders hash": orders_hash} if orders_hash else {})


def _files(source: str | None) -> list[str]:
    """None where a source is described in words, and not by its files' names."""
    names = (source or "").split(", ")
    return names if all(re.search(r"^\S+$|\.\w+$", name) for name in names) else []


def _in_use(state: BotState) -> dict[str, Any]:
    unused = _HOUSEKEEPING if state.mode == "paper" else (*_HOUSEKEEPING, "alpaca.")
    idle = INDEPENDENT_ONLY if state.settings[_METHOD] == "joint" else JOINT_ONLY
    return {k: v for k, v in state.settings.items() if not k.startswith(unused) and k not in idle}


def _changes(state: BotState) -> dict[str, Any]:
    """From the defaults of its portfolio method."""
    defaults = public_values(as_settings({_METHOD: state.settings[_METHOD]}))
    return {name: value for name, value in _in_use(state).items() if value != defaults.get(name)}


def _off(name: str) -> str:
    """Where off means something other than none of it, the setting's description says what."""
    section, _, key = name.partition(".")
    field = getattr(type(getattr(Settings(), section, None)), "model_fields", {}).get(key)
    meaning = field.description.partition("Off: ")[2].rstrip(".") if field else ""
    return meaning or "off"


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "[]"
    return "off" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
