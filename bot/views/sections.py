"""What goes into each section of `templates/sections.html`, for the report and the dashboard."""

from typing import Any

from bot.store import queries
from bot.store.store import Store
from bot.views import figures
from bot.views.assumptions import assumptions, settings_rows
from bot.views.listings import Listing, gain_cell, label, pair_cell
from bot.views.results import STILL_OPEN, Results
from bot.views.words import number, usd

RESETS_SHOWN = 260


def performance(results: Results, most_points: int) -> dict[str, Any]:
    return {
        "summary": results.summary,
        **figures.curves(results, most_points),
        "monthly": figures.monthly_returns(results),
        "beta": figures.rolling_beta(results),
        "beta_days": figures.BETA_DAYS,
    }


def trading(results: Results, most_rows: int) -> dict[str, Any]:
    pairs, trades = results.pnl_by("pair"), results.trades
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
        "pairs": Listing(
            _title("pairs", "largest", len(largest), len(pairs)),
            ["Pair", "Trades>", "P&L>"],
            list(zip(*pair_columns, strict=True)),
            "No pair has been traded.",
        ),
        "trades": Listing(
            _title("trades", "latest", len(latest), len(trades)),
            ["Pair", "P&L>", "Entered", "Left", "Long", "Leg>", "Entry z>", "Exit>"],
            list(zip(*trade_columns, strict=True)),
            "There has been no trade.",
        ),
    }


def selection(store: Store) -> dict[str, Any] | None:
    """The reset in force, or None before the first."""
    if (reset := store.plans.last_reset()) is None:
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
    columns = ["Pair", "p-value>", "Hedge ratio>", "Correlation>", "Spread mean>", "Deviation>"]
    recent = dict(list(queries.funnels(store).items())[-RESETS_SHOWN:])
    return {
        "day": reset.day,
        "funnel": figures.funnel(reset.funnel),
        "map": figures.cluster_map(reset, screening),
        "chosen": Listing("Chosen pairs, best first", columns, rows, "No pair was chosen."),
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
