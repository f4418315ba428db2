"""Corporate-action records of the kinds that Alpaca is known to get wrong."""

from datetime import timedelta

import numpy as np

from bot.core.broker import CorporateAction
from tests.support.fake_alpaca.wire import uuid_of

RATIOS = (2, 3, 7, 1 / 2, 1 / 10)
DELAYS = (-20, 0, 0, 3)  # days; the bot steps aside from one that is announced
QUIET_SESSIONS = 30  # to each side of a false split
QUIET_MOVE = 0.15


def plant_false_records(fake, dice, chance=0.005, rewrites_bars=0.5):
    """Plant false splits, spin-offs into rights and second copies of dividends; give them back.

    Raw prices and the account are untouched, so the true P&L of any fills stays what it was.
    `chance` is for each stock and day. That share of the splits `rewrites_bars`, as adjusted.
    """
    simulated, planted = fake.data.prices, []
    for symbol, column in simulated.columns.items():
        for action in simulated.actions.get(symbol, ()):
            if action.kind == "dividend" and dice.random() < 0.5:
                fake.data.claim(action, id=uuid_of(dice.choice([action, (action, "again")])))
                planted.append(action)
        for row, day in enumerate(simulated.days):
            if dice.random() >= chance:
                continue
            listed = day + timedelta(days=dice.choice(DELAYS))
            if dice.random() < 0.5:
                planted.append(CorporateAction(symbol, "spin_off", day, new_symbol=f"{symbol}.RT"))
                fake.data.claim(planted[-1], listed_from=listed)
            elif _is_quiet(simulated, row, column):
                planted.append(CorporateAction(symbol, "split", day, dice.choice(RATIOS)))
                fake.data.claim(planted[-1], dice.random() < rewrites_bars, listed)
    return planted


def _is_quiet(simulated, row, column):
    """Next to a real jump of its size, a false split could not be told from a true one."""
    rows = slice(max(row - QUIET_SESSIONS, 0), row + QUIET_SESSIONS)
    before = simulated.last_close[rows, column][:-1]
    moves = [
        np.log(prices[rows, column][1:] / before) for prices in (simulated.traded, simulated.close)
    ]
    return not (np.abs(moves) > QUIET_MOVE).any()
