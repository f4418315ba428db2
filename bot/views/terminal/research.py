"""What `replay`, `scan`, `study`, `compare`, `drift`, `sweep` and `data check` found."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from bot.analytics.comparison import ComparisonSummary
from bot.analytics.findings import Drift, Findings, Scan
from bot.analytics.results import Summary
from bot.analytics.study import StudySummary
from bot.core.symbols import some
from bot.core.words import counted, number, usd
from bot.strategy.funnel import STEPS
from bot.views import comparison, study, sweep
from bot.views.tables import TextTable, right
from bot.views.terminal.parts import facts, first_rows, notes, table, text

WORST_SHOWN = 5  # symbols for each kind of problem in the prices
DIFFERENCES_SHOWN = 15
TRIALS_SHOWN = 10
TRADES_SHOWN = 15
PAIRS_SHOWN = 50
GAP_PARTS = {
    "slippage": "Fills at other prices than the simulator's",
    "extra_trades": "Trades that the replay did not make",
    "missed_trades": "Trades that only the replay made",
    "other_exits": "Exits on other days",
    "sizes_and_carry": "Share counts, borrow and the rest",
}


def summary_view(summary: Summary) -> RenderableType:
    gross, error = number(summary.sharpe_gross, ".2f"), number(summary.sharpe_error, ".2f")
    rows = {
        "Prices": summary.source["prices"],
        "Period": f"{summary.first_date} to {summary.last_date}, {counted(summary.days, 'day')}",
        "Trades": f"{summary.trades:,}",
        "Entries": summary.entries.words,
        "Equity": f"{summary.start_equity:,.2f} to {summary.end_equity:,.2f} USD",
        "Return": f"{summary.total_return:+z.1%} ({summary.total_return_gross:+z.1%} before costs)",
        "Sharpe": f"{number(summary.sharpe, '.2f')} ({gross} before costs), standard error {error}",
    }
    if (day := summary.best_day) and day.share:
        rows["Best day"] = f"{day.date}, {usd(day.pnl, '+,.0f')}: {day.share:.0%} of the profit"
    if (pair := summary.best_pair) and pair.share:
        rows["Best pair"] = f"{pair.pair}, {usd(pair.pnl, '+,.0f')}: {pair.share:.0%} of the profit"
    rows["Worst drawdown"] = number(summary.max_drawdown, ".1%")
    rows["Costs"] = f"{summary.costs:,.2f} USD on fills, {summary.borrow:,.2f} USD borrow"
    rows["Orders hash"] = summary.orders_hash[:16]
    return Group(facts(rows.items()), *notes([summary.verdict, *summary.notes]))


def sweep_view(findings: Findings) -> RenderableType:
    found = findings.summary
    basis = "after costs" if found.after_costs else "with free fills"
    values = ", ".join(f"{name}={value}" for name, value in found.best.values.items())
    rows = {
        "Walk-forward Sharpe": f"{number(found.walk_forward_sharpe, '.2f')}, standard error "
        f"{number(found.walk_forward_sharpe_error, '.2f')}; return "
        f"{found.walk_forward_total_return:+z.1%} since {found.periods[0].first_date}, {basis}",
        "Verdict": found.verdict,
        "Costs": sweep.costs_in_words(found.costs),
        "Best in hindsight": f"Sharpe {number(found.best.sharpe, '.2f')} with {values}",
        "Deflated Sharpe": f"{number(found.deflated_sharpe, '.2f')}: the confidence that the best "
        f"beats the Sharpe of {number(found.lucky_sharpe, '.2f')} that luck would give",
        "Overfit probability": f"{number(found.overfit_probability, '.2f')}; noise gives about 0.5",
        "Trials": f"{found.trials}, of which {found.failed} failed",
        "Prices": found.source["prices"],
        "Universe": found.source["universe"],
        "Period": f"{found.first_date} to {found.last_date}, {found.days} days",
    }
    tables = map(table, [sweep.periods(findings), sweep.best_trials(findings, TRIALS_SHOWN)])
    return Group(facts(rows.items()), "", *tables, *notes(found.notes))


def study_view(found: StudySummary) -> RenderableType:
    rows = [(name, f"{value}  ({detail})") for name, value, detail in study.measures(found)]
    trades = (
        [table(first_rows(study.trades(found), TRADES_SHOWN, "latest"))] if found.trades else []
    )
    head = text(f"{found.pair}. {study.heading(found)}", "bold")
    return Group(
        head, facts(rows), "", *trades, *notes([found.replay.verdict, *found.replay.notes])
    )


def comparison_view(found: ComparisonSummary) -> RenderableType:
    head = [("Prices", found.strategies[0].source["prices"]), ("Period", comparison.heading(found))]
    tables = map(table, [comparison.side_by_side(found), comparison.differences(found)])
    return Group(facts(head), "", *tables, *notes([*comparison.verdicts(found), *found.notes]))


def drift_view(found: Drift) -> RenderableType:
    pnl = f"{found.pnl:+,.2f} USD; the replay's is {found.replay_pnl:+,.2f}"
    rows = {
        "Period": f"{found.first_date} to {found.last_date}",
        "P&L": pnl,
        "Settings changed": some([str(day) for day in found.settings_changed[::-1]]),
        "The operator": some([f"{one.command} on {one.date}" for one in found.actions[::-1]]),
        "Only in the replay": ", ".join(f"{k}={v}" for k, v in found.overrides.items()),
    }
    head = facts((name, value) for name, value in rows.items() if value)
    if not found.drifted:
        return Group(head, text("No drift: the same decisions, fills and P&L.", "green"))
    gap = [(GAP_PARTS[part], f"{amount:+,.2f}") for part, amount in found.gap.items()]
    short = [
        (o.date, o.symbol, o.shares, o.filled, o.status, o.message or "-") for o in found.orders
    ]
    slips = [(slip.date, slip.symbol, slip.dollars) for slip in found.slippage]
    others = [(d.date, d.pair, d.actual or "-", d.replay or "-") for d in found.decisions]
    parts = [
        TextTable("Where the gap comes from", ["Cause", *right("USD")], gap),
        TextTable(
            "Orders that fell short",
            ["Date", "Symbol", *right("Shares", "Filled"), "Status", "Message"],
            short,
        ),
        TextTable(
            "Slippage beyond the assumed cost, worst first",
            ["Date", "Symbol", *right("USD")],
            slips,
        ),
        TextTable("Decisions that differ", ["Date", "Pair", "Actual", "Replay"], others),
    ]
    return Group(head, *(table(first_rows(one, DIFFERENCES_SHOWN)) for one in parts if one.rows))


def scan_view(scan: Scan) -> RenderableType:
    rows = [
        (
            pair.pair,
            *(number(pair.pvalue, ".4f"), number(pair.hedge_ratio, ".2f")),
            *(number(pair.correlation, ".2f"), study.sessions(pair.half_life)),
            *(number(pair.z, "+.2f"), pair.decision),
        )
        for pair in scan.pairs
    ]
    columns = ["Pair", *right("p", "Hedge", "Correlation", "Half-life", "z"), "Decision"]
    pairs = table(first_rows(TextTable(f"Pairs for {scan.date}", columns, rows), PAIRS_SHOWN))
    steps = [(f"{count:,}", STEPS[step][0]) for step, count in scan.funnel.items()]
    funnel = table(TextTable("Funnel", [*right("Left"), ""], steps))
    return Group(funnel, text(scan.note, "yellow") if scan.note else pairs)


def check_view(check: Mapping[str, Any]) -> RenderableType:
    symbols = check["symbols"]
    fields = ["close", *(name for name in ("open", "volume") if check[f"has_{name}"])]
    rows = [
        ("Symbols", f"{len(symbols):,}: {', '.join(symbols[:8])}{', ...' * (len(symbols) > 8)}"),
        ("Period", f"{check['first_date']} to {check['last_date']}, {check['days']:,} days"),
        ("Bars", f"{check['rows']:,}, with {', '.join(fields)}"),
        *(("Read", _way_of_reading(way)) for way in check["read"]),
    ]
    if not check["problems"]:
        return Group(facts(rows), text("Nothing looks wrong.", "green"))
    found: list[Sequence[object]] = []
    for kind, cases in check["problem_counts"].items():
        listed = [problem for problem in check["problems"] if problem["kind"] == kind]
        heading = [text(kind, "yellow"), f"{cases:,}"]
        for problem in listed[:WORST_SHOWN]:
            found.append([*heading, *(problem[key] or "" for key in ("symbol", "date", "detail"))])
            heading = ["", ""]
        if others := len(listed[WORST_SHOWN:]) + check["unlisted"].get(kind, 0):
            found.append(["", "", "", "", text(f"and {others:,} more like these", "dim")])
    columns = ["Kind", *right("Cases"), "Symbol", "Worst on", "What"]
    hint = text("--json lists more symbols, and more dates for each.", "dim")
    return Group(facts(rows), "", table(TextTable("What looks wrong", columns, found)), hint)


def _way_of_reading(way: Mapping[str, Any]) -> str:
    others = f" and {counted(way['tables'] - 1, 'other table')}" if way["tables"] > 1 else ""
    columns = ", ".join(
        role if role == name else f"{role} = {name or '(unnamed)'}"
        for role, name in way["columns"].items()
    )
    return f"{way['source']}{others}: {way['layout']} ({columns}); prices: {way['adjustment']}"
