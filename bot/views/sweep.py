"""The words and tables of a sweep."""

from bot.analytics.findings import Findings, SweptCosts
from bot.core.words import number
from bot.views.tables import TextTable, right


def costs_in_words(costs: SweptCosts) -> str:
    def span(values: list[float]) -> str:
        return " to ".join(f"{value:g}" for value in sorted({min(values), max(values)}))

    borrow = span([100 * rate for rate in costs.borrow_rate])
    return f"{span(costs.fill_bps)} basis points a fill, and {borrow}% a year to borrow"


def periods(findings: Findings) -> TextTable:
    rows = [
        [
            *(period.first_date, period.last_date, *period.values.values()),
            *(number(period.past_sharpe, ".2f"), number(period.sharpe, ".2f")),
        ]
        for period in findings.summary.periods
    ]
    columns = ["From", "To", *findings.swept, *right("Sharpe before", "Sharpe then")]
    return TextTable("Chosen on the past, scored on the next period", columns, rows)


def best_trials(findings: Findings, most: int) -> TextTable:
    ran = findings.trials[findings.trials["error"] == ""]
    ranked = ran.sort_values("sharpe", ascending=False, kind="stable")
    rows = [
        [
            *(trial["trial"], *(trial[name] for name in findings.swept)),
            *(number(trial["sharpe"], ".2f"), number(trial["total_return"], "+.1%")),
            *(number(trial["max_drawdown"], ".1%"), trial["trades"]),
        ]
        for trial in ranked.head(most).to_dict("records")
    ]
    columns = [*right("Trial"), *findings.swept, *right("Sharpe", "Return", "Drawdown", "Trades")]
    return TextTable("The best in hindsight", columns, rows)
