"""Troubles, packed mornings, named fields in JSON, and the field's own words."""

import json
import zlib
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import msgspec

from bot.core.decision import NO_DECISION, Choice, Decision, Decisions
from bot.core.money import dollars
from bot.core.outlook import Conditions, Funds, Outlook, Signals
from bot.core.pair import Pair, Reset
from bot.core.reasons import Reason
from bot.store.packing import encode

if TYPE_CHECKING:
    from sqlite_utils import Database

_PAIR = "y x anchor anchor_y anchor_x hedge_ratio mean deviation"
_CANDIDATE = "y x pvalue hedge_ratio correlation"
_DECISION = (
    "y x choice reason side trade_id close_y close_x spread state A B C D centre width z threshold"
    " numbers"
)

_CHANGES = f"""
ALTER TABLE standing RENAME TO bot_state;
ALTER TABLE bot_state ADD rivals_since MOMENT TEXT NOT NULL DEFAULT '';
ALTER TABLE bot_state ADD rival FLAG INTEGER NOT NULL DEFAULT 0;
ALTER TABLE bot_state ADD carry INTEGER NOT NULL DEFAULT 0;
ALTER TABLE bot_state ADD unmarked JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE bot_state ADD unbenchmarked JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE bot_state ADD paused_names JSON TEXT NOT NULL DEFAULT '[]';
UPDATE bot_state SET rivals_since = created;
ALTER TABLE terms RENAME TO trade_parameters;
ALTER TABLE trades RENAME terms_id TO parameters_id;
ALTER TABLE trades RENAME started TO admitted;
UPDATE trades SET stage = 'resizing' WHERE stage = 'opening' AND opened;
UPDATE trades SET stage = 'unwinding' WHERE stage = 'closing' AND NOT opened;
ALTER TABLE lots ADD believed REAL;
ALTER TABLE orders RENAME claims TO allocations;
ALTER TABLE orders RENAME send_by TO sent;
DROP INDEX orders_live;
CREATE INDEX orders_live ON orders (status) WHERE status IN ('unconfirmed', 'working', 'unpriced');
ALTER TABLE decisions RENAME TO old_decisions;
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, day DAY TEXT NOT NULL,
    y TEXT NOT NULL, x TEXT NOT NULL, choice TEXT NOT NULL, reason TEXT NOT NULL,
    side INTEGER NOT NULL, trade_id INTEGER REFERENCES trades (id),
    close_y REAL, close_x REAL, spread REAL, state REAL, A REAL, B REAL, C REAL, D REAL,
    centre REAL, width REAL, z REAL, threshold REAL, numbers JSON TEXT
);
INSERT INTO decisions
    SELECT NULL, day, {", ".join(_DECISION.split())} FROM old_decisions ORDER BY day, position;
DROP TABLE old_decisions;
CREATE INDEX decisions_by_day ON decisions (day);
CREATE INDEX decisions_by_pair ON decisions (y, x);
CREATE TABLE mornings (
    day DAY TEXT NOT NULL, is_held FLAG INTEGER NOT NULL, reset_day DAY TEXT,
    trade_ids BLOB NOT NULL, codes BLOB NOT NULL, z BLOB NOT NULL, closes BLOB NOT NULL,
    detailed BLOB NOT NULL, sides BLOB NOT NULL, names TEXT NOT NULL, numbers BLOB NOT NULL,
    worths BLOB NOT NULL, PRIMARY KEY (day, is_held)
);
CREATE INDEX mornings_by_reset ON mornings (reset_day);
CREATE TABLE stock_model (id INTEGER PRIMARY KEY CHECK (id = 1), model BLOB NOT NULL);
CREATE TABLE book_forecasts (
    day DAY TEXT PRIMARY KEY, equity REAL NOT NULL, gain REAL NOT NULL, risk REAL NOT NULL,
    factor_pnl REAL NOT NULL
);
UPDATE bot_state SET settings = json_set(settings, '$."portfolio.method"', 'independent',
    '$."risk.max_net"', NULL);
CREATE TABLE open_totals (day DAY TEXT PRIMARY KEY, totals BLOB NOT NULL);
CREATE TABLE outlook (id INTEGER PRIMARY KEY CHECK (id = 1), outlook BLOB NOT NULL);
ALTER TABLE screenings RENAME TO old_screenings;
CREATE TABLE screenings (day DAY TEXT PRIMARY KEY REFERENCES resets (day), screening BLOB NOT NULL);
CREATE TABLE past_settings (until MOMENT TEXT NOT NULL, settings JSON TEXT NOT NULL);
ALTER TABLE receivers ADD is_failing FLAG INTEGER NOT NULL DEFAULT 0;
CREATE TABLE troubles (
    kind TEXT NOT NULL, subject TEXT NOT NULL, message TEXT NOT NULL, cause TEXT NOT NULL,
    since MOMENT TEXT NOT NULL, stops_exits FLAG INTEGER NOT NULL, is_told FLAG INTEGER NOT NULL,
    PRIMARY KEY (kind, subject)
)
"""


def v2_wide_book(db: "Database") -> None:
    for statement in _CHANGES.split(";"):
        db.execute(statement)
    for state in list(db.query("SELECT * FROM bot_state")):
        _add_sizing(db, json.loads(state["settings"]))
        _name_fields(db)
        if outlook := _outlook(db, state["capital"]):
            db.execute("INSERT INTO outlook VALUES (1, ?)", [encode(outlook)])
    db.execute("DROP TABLE old_screenings")
    db.execute("DROP TABLE preview")


def _named(names: str, values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names.split(), values, strict=True))


def _add_sizing(db: "Database", settings: dict[str, Any]) -> None:
    """Open trades were each judged alone, and sized by whatever settings were in force."""
    sizing = {
        name: settings[f"sizing.{name}"] for name in ("leg", "equal_capital", "by_hedge_ratio")
    }
    for row in list(db.query("SELECT * FROM trade_parameters")):
        text = json.dumps(
            json.loads(row["settings"]) | {"sizing": sizing, "portfolio": {"method": "independent"}}
        )
        db.execute("UPDATE trade_parameters SET settings = ? WHERE id = ?", [text, row["id"]])


def _name_fields(db: "Database") -> None:
    for day, listed in db.execute("SELECT day, pairs FROM resets").fetchall():
        pairs = msgspec.json.encode([_named(_PAIR, pair) for pair in json.loads(listed)])
        db.execute("UPDATE resets SET pairs = ? WHERE day = ?", [pairs.decode(), day])
    for old in db.query("SELECT * FROM old_screenings"):
        screening = {name: json.loads(old[name]) for name in ("symbols", "clusters", "points")} | {
            "excluded": json.loads(zlib.decompress(old["excluded"])),
            "fates": zlib.decompress(old["verdicts"]),
            "candidates": [_named(_CANDIDATE, one) for one in json.loads(old["candidates"])],
        }
        packed = zlib.compress(msgspec.msgpack.encode(screening), 1)
        db.execute("INSERT INTO screenings VALUES (?, ?)", [old["day"], packed])


def _outlook(db: "Database", capital: int) -> Outlook | None:
    """The decisions that were not carried out yet: a prepared morning's, or else a preview's."""

    def last(job: str) -> str:
        sql = "SELECT max(day) FROM runs WHERE job = ? AND outcome IN ('done', 'missed')"
        return db.execute(sql, [job]).fetchone()[0] or ""

    preview = next(db.query("SELECT * FROM preview WHERE day > ?", [last("execute")]), None)
    stored = next(db.query("SELECT * FROM resets ORDER BY day DESC LIMIT 1"), None)
    if stored and (day := last("prepare")) > last("execute"):
        rows = list(db.query("SELECT * FROM decisions WHERE day = ? ORDER BY id", [day]))
        rows = [row | {"numbers": json.loads(row["numbers"] or "{}")} for row in rows]
        # They are stored again as they are carried out, but for exits that have begun.
        leaving = "SELECT id FROM trades WHERE exit_reason IS NOT NULL"
        sql = f"DELETE FROM decisions WHERE day = ? AND coalesce(trade_id, 0) NOT IN ({leaving})"
        db.execute(sql, [day])
        funnel = stored["funnel"]
    elif preview:
        day, funnel = preview["day"], preview["funnel"]
        rows = [_named(_DECISION, values) for values in json.loads(preview["decisions"])]
    else:
        return None
    decisions = [msgspec.convert(row | (row["numbers"] or {}), Decision) for row in rows]
    held = [one for one in decisions if one.choice in (Choice.HOLD, Choice.EXIT)]
    free = {one.key: one for one in decisions if one not in held}

    morning = date.fromisoformat(day)
    if stored and stored["funnel"] == funnel:
        plain = stored | {name: json.loads(stored[name]) for name in ("funnel", "pairs")}
        reset = msgspec.convert(plain, Reset)
    else:  # the preview made a reset of its own, which is made again before it is traded
        fingerprint = stored["fingerprint"] if stored else ""
        reset = Reset(
            morning, fingerprint, json.loads(funnel), [Pair(*key, morning) for key in free]
        )
    signals = Signals(
        morning,
        reset,
        held=_as_arrays([Pair(one.y, one.x, morning) for one in held], held),
        watched=_as_arrays(reset.pairs, [free.get(pair.key) for pair in reset.pairs]),
        actions=[],
    )
    if preview is None or preview["day"] != day:
        return Outlook(signals)
    prices = {s: p for d in decisions for s, p in ((d.y, d.close_y), (d.x, d.close_x)) if p}
    equity = dollars(capital + db.execute("SELECT coalesce(sum(pnl), 0) FROM trades").fetchone()[0])
    at = datetime.fromisoformat(preview["orders_at"])
    return Outlook(
        signals, Conditions(at, at + timedelta(hours=1), prices, Funds(equity, 2 * equity))
    )


def _as_arrays(pairs: Sequence[Pair], decisions: Sequence[Decision | None]) -> Decisions:
    table = Decisions.blank(pairs, Choice.WAIT, Reason.INSIDE_BAND)
    table.codes[:] = NO_DECISION
    for row, one in enumerate(decisions):
        if one:
            table.decide(row, one.choice, one.reason)
            table.sides[row] = one.side
            table.note(row, **{k: v for k, v in one.as_dict().items() if isinstance(v, float)})
            if one.choice in (Choice.HOLD, Choice.EXIT):
                table.trade_ids[row] = one.trade_id or 0
                is_stale, is_suspect = (
                    one.reason is Reason.STALE_PRICE,
                    one.reason is Reason.SUSPECT_PRICE,
                )
                table.note(row, age=one.age or 0, stale_days=is_stale, jumped=is_suspect)
    return table
