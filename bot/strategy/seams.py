"""The three stages that a plug-in can replace, taken together."""

from typing import Any

from bot.core.plugins import Seam
from bot.core.settings import Settings
from bot.core.sizer import SIZERS
from bot.strategy.rules import RULES
from bot.strategy.selectors import SELECTORS


def plugins(settings: Settings) -> list[tuple[Seam[Any], Any]]:
    """Each seam that these settings fill, with its section of them."""
    seams: list[Seam[Any]] = [SELECTORS, RULES, SIZERS]
    return [(seam, own) for seam in seams if seam.name(own := getattr(settings, seam.section))]


def check_plugins(settings: Settings) -> None:
    for seam, section in plugins(settings):
        seam.make(section)
