"""Whether a held trade must go. It depends on the trade, its own prices and nothing else."""

from collections.abc import Mapping

from bot.core.decision import Choice
from bot.core.money import Money
from bot.core.prints import ABSURD_RATIO, is_jump
from bot.core.reasons import Reason
from bot.core.trade import Trade


def review(
    trade: Trade,
    signal: tuple[Choice, Reason],
    pnl: Money,
    prices: Mapping[str, float],
    *,
    age: float,
    is_stale: bool,
    has_jumped: bool,
) -> tuple[Choice, Reason]:
    """The rule's signal, unless a stop overrules it.

    `pnl` is at the last closes, as printed, and `age` is in sessions.
    """
    choice, reason = signal
    if reason is Reason.NO_PRICES:
        return choice, reason
    if is_stale:
        # Without bars, quotes show that both legs still trade, and what the loss is.
        y, x = trade.lots
        if y.symbol not in prices or x.symbol not in prices:
            return choice, reason
        price_y, price_x = prices[y.symbol], prices[x.symbol]
        pnl = trade.pnl_at(price_y, price_x)
        has_jumped = is_jump(price_y, y.mark) or is_jump(price_x, x.mark)

    max_loss = trade.parameters.stops.max_loss if pnl < 0 else None
    if max_loss is not None and -pnl >= max_loss * trade.leg_value:
        choice, reason = Choice.EXIT, Reason.LOSS_STOP
    if choice is Choice.EXIT:
        if has_jumped and not trade.deferred:
            return Choice.HOLD, Reason.SUSPECT_PRICE
    elif trade.max_days is not None and age >= trade.max_days:
        return Choice.EXIT, Reason.TIME_LIMIT
    return choice, reason


def must_wait(trade: Trade, prices: Mapping[str, float]) -> bool:
    """A suspect quote in our favour waits a day to prove itself; against us, only an absurd one."""
    return not trade.deferred and any(
        is_jump(price, lot.mark)
        and (lot.shares * (price - lot.mark) > 0 or is_jump(price, lot.mark, ABSURD_RATIO))
        for lot in trade.lots
        if (price := prices.get(lot.symbol))
    )
