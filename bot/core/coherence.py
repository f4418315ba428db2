"""Settings weighed against each other: those that would do nothing, and those that cannot work."""

import json
from operator import attrgetter

from bot.core.methods import INDEPENDENT_ONLY, JOINT_ONLY, Defaulted
from bot.core.sections import ROLLING_RULES, RULE_NAMES, SELECTOR_NAMES


def objection(settings: Defaulted) -> str | None:
    for name, choice in unused(settings):
        value = attrgetter(choice)(settings)
        shown = json.dumps("off" if value is None else value, default=str)
        return f"{name} has no effect with {choice} = {shown:.60}"
    return next((message for is_present, message in _contradictions(settings) if is_present), None)


def unused(settings: Defaulted) -> list[tuple[str, str]]:
    """Each setting that is off its default but has no effect, with the choice that causes that."""
    method, selection, signal = settings.clustering.method, settings.selection, settings.signal
    rule, has_pca = signal.rule, method not in ("sectors", "none")
    selector, from_file = selection.selector, selection.pairs_file
    cases = [
        ("clustering.method", not has_pca, "components standardise"),
        ("clustering.method", method not in ("optics", "dbscan"), "min_samples"),
        ("clustering.method", method != "dbscan", "eps"),
        ("clustering.method", method not in ("kmeans", "ward"), "k"),
        ("clustering.method", method != "sectors", "sectors"),
        ("selection.pairs", selection.pairs, "false_discovery quiet_state"),
        ("selection.pairs", selection.pairs, "pairs_file selector params"),
        ("selection.pairs_file", from_file, "test false_discovery quiet_state rank"),
        ("selection.pairs_file", from_file, "selector params"),
        ("selection.pairs_file", from_file and selection.max_per_symbol, "max_per_symbol"),
        ("selection.selector", selector, "test false_discovery quiet_state rank"),
        ("selection.selector", selector in (None, *SELECTOR_NAMES), "params"),
        ("selection.pairs", selection.pairs and selection.max_per_symbol, "max_per_symbol"),
        ("selection.test", selection.test != "cointegration", "false_discovery"),
        ("selection.test", selection.test != "elliott", "quiet_state"),
        ("signal.rule", rule in RULE_NAMES and rule not in ("zscore", "kalman"), "window"),
        ("signal.rule", rule in RULE_NAMES and rule != "kalman", "params"),
        ("signal.rule", rule in ("bertram", "zeng_lee"), "entry exit"),
        ("signal.rule", rule == "passage" and signal.entry, "exit"),
        ("signal.rule", rule in ROLLING_RULES and signal.news_volume, "news_volume"),
        ("signal.direction", signal.direction == "follow" and signal.news_volume, "news_volume"),
        ("sizing.equal_capital", settings.sizing.equal_capital, "leg"),
        ("sizing.sizer", settings.sizing.sizer, "equal_capital"),
        ("sizing.sizer", not settings.sizing.sizer, "params"),
    ]
    others = INDEPENDENT_ONLY if settings.portfolio.method == "joint" else JOINT_ONLY
    found = [(name, "portfolio.method") for name in others]
    for choice, is_unused, keys in cases:
        section = choice.partition(".")[0]
        found += [(f"{section}.{key}", choice) for key in keys.split() if is_unused]
    return [pair for pair in found if attrgetter(pair[0])(settings) != settings.default(pair[0])]


def _contradictions(settings: Defaulted) -> list[tuple[bool, str]]:
    """Combinations that cannot work, and whether each is present."""
    clustering, selection, spread = settings.clustering, settings.selection, settings.spread
    signal, sizing, risk = settings.signal, settings.sizing, settings.risk
    in_pairs = set(settings.own_symbols() if selection.pairs else ())
    finds_levels = signal.rule in ("bertram", "zeng_lee")
    may_hedge = signal.rule == "kalman" or signal.rule not in RULE_NAMES
    is_joint, leg = settings.portfolio.method == "joint", sizing.leg or 0
    stop = None if is_joint else settings.stops.retest_z
    return [
        (
            clustering.components >= 1 and clustering.components % 1 != 0,
            "clustering.components must be a whole number, or a share of variance below 1",
        ),
        (
            clustering.method == "sectors" and clustering.sectors is None,
            'clustering.method = "sectors" needs a clustering.sectors file',
        ),
        (
            selection.test == "elliott" and selection.rank == "pvalue",
            'selection.test = "elliott" gives no p-value: set another selection.rank',
        ),
        (
            len(settings.universe.symbols) == 1,
            "universe.symbols (--symbols) names one symbol, and a pair needs two",
        ),
        (
            not in_pairs.issubset(settings.universe.symbols or in_pairs),
            "selection.pairs names a symbol that universe.symbols (--symbols) leaves out",
        ),
        (
            len(in_pairs) > settings.universe.size,
            "selection.pairs names more symbols than universe.size",
        ),
        (
            (selection.min_half_life or 0) > (selection.max_half_life or float("inf")),
            "selection.min_half_life is above selection.max_half_life",
        ),
        (
            len(selection.pairs) > selection.max_pairs,
            "selection.pairs lists more pairs than selection.max_pairs",
        ),
        (
            spread.fit_days > selection.formation_days,
            "spread.fit_days must not exceed selection.formation_days",
        ),
        (
            sizing.by_hedge_ratio and spread.kind != "hedged" and not may_hedge,
            'sizing.by_hedge_ratio needs spread.kind = "hedged", or a rule that has a hedge ratio',
        ),
        (
            selection.selector == "johansen" and selection.max_pvalue not in (0.1, 0.05, 0.01),
            "Johansen's tables have only selection.max_pvalue = 0.1, 0.05 and 0.01",
        ),
        (
            (signal.exit or 0) > signal.entry,
            "signal.exit must not exceed signal.entry: each trade would close at once",
        ),
        (
            stop is not None and stop <= signal.entry and not finds_levels,
            "stops.retest_z must be above signal.entry: nothing could open",
        ),
        (
            signal.direction == "follow" and finds_levels,
            f'signal.rule = "{signal.rule}" is optimal only for signal.direction = "revert"',
        ),
        (
            signal.direction == "follow" and signal.min_gain is not None,
            'signal.direction = "follow" needs signal.min_gain = "off": it expects no way back',
        ),
        (
            not (is_joint or sizing.equal_capital or leg),
            'portfolio.method = "independent" needs a number for sizing.leg',
        ),
        (
            not sizing.equal_capital and (2 * leg > risk.max_gross or leg > (risk.max_symbol or 1)),
            "sizing.leg is too large for risk.max_gross or risk.max_symbol: nothing could open",
        ),
    ]
