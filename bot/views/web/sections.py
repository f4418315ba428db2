"""What goes into each section of `templates/sections.html`, for the report and the dashboard."""

from datetime import date
from typing import Any

from bot.analytics.results import STILL_OPEN, Results
from bot.core.words import number, usd
from bot.store import queries
from bot.store.store import Store
from bot.views.tables import TextTable, gain_cell, label, pair_cell, right
from bot.views.web import figures
from bot.views.web.assumptions import assumptions, settings_rows

RESETS_SHOWN = 260


def performance(results: Results, most_points: int) -> dict[str, Any]:
    return {
        "summary": results.figures,
        **figures.curves(results, most_points),
        "monthly": figures.monthly_returns(results),
        "beta": figures.rolling_beta(results),
        "beta_days": figures.BETA_DAYS,
    }


def trading(results: Results, most_rows: int) -> dict[str, Any]:
    pairs, trades = results.by_pair, results.trades
    # Where not all fit, those that mattered most, either way.
    largest = pairs.loc[pairs.index.isin(pairs["pnl"].abs().nlargest(most_rows).index)]
    latest = trades.iloc[::-1].head(most_rows)
    entered, left = (latest[end].dt.strftime("%Y-%m-%d") for end in ("entry_date", "exit_date"))
    trade_columns = (
        *(map(pair_cell, latest["pair"]), map(gain_cell, latest["pnl"]), entered, left.fillna("")),
        *(latest["long"], map(usd, latest["long_value"])),
        (number(z, "+.2f") for z in latest["entry_z"]),
        map(label, latest["exit_reason"].fillna(STILL_OPEN)),
    )
    pair_columns = (
        map(pair_cell, largest.index),
        largest["trades"],
        map(gain_cell, largest["pnl"]),
    )
    return {
        "by_pair": figures.pnl_by_pair(results),
        "by_exit": figures.pnl_by_exit(results),
        "holding": figures.holding_times(results),
        "z_scores": figures.z_scores(results),
        "z_limit": figures.Z_LIMIT,
        "pairs": TextTable(
            _title("pairs", "largest", len(largest), len(pairs)),
            ["Pair", *right("Trades", "P&L")],
            list(zip(*pair_columns, strict=True)),
            "No pair has been traded.",
        ),
        "trades": TextTable(
            _title("trades", "latest", len(latest), len(trades)),
            ["Pair", *right("P&L"), "Entered", "Left", "Long", *right("Leg", "Entry z", "Exit")],
            list(zip(*trade_columns, strict=True)),
            "There has been no trade.",
        ),
    }


def selection(store: Store, day: date = date.max) -> dict[str, Any] | None:
    """The reset in force, or None before the first."""
    if (reset := store.plans.reset_on(day)) is None:
        return None
    screening = store.plans.screening(reset)
    numbers = {c.key: (c.pvalue, c.hedge_ratio, c.correlation) for c in screening.candidates}
    rows = [
        (
            pair_cell(pair.name),
            *map(number, numbers.get(pair.key, (None,) * 3), (".4f", ".2f", ".2f")),
            *(f"{pair.mean:.4f}", f"{pair.deviation:.4f}"),
        )
        for pair in reset.pairs
    ]
    columns = ["Pair", *right("p-value", "Hedge ratio", "Correlation", "Spread mean", "Deviation")]
    recent = dict([one for one in queries.funnels(store).items() if one[0] <= day][-RESETS_SHOWN:])
    return {
        "day": reset.day,
        "funnel": figures.funnel(reset.funnel),
        "map": figures.cluster_map(reset, screening),
        "chosen": TextTable("Chosen pairs, best first", columns, rows, "No pair was chosen."),
        "history": figures.pairs_chosen(recent),
    }


def provenance(store: Store) -> dict[str, Any]:
    state = store.journal.state()
    return {
        "source": state.source,
        "assumptions": assumptions(state),
        "settings": settings_rows(state),
        "changes": [f"{e.day}: {e.message}" for e in store.journal.events_of("settings")],
    }


def _title(noun: str, chosen_as: str, shown: int, count: int) -> str:
    return f"All {noun}" if shown == count else f"The {shown:,} {chosen_as} of {count:,} {noun}"
