"""Trades as pages show them: a row for each, and the account that a click on it opens."""

from collections.abc import Sequence
from typing import Any

from bot.analytics.results import STILL_OPEN, Results
from bot.core.reasons import Reason
from bot.core.sections import TradeParameters
from bot.core.words import number, usd
from bot.store import queries
from bot.store.accounts import trade_columns
from bot.store.store import Store
from bot.views.tables import TextTable, gain_cell, label, pair_cell, right
from bot.views.web.charts import values

_RULES_WITH_SET_LEVELS = ("band", "zscore", "innovation", "forecast")


def all_trades(results: Results) -> TextTable:
    trades = results.trades.iloc[::-1]
    entered, left = (
        [day.replace("NaT", "") for day in values(trades[end])]
        for end in ("entry_date", "exit_date")
    )
    columns = (
        map(pair_cell, trades["pair"].tolist()),
        (gain_cell(pnl, 2) for pnl in trades["pnl"].tolist()),
        *(entered, left, trades["long"].tolist(), map(usd, trades["long_value"].tolist())),
        (number(z, "+.2f") for z in trades["entry_z"].tolist()),
        map(label, trades["exit_reason"].fillna(STILL_OPEN).tolist()),
    )
    return TextTable(
        "All trades",
        ["Pair", *right("P&L"), "Entered", "Left", "Long", *right("Leg", "Entry z"), "Exit"],
        list(zip(*columns, strict=True)),
        "There has been no trade.",
        trades=trades["id"].tolist(),
    )


def all_pairs(results: Results) -> TextTable:
    pairs = results.by_pair
    names = map(pair_cell, pairs.index.tolist())
    rows = list(zip(names, pairs["trades"], map(gain_cell, pairs["pnl"]), strict=True))
    return TextTable("All pairs", ["Pair", *right("Trades", "P&L")], rows, "No pair was traded.")


def accounts(store: Store, ids: Sequence[int]) -> dict[str, Any]:
    """What `static/accounts.js` tells these trades from."""
    parameters = queries.trade_parameters(store)
    return trade_columns(store, ids) | {
        "parameters": {key: _limits(one) for key, one in parameters.items()},
        "words": {reason.value: reason.words for reason in Reason},
    }


def _limits(parameters: TradeParameters) -> dict[str, object]:
    return {
        "is_joint": parameters.is_joint,
        "exit_level": _exit_level(parameters),
        "max_loss": parameters.stops.max_loss,
        "retest_z": parameters.stops.retest_z,
        "max_pvalue": parameters.selection.max_pvalue,
    }


def _exit_level(parameters: TradeParameters) -> str:
    signal = parameters.signal
    if parameters.is_joint:
        return "It has none: it closes once the book is better without it"
    if signal.rule not in _RULES_WITH_SET_LEVELS:
        return f"Set by the rule {signal.rule}"
    level = signal.entry / 2 if signal.exit is None else signal.exit
    return f"abs(z) back to {level:g}" if level >= 0 else f"z at {-level:g} past the mean"
