"""The format of release 0.1.0."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

APPLICATION_ID = int.from_bytes(b"PAIR")

_FIRST_SCHEMA = """
CREATE TABLE standing (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    mode TEXT NOT NULL, account_id TEXT NOT NULL, prefix TEXT NOT NULL,
    created MOMENT TEXT NOT NULL, capital INTEGER NOT NULL,
    closed_through DAY TEXT NOT NULL, orders_checked MOMENT TEXT NOT NULL,
    settings JSON TEXT NOT NULL, source JSON TEXT NOT NULL, resting JSON TEXT NOT NULL,
    peak_pnl INTEGER NOT NULL,
    paused FLAG INTEGER NOT NULL, halted FLAG INTEGER NOT NULL, intruder FLAG INTEGER NOT NULL
);
CREATE TABLE resets (
    day DAY TEXT PRIMARY KEY, fingerprint TEXT NOT NULL,
    funnel JSON TEXT NOT NULL, pairs JSON TEXT NOT NULL
);
CREATE TABLE screenings (
    day DAY TEXT PRIMARY KEY REFERENCES resets (day),
    excluded BLOB NOT NULL, symbols JSON TEXT NOT NULL, clusters JSON TEXT NOT NULL,
    points JSON TEXT NOT NULL, verdicts BLOB NOT NULL, candidates JSON TEXT NOT NULL
);
CREATE TABLE terms (id INTEGER PRIMARY KEY, settings TEXT NOT NULL UNIQUE);
CREATE TABLE trades (
    id INTEGER PRIMARY KEY,
    y TEXT NOT NULL, x TEXT NOT NULL, anchor DAY TEXT NOT NULL,
    anchor_y REAL NOT NULL, anchor_x REAL NOT NULL,
    hedge_ratio REAL NOT NULL, mean REAL NOT NULL, deviation REAL NOT NULL,
    terms_id INTEGER NOT NULL REFERENCES terms (id),
    side INTEGER NOT NULL, entered DAY TEXT NOT NULL, entry_z REAL, max_days INTEGER,
    stage TEXT NOT NULL, deadline MOMENT TEXT,
    started FLAG INTEGER NOT NULL, opened FLAG INTEGER NOT NULL,
    exited DAY TEXT, exit_reason TEXT,
    borrow INTEGER NOT NULL, dividends INTEGER NOT NULL, split_cash INTEGER NOT NULL,
    deferred FLAG INTEGER NOT NULL, suspect FLAG INTEGER NOT NULL,
    pnl INTEGER NOT NULL, cost INTEGER NOT NULL
);
CREATE INDEX trades_by_exit ON trades (exited);
CREATE INDEX trades_by_pair ON trades (y, x);
CREATE TABLE lots (
    trade_id INTEGER NOT NULL REFERENCES trades (id), leg INTEGER NOT NULL,
    symbol TEXT NOT NULL, target INTEGER NOT NULL, quote REAL NOT NULL,
    mark REAL NOT NULL, marked DAY TEXT,
    shares INTEGER NOT NULL, cash INTEGER NOT NULL, cost INTEGER NOT NULL,
    entry_value INTEGER NOT NULL, scale REAL NOT NULL,
    PRIMARY KEY (trade_id, leg)
) WITHOUT ROWID;
CREATE TABLE orders (
    id TEXT PRIMARY KEY, day DAY TEXT NOT NULL, symbol TEXT NOT NULL, shares INTEGER NOT NULL,
    "limit" REAL NOT NULL, intent TEXT NOT NULL, reference REAL NOT NULL,
    claims JSON TEXT NOT NULL, created MOMENT TEXT NOT NULL, send_by MOMENT TEXT NOT NULL,
    status TEXT NOT NULL, filled INTEGER NOT NULL, price REAL,
    not_found INTEGER NOT NULL, message TEXT
);
CREATE INDEX orders_by_day ON orders (day, symbol);
CREATE INDEX orders_live ON orders (status) WHERE status IN ('unconfirmed', 'working');
CREATE TABLE fills (
    trade_id INTEGER NOT NULL REFERENCES trades (id), symbol TEXT NOT NULL,
    day DAY TEXT NOT NULL, shares INTEGER NOT NULL, cash INTEGER NOT NULL, cost INTEGER NOT NULL,
    order_id TEXT REFERENCES orders (id)
);
CREATE INDEX fills_by_trade ON fills (trade_id);
CREATE TABLE decisions (
    day DAY TEXT NOT NULL, position INTEGER NOT NULL,
    y TEXT NOT NULL, x TEXT NOT NULL, choice TEXT NOT NULL, reason TEXT NOT NULL,
    side INTEGER NOT NULL, trade_id INTEGER REFERENCES trades (id),
    close_y REAL, close_x REAL, spread REAL, state REAL, A REAL, B REAL, C REAL, D REAL,
    centre REAL, width REAL, z REAL, threshold REAL, numbers JSON TEXT,
    PRIMARY KEY (day, position)
);
CREATE INDEX decisions_by_pair ON decisions (y, x);
CREATE TABLE preview (
    id INTEGER PRIMARY KEY CHECK (id = 1), day DAY TEXT NOT NULL, orders_at MOMENT TEXT NOT NULL,
    funnel JSON TEXT NOT NULL, decisions JSON TEXT NOT NULL, orders JSON TEXT NOT NULL
);
CREATE TABLE corporate_actions (
    symbol TEXT NOT NULL, kind TEXT NOT NULL, day DAY TEXT NOT NULL,
    ratio REAL NOT NULL, cash REAL, new_symbol TEXT,
    PRIMARY KEY (symbol, kind, day)
);
CREATE TABLE blocks (
    symbol TEXT PRIMARY KEY, kind TEXT NOT NULL, outside REAL NOT NULL, detail TEXT NOT NULL
);
CREATE TABLE days (
    day DAY TEXT PRIMARY KEY, equity INTEGER NOT NULL, pnl INTEGER NOT NULL,
    cost INTEGER NOT NULL, borrow INTEGER NOT NULL, dividends INTEGER NOT NULL,
    unbooked INTEGER NOT NULL, account_equity INTEGER,
    long_value INTEGER NOT NULL, short_value INTEGER NOT NULL, open_trades INTEGER NOT NULL,
    drawdown REAL NOT NULL, benchmark_return REAL, suspect FLAG INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE runs (
    day DAY TEXT NOT NULL, job TEXT NOT NULL, outcome TEXT NOT NULL,
    at MOMENT TEXT NOT NULL, error TEXT,
    PRIMARY KEY (day, job)
) WITHOUT ROWID;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, at MOMENT TEXT NOT NULL, day DAY TEXT NOT NULL,
    kind TEXT NOT NULL, subject TEXT NOT NULL, message TEXT NOT NULL, level TEXT NOT NULL,
    trade_id INTEGER, order_id TEXT
);
CREATE INDEX events_by_day ON events (day, kind, subject);
CREATE TABLE receivers (digest TEXT PRIMARY KEY, last_event_id INTEGER NOT NULL);
CREATE VIEW outbox AS
    SELECT digest, events.* FROM receivers JOIN events ON id > last_event_id WHERE level != 'info';
CREATE TABLE requests (
    id INTEGER PRIMARY KEY, action TEXT NOT NULL, argument TEXT,
    answer TEXT, ok FLAG INTEGER NOT NULL DEFAULT 0
)
"""


def v1_first_schema(db: "Database") -> None:
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    for statement in _FIRST_SCHEMA.split(";"):
        db.execute(statement)
