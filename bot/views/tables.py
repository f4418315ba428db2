"""The tables and lines that the terminal and the pages both show, as text in cells."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from bot.analytics.explain import Explanation, PairTrade
from bot.analytics.plan import Plan
from bot.analytics.status import OpenTrade, Status, WatchedPair
from bot.analytics.steps import Absence, Step, nearest_first
from bot.core.decision import Choice, Decision
from bot.core.health import Health
from bot.core.reasons import Reason
from bot.core.records import Event, Mode
from bot.core.trade import Stage
from bot.core.words import number, usd, when

WORTH_KEY = "in basis points of both legs a day"


class Right(str):
    """The heading of a column that is aligned right."""


class Cell(NamedTuple):
    text: str
    tone: float = 0  # its sign colours the text
    is_pair: bool = False  # on a page, a link to that pair


class TextTable(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    empty: str = "None."
    ends_in_prose: bool = False  # on a page, the last column then gets the room
    trades: Sequence[int] = ()  # on a page, each row then leads to its trade

    def filled_columns(self) -> list[tuple[str, Sequence[object]]]:
        """Each heading with its cells. A column that applies to no row is left out."""
        columns = zip(self.columns, zip(*self.rows, strict=True), strict=False)
        return [(name, cells) for name, cells in columns if any(cell != "n/a" for cell in cells)]


_DECISION_COLUMNS = ("Pair", Right("Margin"), Right("z"), "Decision", "Why")


def right(*headings: str) -> list[Right]:
    return [*map(Right, headings)]


def pair_cell(name: str) -> Cell:
    return Cell(name, is_pair=True)


def gain_cell(amount: float, decimals: int = 0) -> Cell:
    return Cell(usd(amount, f"+,.{decimals}f"), round(amount, decimals))


def label(reason: str | None) -> str:
    """A reason's key, which is short enough for a cell or an axis."""
    return (reason or "").replace("_", " ")


def why_idle(mode: Mode | None, health: Health) -> str | None:
    """A replay has no daemon, and a demo is meant to end."""
    if mode == "replay":
        return "a finished replay"
    return "the demo has stopped" if mode == "demo" and not health.running else None


def next_job(status: Status) -> str | None:
    if status.health.next_job is None or status.health.next_at is None:
        return None
    at = datetime.fromisoformat(status.health.next_at)
    # The heartbeat is up to two seconds old, which in the demo is weeks.
    is_past = status.last_close is not None and at.date() < status.last_close
    return None if is_past else f"{status.health.next_job}, {when(at)}"


def open_trades(status: Status) -> TextTable:
    def row(trade: OpenTrade) -> list[object]:
        age = number(trade.age, "d") + (f"/{trade.max_days}" if trade.max_days else "")
        if trade.exit_reason:
            course = f"exit: {label(trade.exit_reason)}"
        else:
            course = "hold" if trade.stage is Stage.OPEN else trade.stage
        return [
            *(pair_cell(trade.pair), number(trade.margin, "+.2f"), gain_cell(trade.pnl)),
            *(number(trade.z, "+.2f"), age),
            *(number(trade.to_exit, "z.2f"), number(trade.to_stop, "z.2f")),
            *(usd(trade.to_loss_stop), trade.long.symbol, course),
        ]

    columns = ["Pair", *right("Margin", "P&L", "z", "Age", "To exit", "To stop", "To loss stop")]
    columns += ["Long", "Next"]
    rows = [row(trade) for trade in status.open_trades]
    ids = [trade.id for trade in status.open_trades]
    return TextTable("Open trades", columns, rows, "No trade is open.", trades=ids)


def open_trades_key(status: Status) -> str:
    key = f"As of the morning of {status.decided_for}. Age is in sessions"
    if any(trade.to_exit is not None or trade.to_stop is not None for trade in status.open_trades):
        key += "; the distances to exit and stop are in deviations"
    if any(trade.margin is not None for trade in status.open_trades):
        key += f"; the margin over the hurdle is {WORTH_KEY}"
    return f"{key}."


def watched(status: Status) -> TextTable:
    rows = [_decision_row(pair, label(pair.reason)) for pair in status.watched]
    empty = "No other pair is watched."
    return TextTable("Watched pairs", _DECISION_COLUMNS, rows, empty, ends_in_prose=True)


def _decision_row(d: Decision | WatchedPair, why: str) -> tuple[object, ...]:
    return pair_cell(d.pair), number(d.margin, "+.2f"), number(d.z, "+.2f"), d.choice, why


def orders(plan: Plan) -> TextTable:
    rows = [
        (
            *(order.side, f"{order.qty:,}", order.symbol, f"{order.price:,.2f}"),
            ", ".join(order.pairs),
        )
        for order in plan.orders
    ]
    title = f"Orders for {when(plan.orders_at)}" if plan.orders_at else "Next orders"
    columns = ["Side", *right("Shares"), "Symbol", *right("Last close"), "For"]
    return TextTable(title, columns, rows, "No order is planned.")


def decisions(plan: Plan) -> TextTable:
    """Those that move shares first, and within each choice the nearest to an entry."""
    order = [Choice.EXIT, Choice.ENTER, Choice.SKIP, Choice.HOLD, Choice.WAIT]
    found = [step.decision for step in plan.decisions if step.decision]
    found.sort(key=lambda d: (order.index(d.choice), nearest_first(d)))
    rows = [_decision_row(d, d.reason.words) for d in found]
    title = f"Decisions for {plan.date}" if plan.date else "Next decisions"
    return TextTable(title, _DECISION_COLUMNS, rows, "There are none yet.", ends_in_prose=True)


def selection_line(explanation: Explanation) -> str | None:
    if (found := explanation.selection) is None:
        return None
    head = f"The reset of {found.reset}"
    if explanation.steps[-1].choice is Absence.UNWATCHED:  # that step has the reason
        return f"{head} decided this."
    fate = "chose it" if found.reason is Reason.CHOSEN else f"passed it over: {found.why}"
    return f"{head} {fate}" + (f" ({found.evidence})." if found.evidence else ".")


def evidence(step: Step) -> str:
    """Without an exit's P&L at the close before, which would pass for the trade's own."""
    if step.decision is None or step.decision.choice is not Choice.EXIT:
        return step.evidence
    return step.evidence.partition("; P&L ")[0]


def model_line(step: Step) -> str | None:
    if (d := step.decision) is None or d.close_y is None:
        return None
    if d.spread is None:
        closes = f"{d.y} closed at {usd(d.close_y, ',.2f')} and {d.x} at {usd(d.close_x, ',.2f')}"
        if d.age is not None or d.gain is not None:  # it is judged by its stocks' forecasts
            return closes
        return f"{closes}; a long watch list keeps no model of a pair without a signal"
    names = ("spread", "state", "centre", "width", "A", "B", "C", "D")
    return ", ".join(f"{name} {v:.4g}" for name in names if (v := getattr(d, name)) is not None)


def pair_trades(explanation: Explanation) -> TextTable:
    def ending(trade: PairTrade) -> str:
        numbers = f": {evidence(trade.exit)}" if trade.exit else ""
        return trade.exit_reason.words + numbers if trade.exit_reason else "still open"

    rows = [
        (
            *(trade.entry_date, trade.long, number(trade.entry_z, "+.2f")),
            *(trade.exit_date or "", gain_cell(trade.pnl), ending(trade)),
        )
        for trade in reversed(explanation.trades)
    ]
    columns = ["Entered", "Long", *right("z"), "Left", *right("P&L"), "Why it ended"]
    empty = f"It had not been traded by {explanation.date}."
    ids = [trade.id for trade in reversed(explanation.trades)]
    return TextTable("Trades", columns, rows, empty, ends_in_prose=True, trades=ids)


def mornings(explanation: Explanation) -> TextTable:
    rows = [(m.choice, f"{m.count:,}", m.why) for m in explanation.mornings]
    last = explanation.last_watched
    title = f"Every morning up to {last}" if last else "Every morning"
    columns = ["Decision", *right("Times"), "Why"]
    return TextTable(title, columns, rows, "No earlier morning decided on it.", ends_in_prose=True)


def events(found: Iterable[Event], title: str) -> TextTable:
    rows = [
        (event.day, Cell(event.message, -1 if event.level == "warning" else 0)) for event in found
    ]
    return TextTable(title, ["Day", "What happened"], rows, "Nothing has happened yet.", True)
