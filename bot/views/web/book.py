"""The open book's charts and tables, for the dashboard's first page."""

from typing import Any

from bot.analytics.book import Glance, Position
from bot.core.money import dollars
from bot.core.trade import Trade
from bot.core.words import usd
from bot.views.tables import TextTable, gain_cell, label, pair_cell, right
from bot.views.web import figures

NAMED = 2  # of a cluster's stocks


def book(found: Glance) -> dict[str, Any]:
    return {
        "by_stock": figures.net_dollars({stock.symbols[0]: stock.net for stock in found.stocks}),
        "by_cluster": figures.net_dollars({_name(one): one.net for one in found.clusters}),
        "stocks": _stocks(found),
        "clusters": _clusters(found),
        "changes": _changes(found),
        "near_stops": _near_stops(found),
    }


def _name(cluster: Position) -> str:
    if cluster.cluster is None:
        return "No cluster"
    more = "…" if len(cluster.symbols) > NAMED else ""
    return f"{cluster.cluster}: {' '.join(cluster.symbols[:NAMED])}{more}"


def _amounts(position: Position) -> tuple[object, ...]:
    return usd(position.net, "+,.0f"), usd(position.long), usd(position.short), position.trades


def _label(position: Position) -> object:
    return "none" if position.cluster is None else position.cluster


def _stocks(found: Glance) -> TextTable:
    rows = [(stock.symbols[0], *_amounts(stock)) for stock in found.stocks]
    columns = ["Stock", *right("Net", "Long", "Short", "Trades")]
    return TextTable("Stocks held", columns, rows, "No stock is held.")


def _clusters(found: Glance) -> TextTable:
    rows = [(_label(one), *_amounts(one), " ".join(one.symbols)) for one in found.clusters]
    columns = ["Cluster", *right("Net", "Long", "Short", "Trades"), "Stocks"]
    return TextTable("Clusters held", columns, rows, ends_in_prose=True)


def _changes(found: Glance) -> TextTable:
    def row(trade: Trade, change: str, why: str) -> tuple[object, ...]:
        pnl = gain_cell(dollars(trade.pnl))
        return pair_cell(trade.pair.name), change, usd(dollars(trade.leg_value)), pnl, why

    rows = [row(t, "closed", label(t.exit_reason)) for t in found.closed]
    rows += [row(t, "opened", f"long {t.long_and_short[0].symbol}") for t in found.opened]
    return TextTable(
        f"Changes on {found.day}" if found.day else "Changes",
        ["Pair", "Change", *right("Leg", "P&L"), "Note"],
        rows,
        "No trade opened or closed.",
        trades=[trade.id for trade in (*found.closed, *found.opened)],
    )


def _near_stops(found: Glance) -> TextTable:
    near = sorted(found.near_stops, key=lambda one: one.trade.pnl)
    return TextTable(
        "Near a stop",
        ["Pair", *right("P&L"), "How near"],
        [(pair_cell(one.trade.pair), gain_cell(one.trade.pnl), one.why) for one in near],
        "No trade is near a stop.",
        ends_in_prose=True,
        trades=[one.trade.id for one in near],
    )
