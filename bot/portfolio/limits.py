"""Risk limits on entries. They count gross lots, so pairs that offset each other still count."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from bot.core.outlook import Funds
from bot.core.prints import is_jump
from bot.core.reasons import Reason
from bot.core.settings import Settings
from bot.core.trade import Lot, Trade


def believed_price(lot: Lot, prices: Mapping[str, float]) -> float:
    price = prices.get(lot.symbol)
    return lot.price if price is None or is_jump(price, lot.mark) else price


class Exposure:
    """What the held trades will be worth once they are at their targets, in dollars."""

    def __init__(
        self, trades: Iterable[Trade], prices: Mapping[str, float], funds: Funds, settings: Settings
    ) -> None:
        self.risk, self.equity = settings.risk, funds.equity
        self.buying_power = funds.buying_power
        self.slots, self.net = settings.selection.max_pairs, 0.0
        self.by_symbol: dict[str, float] = defaultdict(float)
        for trade in trades:
            if trade.is_held:
                self.slots -= 1
                for lot in trade.lots:
                    price = believed_price(lot, prices)
                    self.by_symbol[lot.symbol] += abs(lot.target) * price
                    self.net += lot.target * price
                    if lot.shares != lot.target:
                        self.buying_power += (abs(lot.shares) - abs(lot.target)) * price
            else:  # exits go first, and free what they held
                self.buying_power += sum(abs(lot.shares) * lot.price for lot in trade.lots)
        self.gross = sum(self.by_symbol.values())

    def objection(self, legs: Mapping[str, float]) -> Reason | None:
        """The limit that a new trade with legs of these signed values would break."""
        risk, added = self.risk, sum(map(abs, legs.values()))
        if self.slots <= 0:
            return Reason.NO_SLOT
        if self.gross + added > risk.max_gross * self.equity:
            return Reason.GROSS_LIMIT
        if risk.max_symbol is not None and any(
            self.by_symbol[symbol] + abs(value) > risk.max_symbol * self.equity
            for symbol, value in legs.items()
        ):
            return Reason.SYMBOL_LIMIT
        net = abs(self.net + sum(legs.values()))
        if risk.max_net is not None and net > max(risk.max_net * self.equity, abs(self.net)):
            return Reason.NET_LIMIT
        if added > self.buying_power:
            return Reason.BUYING_POWER
        return None

    def add(self, legs: Mapping[str, float]) -> None:
        self.slots -= 1
        added = sum(map(abs, legs.values()))
        self.gross += added
        self.buying_power -= added
        for symbol, value in legs.items():
            self.by_symbol[symbol] += abs(value)
            self.net += value
