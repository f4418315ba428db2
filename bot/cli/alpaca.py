"""Commands that ask a broker or a vendor, and trade nothing."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bot.cli import options
from bot.cli.options import answer, one_line, progress_bar
from bot.core.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bot.core.config import Source
    from bot.core.settings import Settings

DEFAULT_SPAN = timedelta(days=3 * 365)
CALENDAR_BEGINS = date(1970, 1, 1)
UNTIL_FINAL = timedelta(hours=17)  # from midnight in New York to an hour after the close
MISSING_NAMED = 10
COLOURS = {"ok": "green", "note": "yellow", "problem": "bold red"}


def doctor(
    test_alerts: Annotated[
        bool, typer.Option("--test-alerts", help="Send a message to each alert address.")
    ] = False,
    *,
    source: "Source",
    state: Path,
    as_json: bool,
) -> None:
    """Check the keys, account, feeds, symbols, clock, disk, dashboard and alerts."""
    from bot.service.doctor import examine

    findings = examine(source.read, state, test_alerts)
    is_well = all(finding.status != "problem" for finding in findings)
    answer({"ok": is_well, "checks": findings}, as_json, _findings_view)
    raise typer.Exit(0 if is_well else 2)


def fetch(
    out: Annotated[Path, typer.Option(help="The .parquet or .csv file to write.")] = Path(
        "prices.parquet"
    ),
    start: Annotated[str | None, typer.Option(help="First day; by default 3 years back.")] = None,
    end: Annotated[str | None, typer.Option(help="Last day; by default the last close.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    source: Annotated[
        Literal["alpaca", "yahoo"], typer.Option(help="Yahoo needs no keys, but a list of symbols.")
    ] = "alpaca",
    membership: Annotated[
        Path | None, typer.Option(help="Fetch everyone who was ever in this index.")
    ] = None,
    *,
    settings: "Settings",
    as_json: bool,
) -> None:
    """Download adjusted daily bars of the benchmark, and your symbols or all shortable stocks."""
    from bot.brokers.alpaca.context import connect
    from bot.core.session import as_date, exchange_date
    from bot.market.lists import read_membership
    from bot.market.pair_lists import own_symbols
    from bot.market.writer import write_prices
    from bot.market.yahoo import yahoo_prices

    first, last = as_date(start), as_date(end)
    if out.suffix.lower() not in (".parquet", ".csv") or out.is_dir():
        raise InputError(f"--out {out} must name a file that ends in .parquet or .csv")
    if out.exists() and not force:
        raise InputError(f"{out} is there already; name another with --out, or add --force")
    wanted = set(own_symbols(settings) or ())
    if membership and not wanted:
        wanted = set(read_membership(membership).symbols.tolist())
    if source == "yahoo" and not wanted:
        raise InputError("Yahoo has no list of stocks: give --symbols or --membership")
    alpaca = connect(settings, options.DEFAULT_STATE) if source == "alpaca" else None
    # Yahoo shows the bar of a session in progress as if it were final.
    today = exchange_date(alpaca.clock.now() if alpaca else datetime.now(UTC) - UNTIL_FINAL)
    last = max(min(last or today, today), CALENDAR_BEGINS)
    first = max(first or last - DEFAULT_SPAN, CALENDAR_BEGINS)
    if first > last:
        raise InputError(f"the start, {first}, is after the end, {last}")
    if alpaca and not wanted:
        wanted = set(alpaca.market.candidates(today))
    download, index = alpaca.market.prices if alpaca else yahoo_prices, settings.alpaca.benchmark
    with progress_bar("Fetching") as progress:
        prices = download(sorted({*wanted, index}), first, last, progress)
    closes = prices.close.dropna(how="all")
    if wanted.isdisjoint(closes.columns):
        raise InputError(f"{source.title()} has no bars of these symbols from {first} to {last}")
    write_prices(prices, out)
    result = {
        "path": str(out),
        "symbols": list(closes.columns),
        "missing": sorted({*wanted, index}.difference(closes.columns)),
        "benchmark": index if index in closes.columns else None,
        "first_date": closes.index[0].date(),
        "last_date": closes.index[-1].date(),
        "rows": int(closes.count().sum()),
    }
    answer(result, as_json, _fetched_view)


def _findings_view(result: dict[str, Any]) -> "RenderableType":
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for check in result["checks"]:
        status = Text(check.status, COLOURS[check.status])
        table.add_row(status, check.check, Text(one_line(check.message)))
    advice = "Ready for `pairsbot run`." if result["ok"] else "Fix those, then check again."
    table.add_row("", "", advice)
    return table


def _fetched_view(result: dict[str, Any]) -> "RenderableType":
    from rich.text import Text

    lines = [
        f"wrote {result['path']}: {len(result['symbols']):,} symbols, {result['rows']:,} bars, "
        f"{result['first_date']} to {result['last_date']}",
        "Symbols chosen today are survivors, which flatters a replay of earlier years.",
    ]
    if missing := result["missing"]:
        lines.append(f"no bars for {len(missing)}, such as {', '.join(missing[:MISSING_NAMED])}")
    return Text("\n".join(map(one_line, lines)))
