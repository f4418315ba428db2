"""`plan --set`: the next session as a restart with other settings would decide it.

All of it happens in a copy of the database, and nothing is sent.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bot.analytics.plan import Plan, compared, plan
from bot.core.config import as_settings, differences, public_values, restored
from bot.core.errors import InputError, Unavailable
from bot.core.money import dollars, money
from bot.core.outlook import Conditions, Outlook, Signals
from bot.core.session import moment
from bot.core.settings import Settings
from bot.store.store import Store, in_memory


def what_if(
    store: Store,
    folder: Path,
    overrides: Mapping[str, Any],
    prices: Sequence[Path] = (),
    columns: str | None = None,
) -> Plan:
    current, outlook = plan(store), store.plans.outlook()
    if current.date is None or outlook is None:
        raise InputError(f"there is no plan to change: {current.notes[0]}")
    stored = store.journal.state().settings
    running, settings = as_settings(stored), restored(stored, overrides)
    with closing(in_memory(store)) as copy:
        copy.journal.update(settings=public_values(settings))
        signals, conditions = outlook.signals, outlook.conditions
        if _changes_signals(running, settings):
            signals = _decide_again(copy, folder, settings, signals, prices, columns)
            conditions = conditions and conditions.replace(prices=signals.closes())
        if conditions and settings.account.capital != running.account.capital:
            conditions = _with_capital(copy, conditions, settings.account.capital)
        copy.plans.set_outlook(Outlook(signals, conditions))
        return compared(plan(copy), current, differences(running, settings))


def _changes_signals(running: Settings, settings: Settings) -> bool:
    """If not, the stored signals serve, and no price need be read."""
    read_by_signals = () if settings.parameters.is_joint else ("signal.", "stops.", "costs.")
    return running.fingerprint != settings.fingerprint or any(
        name.startswith(read_by_signals) for name in differences(running, settings)
    )


def _with_capital(store: Store, conditions: Conditions, cap: float | None) -> Conditions:
    state, last, pnl = store.journal.state(), store.journal.last_day(), store.book.totals().pnl
    whole = last.account_equity + last.unbooked - pnl if last and last.account_equity else None
    whole = whole or state.capital
    store.journal.update(capital=(capital := whole if cap is None else min(whole, money(cap))))
    funds = conditions.funds and conditions.funds.replace(equity=dollars(capital + pnl))
    return conditions.replace(funds=funds)


def _decide_again(
    store: Store,
    folder: Path,
    settings: Settings,
    stored: Signals,
    prices: Sequence[Path],
    columns: str | None,
) -> Signals:
    # These are slow to import, and many changes need none of them.
    from bot.brokers.simulated.context import simulated_context
    from bot.engine.prepare import FAILED, decide
    from bot.research.drift import refuse_short_prices, universes
    from bot.research.replay import SILENT
    from bot.research.scenario import Scenario
    from bot.service.demo import Recipe, recipe_for
    from bot.strategy.strategy import Strategy

    state, strategy = store.journal.state(), Strategy(settings).check()
    if prices or state.mode == "demo":
        if prices:
            members = universes(store) if store.plans.last_reset() else None
            scenario = Scenario.load(prices, membership=members, columns=columns)
        else:
            scenario = recipe_for(folder, Recipe()).scenario(settings)
        if store.journal.last_day():
            refuse_short_prices(scenario, state.closed_through)
        context = simulated_context(scenario.prices, strategy, store, moment(stored.day), SILENT)
    elif state.mode == "paper":
        from bot.brokers.alpaca.context import alpaca_context

        context = alpaca_context(settings, store, folder, SILENT)
    else:
        raise InputError("that change needs prices: name the replay's price files after `plan`")
    signals = decide(context, stored.day).signals
    for trouble in store.journal.troubles().values():
        if FAILED + trouble.kind in signals.lacking:
            raise Unavailable(f"the plan cannot be made again: {trouble.cause}")
    return signals
