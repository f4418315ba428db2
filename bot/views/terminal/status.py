"""`status`, `plan` and `explain` as the terminal shows them."""

from collections import Counter

from rich.console import Group, RenderableType

from bot.analytics.explain import Explanation
from bot.analytics.plan import Effect, Plan
from bot.analytics.status import Status, Unstarted
from bot.analytics.steps import bets, nearest_first, overlap
from bot.core.decision import Choice, Decision
from bot.core.reasons import Reason
from bot.core.words import number, usd
from bot.views import tables
from bot.views.tables import WORTH_KEY, Cell, TextTable, right
from bot.views.terminal.parts import facts, first_rows, notes, table, text

# Rows that a screen has room for. `--json` has them all.
ATTENTION_SHOWN, TRADES_SHOWN, WATCHED_SHOWN, ROWS_SHOWN = 6, 10, 5, 20


def status_view(status: Status | Unstarted) -> RenderableType:
    lines = status.attention[:ATTENTION_SHOWN]
    if more := len(status.attention) - len(lines):
        lines.append(f"and {more:,} more; --json has all")
    attention = [text(f"Attention: {line}", "bold red") for line in lines]
    if isinstance(status, Unstarted):
        return Group(*attention)
    exposure, next_job = status.exposure, tables.next_job(status)
    health = Cell(status.health.problem, -1) if status.health.problem else Cell("running", 1)
    pnl = f"{usd(status.pnl, '+,.2f')} since the start"
    if status.last_close:
        pnl += f", {usd(status.day_pnl, '+,.2f')} on {status.last_close}"
    rows: list[tuple[str, object]] = [
        ("Health", tables.why_idle(status.mode, status.health) or health),
        *([("Next job", next_job)] if next_job else []),
        ("Mode", f"{status.name}, {status.mode}, on {status.source['prices']}"),
        *([("Paused", ", ".join(status.paused_names))] if status.paused_names else []),
        ("Equity", usd(status.equity, ",.2f")),
        ("P&L", pnl),
        ("Drawdown", f"{status.drawdown:z.1%}"),
        (
            "Exposure",
            f"{usd(exposure.long)} long, {usd(exposure.short)} short, "
            f"{number(exposure.gross, '.0%')} of equity",
        ),
    ]
    return Group(
        facts(rows),
        *(attention or [text("Nothing needs attention.", "green")]),
        *notes([status.config_notice] if status.config_notice else []),
        *_shown(_open_trades(status)),
        *([text(tables.open_trades_key(status), "dim")] if status.open_trades else []),
        *_shown(first_rows(tables.watched(status), WATCHED_SHOWN, "nearest an entry")),
        *notes([status.verdict, *status.notes]),
    )


def plan_view(plan: Plan) -> RenderableType:
    sizing = "Nothing was sent. Entries are sized again on fresh quotes, and may then be skipped."
    if plan.effect:
        return Group(*_effect(plan.effect), *notes(plan.notes))
    return Group(
        *_shown(first_rows(tables.orders(plan), ROWS_SHOWN))[1:],
        *(_decisions(plan) if plan.decisions else []),
        *([text(sizing, "dim")] if plan.orders else []),
        *notes(plan.notes),
    )


def _open_trades(status: Status) -> TextTable:
    """Those that are leaving first, then the worst."""
    trades = sorted(status.open_trades, key=lambda trade: (not trade.exit_reason, trade.pnl))
    content = tables.open_trades(status.replace(open_trades=trades))
    return first_rows(content, TRADES_SHOWN, "leaving or worst")


def _decisions(plan: Plan) -> list[RenderableType]:
    found = [step.decision for step in plan.decisions if step.decision]
    if all(d.gain is None for d in found):
        return _shown(first_rows(tables.decisions(plan), 2 * ROWS_SHOWN))

    def row(d: Decision) -> list[object]:
        # So that the same rule reads across: it is in the book if gain - risk > hurdle.
        hurdle = d.hurdle and (-d.hurdle if d.choice is Choice.EXIT else d.hurdle)
        why = overlap(d, book) or tables.label(d.reason)
        return [d.pair, *(number(n, ".2f") for n in (d.gain, d.risk, hurdle)), d.choice, why]

    book, order = bets(found), (Choice.EXIT, Choice.ENTER, Choice.SKIP)
    moves = [d for choice in order for d in sorted(found, key=nearest_first) if d.choice is choice]
    passed = sorted((d for d in found if d.reason is Reason.OVERLAP), key=lambda d: -(d.gain or 0))
    columns = ["Pair", *right("Gain", "Risk", "Hurdle"), "Decision", "Why"]
    moving = TextTable(
        f"Decisions for {plan.date}", columns, [*map(row, moves)], "Nothing opens or closes."
    )
    overlapping = TextTable("Passed over", columns, [*map(row, passed)])
    counts = Counter(d.choice for d in found)
    tally = ", ".join(f"{counts[choice]:,} {choice}" for choice in Choice if counts[choice])
    key = (
        f"In all: {tally}. A pair belongs in the book while its expected gain, less the price of "
        f"the risk that it adds, beats the hurdle; all are {WORTH_KEY}."
    )
    return [
        *_shown(first_rows(moving, ROWS_SHOWN)),
        *(_shown(first_rows(overlapping, WATCHED_SHOWN, "highest gain")) if passed else []),
        text(key, "dim"),
    ]


def _effect(effect: Effect) -> list[RenderableType]:
    changes = "; ".join(f"{name}: {old} -> {new}" for name, (old, new) in effect.settings.items())
    decisions = [
        (d.pair, d.current or "unwatched", d.changed or "unwatched") for d in effect.decisions
    ]
    orders = [(o.symbol, f"{o.current:+,}", f"{o.changed:+,}") for o in effect.orders]
    decided = TextTable(
        "Decisions that change", ["Pair", "Now", "Then"], decisions, "No entry or exit changes."
    )
    ordered = TextTable(
        "Orders that change", ["Symbol", *right("Shares now", "Then")], orders, "No order changes."
    )
    return [
        text(changes or "Those are the settings that are running.", "bold"),
        *_shown(first_rows(decided, ROWS_SHOWN)),
        *_shown(first_rows(ordered, ROWS_SHOWN)),
        text("Nothing was changed or sent. Open trades keep their own stops and limits.", "dim"),
    ]


def explain_view(explanation: Explanation) -> RenderableType:
    lines: list[RenderableType] = [*notes(explanation.notes)]
    for step in explanation.steps:
        lines.append(text(f"On {explanation.date}, {step.sentence}.", "bold"))
        lines += [text(f"  {step.evidence}")] if step.evidence else []
        lines += [text(f"  {model}", "dim")] if (model := tables.model_line(step)) else []
    if selection := tables.selection_line(explanation):
        lines.append(text(selection))
    for content in (
        tables.events(explanation.events, "That day"),
        tables.pair_trades(explanation),
        tables.mornings(explanation),
    ):
        lines += _shown(content) if content.rows else []
    return Group(*lines)


def _shown(content: TextTable) -> list[RenderableType]:
    """With an empty line before it."""
    if not content.rows:
        return ["", text(content.empty)]
    shown = table(content)
    shown.show_edge, shown.padding = False, (0, 1, 0, 0)  # to fit 80 columns
    shown.min_width = len(content.title)  # or the title would wrap
    for column in shown.columns:
        column.overflow = "fold"
    return ["", shown]
