"""The words and tables of a comparison."""

from collections.abc import Callable

from bot.analytics.comparison import Column, ComparisonSummary
from bot.core.words import counted, number, usd
from bot.views.tables import TextTable, right

_ROWS: dict[str, Callable[[Column], str]] = {
    "Return": lambda one: number(one.total_return, "+.1%"),
    "Return a year": lambda one: number(one.annual_return, "+.1%"),
    "Volatility": lambda one: number(one.volatility, ".1%"),
    "Sharpe": lambda one: number(one.sharpe, "z.2f"),
    "Its standard error": lambda one: number(one.sharpe_error, ".2f"),
    "Sharpe before costs": lambda one: number(one.sharpe_gross, "z.2f"),
    "Worst drawdown": lambda one: number(one.max_drawdown, "z.1%"),
    "Beta": lambda one: number(one.beta, "z.2f"),
    "Trades": lambda one: f"{one.trades:,}",
    "Won": lambda one: number(one.win_rate, ".0%"),
    "Median sessions held": lambda one: number(one.median_days_held, "g"),
    "Costs and borrow": lambda one: usd(one.costs + one.borrow),
    "Orders hash": lambda one: one.orders_hash[:12],
}


def heading(found: ComparisonSummary) -> str:
    return f"{found.first_date} to {found.last_date}, {counted(found.days, 'session')}"


def side_by_side(found: ComparisonSummary) -> TextTable:
    rows = [(name, *map(cell, found.strategies)) for name, cell in _ROWS.items()]
    return TextTable("After costs", ["", *right(*(one.name for one in found.strategies))], rows)


def differences(found: ComparisonSummary) -> TextTable:
    rows = [
        (
            *(one.second, one.first, number(one.correlation, "z.2f")),
            number(one.sharpe_difference, "+z.2f"),
            " to ".join(f"{end:+z.2f}" for end in one.interval or ()),
            *(number(one.pvalue, ".3f"), "yes" if one.beyond_luck else "no"),
        )
        for one in found.differences
    ]
    numbers = right("Correlation", "Sharpe gap", "95% interval", "p", "Beyond luck")
    return TextTable("Differences", ["Strategy", "Against", *numbers], rows)


def verdicts(found: ComparisonSummary) -> list[str]:
    """Each against the first. The table has the others."""
    return [one.verdict for one in found.differences if one.first == found.strategies[0].name]
