"""Each pair alone: every signal opens a trade, best rank first, until a limit binds."""

from collections import defaultdict
from collections.abc import Sequence

from bot.core.decision import Choice
from bot.core.pair import Pair
from bot.core.prints import is_jump
from bot.core.settings import Settings
from bot.core.trade import Stage
from bot.portfolio.draft import Draft
from bot.portfolio.sizing import leg_ratio, resized

# Equal capital aims a little under the limits, which whole shares would otherwise trip.
HEADROOM = 0.98


def independent(draft: Draft) -> None:
    draft.drop_taken_pairs()
    signalled = draft.watched.rows_of(Choice.ENTER)
    rows = [row for row in signalled if draft.is_free(row)]
    settings = draft.settings
    if not (rows or settings.sizing.equal_capital) or draft.entry_block:
        return
    if settings.sizing.equal_capital:
        pairs = [trade.pair for trade in draft.trades.values() if trade.is_held]
        pairs += [draft.watched.pairs[row] for row in rows]
        share = _equal_share(pairs[: settings.selection.max_pairs], settings)
        leg_value = draft.funds.equity * share
        _rebalance(draft, leg_value)
    else:
        leg_value = draft.funds.equity * (settings.sizing.leg or 0)
    for row in rows:
        draft.open(row, leg_value)


def _equal_share(pairs: Sequence[Pair], settings: Settings) -> float:
    """The largest share of equity that each pair's legs can have within both exposure limits."""
    legs: dict[str, float] = defaultdict(float)
    for pair in pairs:
        ratio = leg_ratio(pair, settings.sizing)
        legs[pair.y] += 2 / (1 + ratio)
        legs[pair.x] += 2 * ratio / (1 + ratio)
    share = settings.risk.max_gross / (2 * max(len(pairs), 1))
    if legs and settings.risk.max_symbol is not None:
        share = min(share, settings.risk.max_symbol / max(legs.values()))
    return share * HEADROOM


def _rebalance(draft: Draft, leg_value: float) -> None:
    """Only the trades that opened under equal capital: the others keep their size."""
    prices = draft.conditions.prices
    for trade in list(draft.trades.values()):
        y, x = trade.lots
        if (
            trade.stage is Stage.OPEN
            and trade.parameters.sizing.equal_capital
            and all(
                lot.symbol in prices and not is_jump(prices[lot.symbol], lot.mark) for lot in (y, x)
            )
            and (new := resized(trade, leg_value, prices[y.symbol], prices[x.symbol]))
            and not new.is_at_target
        ):
            draft.change(new.resizing(draft.conditions.deadline))
