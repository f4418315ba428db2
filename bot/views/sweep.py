"""What a sweep found, and how it reads in a terminal."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
from rich.console import Group, RenderableType

from bot.views.terminal import facts, table, text
from bot.views.words import number

LEADERS = 10


class Findings(NamedTuple):
    summary: dict[str, Any]
    trials: pd.DataFrame  # a row a trial: its number, its values and its figures
    walk_forward: pd.DataFrame  # a row a day out of sample

    @property
    def swept(self) -> list[str]:
        return list(self.summary["best"]["values"])

    def ranked(self) -> pd.DataFrame:
        """The trials that ran, best first."""
        ran = self.trials[self.trials["error"] == ""]
        return ran.sort_values("sharpe", ascending=False, kind="stable")


def verdict_in_words(summary: Mapping[str, Any]) -> str:
    level = f"at the {summary['level']:.0%} level"
    if not summary["skill"]:
        return f"No skill shown {level}: this result may be luck."
    doubt = " The prices may flatter it: see the notes." if summary["warnings"] else ""
    if not summary["after_costs"]:
        return f"Beyond luck {level}, but only with free fills: try it with costs.{doubt}"
    return f"Skill shown {level}: the result holds out of sample and after deflation.{doubt}"


def costs_in_words(summary: Mapping[str, Any]) -> str:
    def span(values: list[float]) -> str:
        return " to ".join(f"{value:g}" for value in sorted({min(values), max(values)}))

    costs = summary["costs"]
    borrow = span([100 * rate for rate in costs["borrow_rate"]])
    return f"{span(costs['fill_bps'])} basis points a fill, and {borrow}% a year to borrow"


def headlines(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    def show(name: str, pattern: str = ".2f") -> str:
        return number(summary[name], pattern)

    best, since = summary["best"], summary["periods"][0]["first_date"]
    basis = "after costs" if summary["after_costs"] else "with free fills"
    return [
        (
            "Walk-forward Sharpe",
            f"{show('walk_forward_sharpe')}, standard error {show('walk_forward_sharpe_error')}; "
            f"return {show('walk_forward_total_return', '+.1%')} since {since}, {basis}",
        ),
        ("Verdict", summary["verdict"]),
        ("Costs", costs_in_words(summary)),
        ("Best in hindsight", f"Sharpe {number(best['sharpe'], '.2f')} with {_values(best)}"),
        (
            "Deflated Sharpe",
            f"{show('deflated_sharpe')}: the confidence that the best beats "
            f"the Sharpe of {show('lucky_sharpe')} that luck would give",
        ),
        ("Overfit probability", f"{show('overfit_probability')}; noise gives about 0.5"),
        ("Trials", f"{summary['trials']}, of which {summary['failed']} failed"),
        ("Prices", summary["source"]["prices"]),
        ("Universe", summary["source"]["universe"]),
        ("Period", f"{summary['first_date']} to {summary['last_date']}, {summary['days']} days"),
    ]


def period_rows(findings: Findings) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            *(period["first_date"], period["last_date"], *period["values"].values()),
            *(number(period["past_sharpe"], ".2f"), number(period["sharpe"], ".2f")),
        ]
        for period in findings.summary["periods"]
    ]
    return ["From", "To", *findings.swept, "Sharpe before>", "Sharpe then>"], rows


def trial_rows(findings: Findings, most: int) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            *(str(trial["trial"]), *(trial[name] for name in findings.swept)),
            *(number(trial["sharpe"], ".2f"), number(trial["total_return"], "+.1%")),
            *(number(trial["max_drawdown"], ".1%"), str(trial["trades"])),
        ]
        for trial in findings.ranked().head(most).to_dict("records")
    ]
    return ["Trial>", *findings.swept, "Sharpe>", "Return>", "Drawdown>", "Trades>"], rows


def sweep_view(findings: Findings) -> RenderableType:
    return Group(
        facts(headlines(findings.summary)),
        text(""),
        table("Chosen on the past, scored on the next period", *period_rows(findings)),
        table("The best in hindsight", *trial_rows(findings, LEADERS)),
        *(text(f"Note: {note}", "yellow") for note in findings.summary["notes"]),
    )


def _values(trial: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in trial["values"].items())
