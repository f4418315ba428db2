"""`status`, `plan` and `explain` as the terminal shows them."""

from rich.console import Group, RenderableType

from bot.analytics.explain import Explanation
from bot.analytics.plan import Effect, Plan
from bot.analytics.status import Status, Unstarted
from bot.core.words import number, usd
from bot.views import tables
from bot.views.tables import TextTable, right
from bot.views.terminal.parts import facts, notes, table, text

WATCHED_SHOWN = 8


def status_view(status: Status | Unstarted) -> RenderableType:
    attention = [text(f"Attention: {line}", "bold red") for line in status.attention]
    if isinstance(status, Unstarted):
        return Group(*attention)
    exposure, next_job = status.exposure, tables.next_job(status)
    pnl = f"{usd(status.pnl, '+,.2f')} since the start"
    if status.last_close:
        pnl += f", {usd(status.day_pnl, '+,.2f')} on {status.last_close}"
    rows: list[tuple[str, object]] = [
        ("Health", tables.health_cell(status)),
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
    key = (
        f"z is for the morning of {status.decided_for}. Age is in sessions; "
        "the distances to exit and stop are in deviations."
    )
    return Group(
        facts(rows),
        *(attention or [text("Nothing needs attention.", "green")]),
        *notes([status.config_notice] if status.config_notice else []),
        *_shown(tables.open_trades(status)),
        *([text(key, "dim")] if status.open_trades else []),
        *_shown(tables.watched(status, WATCHED_SHOWN)),
        *notes([status.verdict, *status.notes]),
    )


def plan_view(plan: Plan) -> RenderableType:
    sizing = "Nothing was sent. Entries are sized again on fresh quotes, and may then be skipped."
    if plan.effect:
        return Group(*_effect(plan.effect), *notes(plan.notes))
    return Group(
        *_shown(tables.orders(plan))[1:],
        *(_shown(tables.decisions(plan)) if plan.decisions else []),
        *([text(sizing, "dim")] if plan.orders else []),
        *notes(plan.notes),
    )


def _effect(effect: Effect) -> list[RenderableType]:
    changes = "; ".join(f"{name}: {old} -> {new}" for name, (old, new) in effect.settings.items())
    decisions = [
        (d.pair, d.current or "unwatched", d.changed or "unwatched") for d in effect.decisions
    ]
    orders = [(o.symbol, f"{o.current:+,}", f"{o.changed:+,}") for o in effect.orders]
    return [
        text(changes or "Those are the settings that are running.", "bold"),
        *_shown(
            TextTable(
                "Decisions that change",
                ["Pair", "Now", "Then"],
                decisions,
                "No entry or exit changes.",
            )
        ),
        *_shown(
            TextTable(
                "Orders that change, in shares",
                ["Symbol", *right("Now", "Then")],
                orders,
                "No order changes.",
            )
        ),
        text(
            "Nothing was changed or sent. Open trades keep the rules that they opened with.", "dim"
        ),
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
    for column in shown.columns:
        column.overflow = "fold"
    return ["", shown]
