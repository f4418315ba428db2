"""What produced a run's results: its sources, its assumptions and its settings."""

from typing import Any

from bot.core.config import public_values
from bot.core.records import BotState
from bot.core.settings import Settings

# These sections change no result.
_HOUSEKEEPING = ("alerts.", "dashboard.", "backups.")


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
    defaults = public_values(Settings())
    unused = _HOUSEKEEPING if state.mode == "paper" else (*_HOUSEKEEPING, "alpaca.")
    return [
        (name, _as_typed(value), value != defaults.get(name))
        for name, value in state.settings.items()
        if not name.startswith(unused)
    ]


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "[]"
    return "off" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
