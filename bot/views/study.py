"""The words and tables of a pair's study."""

import math

from bot.analytics.study import StudySummary
from bot.core.words import counted, number, usd
from bot.views.tables import TextTable, gain_cell, label, right


def sessions(half_life: float) -> str:
    return "never" if math.isinf(half_life) else number(half_life, ".1f")


def heading(found: StudySummary) -> str:
    return f"The last formation window, {found.first_date} to {found.last_date}"


def measures(found: StudySummary) -> list[tuple[str, str, str]]:
    """A name, a figure, and how to read it."""
    replay, share = found.replay, f"{found.cointegrated_share:.0%}"
    return [
        (
            "Engle-Granger p",
            f"{found.pvalue:.4f}",
            f"under {found.max_pvalue:g} in {share} of windows",
        ),
        ("Hedge ratio", number(found.hedge_ratio, ".2f"), " on ".join(found.pair.split("/"))),
        ("Correlation", number(found.correlation, ".2f"), "of daily returns"),
        ("Half-life", sessions(found.half_life), "sessions for a gap to halve"),
        ("Hurst", number(found.hurst, ".2f"), "a random walk has 0.5"),
        ("Crossings", str(found.crossings), "of the spread's mean"),
        ("Last z", number(found.z, "+.2f"), "of the filtered state"),
        (
            "P&L",
            usd(replay.pnl, "+,.0f"),
            f"{counted(replay.trades, 'trade')} since {replay.first_date}",
        ),
    ]


def trades(found: StudySummary) -> TextTable:
    rows = [
        (
            *(trade.entry_date, trade.exit_date or "", trade.long, number(trade.entry_z, "+.2f")),
            *(gain_cell(trade.pnl), label(trade.exit_reason) or "still open"),
        )
        for trade in found.trades[::-1]
    ]
    title = f"Trades since {found.replay.first_date}, had it been the only pair"
    columns = ["Entered", "Left", "Long", *right("z", "P&L"), "Exit"]
    return TextTable(title, columns, rows, "These settings would not have traded it.")
