"""All that a page tells of each trade, as columns of JSON.

SQLite writes them itself: a long run has too many trades to make a record of each.
"""

import json
from collections.abc import Mapping, Sequence

from msgspec import Raw

from bot.core.money import DOLLAR
from bot.store.store import Store

_CHOSEN = "IN (SELECT value FROM json_each(?1))"


def _usd(amount: str) -> str:
    return f"round(1.0 * ({amount}) / {DOLLAR}, 2)"


def _number(name: str, decimals: int = 2) -> str:
    return f"round(json_extract(numbers, '$.{name}'), {decimals})"


def _filled(column: str, sign: str) -> str:
    return f"sum(fills.{column}) FILTER (WHERE fills.shares {sign} 0 AND fills.cash)"


_TRADES = {
    **{name: name for name in ("id", "side", "entered", "exited", "exit_reason", "max_days")},
    "pair": "y || '/' || x",
    "parameters": "parameters_id",
    "leg": _usd("SELECT sum(entry_value) / 2 FROM lots WHERE trade_id = id"),
    "pnl": _usd("pnl"),
    "paid": _usd("cost + borrow"),
}
_LOTS = {
    "symbol": "symbol",
    "bought": _filled("shares", ">"),
    "bought_at": _usd(f"-1.0 * {_filled('cash', '>')} / {_filled('shares', '>')}"),
    "sold": f"-{_filled('shares', '<')}",
    "sold_at": _usd(f"-1.0 * {_filled('cash', '<')} / {_filled('shares', '<')}"),
}
_DECISIONS = {
    "id": "trade_id",
    "reason": "reason",
    "is_read": "close_y NOTNULL",
    "z": "round(z, 2)",
    **{name: _number(name) for name in ("gain", "risk", "hurdle")},
    "worth": "round(json_extract(numbers, '$.gain') - json_extract(numbers, '$.risk'), 2)",
}
_ENTRIES = _DECISIONS | {
    "threshold": "round(threshold, 2)",
    "B": "round(B, 3)",
    **{name: _number(name, 8) for name in ("way_back", "round_trip")},
}
_EXITS = _DECISIONS | {
    "age": _number("age"),
    "to_exit": _number("to_exit"),
    "pvalue": _number("pvalue", 4),
}


def trade_columns(store: Store, ids: Sequence[int]) -> dict[str, dict[str, Raw]]:
    """Money is in dollars. `lots` has two rows for each row of `trades`: y, then x."""

    def columns(expressions: Mapping[str, str], source: str) -> dict[str, Raw]:
        row = ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())
        arrays = ", ".join(f"json_group_array({name})" for name in expressions)
        found = store.db.execute(f"SELECT {arrays} FROM (SELECT {row} FROM {source})", chosen)
        return dict(zip(expressions, map(Raw, found.fetchone()), strict=True))

    chosen = json.dumps(ids)
    decisions = f"decisions WHERE trade_id {_CHOSEN} AND choice"
    lots = f"lots LEFT JOIN fills USING (trade_id, symbol) WHERE trade_id {_CHOSEN}"
    return {
        "trades": columns(_TRADES, f"trades WHERE id {_CHOSEN} ORDER BY id"),
        "lots": columns(_LOTS, f"{lots} GROUP BY trade_id, leg ORDER BY trade_id, leg"),
        "entries": columns(_ENTRIES, f"{decisions} = 'enter' ORDER BY decisions.id"),
        "exits": columns(_EXITS, f"{decisions} = 'exit' ORDER BY decisions.id"),
    }
