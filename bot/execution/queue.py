"""Which trades go next. Exits come first, and the account stays hedged whatever fills when.

Whichever of the working orders fill, the account's net dollars stay within UNHEDGED_SHARE of
equity, plus one leg, of where its targets put them. A leg that the broker will not fill is beyond
that promise: its trade is unwound.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bot.core.trade import Trade

UNHEDGED_SHARE = 0.10
MOST_AT_ONCE = 20  # their orders go out within half a minute of their quotes


class Flow(NamedTuple):
    """The dollars that a trade has yet to buy and to sell."""

    buys: float
    sells: float

    @property
    def net(self) -> float:
        return self.buys - self.sells


def flow(trades: Iterable[Trade]) -> Flow:
    buys = sells = 0.0
    for trade in trades:
        for lot in trade.lots:
            if (value := lot.gap * (lot.quote if trade.is_held else lot.price)) > 0:
                buys += value
            else:
                sells -= value
    return Flow(buys, sells)


def admit(
    under_way: Sequence[Trade], ready: Sequence[Trade], others: Sequence[Trade], equity: float
) -> list[Trade]:
    """The next of the `ready` trades. `others` are in the queue too, but cannot go yet."""
    room, working = MOST_AT_ONCE - len(under_way), flow(under_way)
    # Crossing has left queued trades lopsided. The account is short of its targets by this much.
    shortfall = working.net + flow([*ready, *others]).net
    limit = max(UNHEDGED_SHARE * equity, abs(shortfall))
    buys, sells = working
    chosen: list[Trade] = []
    is_exit_waiting = False
    for trade in sorted(ready, key=_turn):
        if len(chosen) >= room or (is_exit_waiting and trade.is_held):
            break
        more = flow([trade])
        if buys + more.buys - shortfall <= limit and sells + more.sells + shortfall <= limit:
            buys, sells = buys + more.buys, sells + more.sells
            chosen.append(trade)
        elif not trade.is_held:
            is_exit_waiting = True
    if ready and not chosen and not under_way:
        is_too_far = abs(shortfall) > UNHEDGED_SHARE * equity / 2
        evening = [t for t in ready if is_too_far and flow([t]).net * shortfall > 0]
        return [min(evening or ready, key=_turn)]
    return chosen


def _turn(trade: Trade) -> tuple[bool, bool, int]:
    """Exits, then entries that crossing has begun, then the best first."""
    y, x = trade.lots
    return trade.is_held, trade.is_held and not (y.shares or x.shares), trade.id
