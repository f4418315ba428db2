"""A record is only a claim. It is booked as far as prices or the position bear it out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from bot.core.broker import CorporateAction, RawBar
from bot.core.errors import Unavailable
from bot.core.session import exchange_date
from bot.execution.corporate.bookings import holders_of
from bot.execution.corporate.price_gaps import BARS_BEFORE, MISDATED_BY, borne_out, gap_at
from bot.execution.notifier import Notifier
from bot.execution.ports import Broker, Clock, MarketData
from bot.store.store import Store

DAY = timedelta(days=1)
LARGEST_PREMIUM = 2.0  # a merger's payout over the last price, or the other way round


@dataclass(frozen=True)
class ActionChecks:
    store: Store
    broker: Broker
    market: MarketData
    clock: Clock
    notifier: Notifier

    def check(self, claim: CorporateAction) -> CorporateAction | None:
        """The action as it can be believed, or None for now."""
        checks = {
            "split": self._check_split,
            "merger": self._check_merger,
            "rename": self._check_rename,
        }
        return checks.get(claim.kind, self._check_payout)(claim)

    def _check_split(self, claim: CorporateAction) -> CorporateAction | None:
        try:
            bars = self._prices_around(claim)
        except Unavailable:
            if _is_in_position(claim.ratio, self._position_change(claim)):
                return claim
            raise
        if split := borne_out(claim, bars):
            return split
        if change := self._position_change(claim):
            if _is_in_position(claim.ratio, change):
                # If past sessions did not show it, it is this morning's, whatever the record says.
                today = exchange_date(self.clock.now())
                return claim.replace(day=today) if _is_misdated(claim, bars, today) else claim
            # The record's ratio is wrong, but the position and the prices may agree on another.
            ratio = change[1] / change[0]
            if ratio > 0 and (split := borne_out(claim.replace(ratio=ratio), bars)):
                return split
        self._doubt_if_traded(claim, bars, f"prices do not show its ratio of {claim.ratio:g}")
        return None

    def _position_change(self, claim: CorporateAction) -> tuple[float, float] | None:
        """The holders' shares in the book and in the account, if those differ."""
        book, symbol = self.store.book, claim.symbol
        lots = [lot for _, lot in holders_of(self.store.book, claim)]
        if not (shares := sum(lot.shares for lot in lots)):
            return None
        position = self.broker.positions().get(symbol, 0)
        surplus = position - book.held()[symbol] - book.outside(symbol)
        true_shares = sum(lot.shares * lot.scale for lot in lots)
        # A position that is gone may have been sold by hand, or left out of a reply.
        if surplus and true_shares and shares + surplus:
            return true_shares, shares + surplus
        return None

    def _check_payout(self, claim: CorporateAction) -> CorporateAction | None:
        bars = self._prices_around(claim)
        if claim.cash is None:
            self._doubt_if_traded(claim, bars, "what it gives has no price")
        elif borne_out(claim, bars):
            return claim
        else:
            self._doubt_if_traded(claim, bars, f"prices do not show its {claim.cash:g} USD a share")
        return None

    def _check_merger(self, claim: CorporateAction) -> CorporateAction | None:
        """Shares that can be sold stay in the book. An absurd payout gives way to the mark."""
        lots = [lot for _, lot in holders_of(self.store.book, claim) if lot.shares]
        if not lots:
            return None
        symbol, mark = claim.symbol, lots[0].mark
        if symbol in self.broker.positions():
            is_there = True
        else:  # lots that net to nothing have no position to lose, so prices must tell
            is_there = not self.store.book.held()[symbol] and bool(
                self.market.raw_bars(symbol, claim.day - MISDATED_BY)
            )
        if is_there and self.market.raw_bars(symbol, claim.day + DAY):
            self._doubt(claim, "is not booked: the stock goes on trading")
            return None
        if is_there and self.broker.asset(symbol).tradable:
            return None
        if claim.cash and not 1 / LARGEST_PREMIUM <= claim.cash / mark <= LARGEST_PREMIUM:
            self._doubt(claim, f"is booked at the last price, {mark:g}, not at {claim.cash:g} USD")
            return claim.replace(cash=None)
        return claim

    def _check_rename(self, claim: CorporateAction) -> CorporateAction | None:
        """The record may be ahead of the account."""
        return None if claim.symbol in self.broker.positions() else claim

    def _prices_around(self, claim: CorporateAction) -> list[RawBar]:
        """Raw bars. A fresh quote stands in for the ex-date's until that exists."""
        bars = self.market.raw_bars(claim.symbol, claim.day - BARS_BEFORE)
        gap = gap_at(claim, bars)
        if gap and not gap.after and not gap.hides(claim):
            quote, now = self.market.quotes([claim.symbol]).get(claim.symbol), self.clock.now()
            if quote and (price := quote.price(now)):
                bars.append(RawBar(exchange_date(now), math.nan, price))
        return bars

    def _doubt_if_traded(self, claim: CorporateAction, bars: Sequence[RawBar], why: str) -> None:
        if bars and bars[-1].day >= claim.day and holders_of(self.store.book, claim):
            self._doubt(claim, f"is not booked: {why}")

    def _doubt(self, claim: CorporateAction, outcome: str) -> None:
        """Told once, though the claim is looked at again for as long as it is listed."""
        subject = f"{claim.kind} of {claim.symbol} on {claim.day}"
        age = (exchange_date(self.clock.now()) - claim.day).days
        days = (claim.day + timedelta(days=n) for n in range(age + 1))
        if not any(self.store.journal.warnings(day, "corporate_action", subject) for day in days):
            self.notifier.tell("warning", "corporate_action", subject, f"{subject} {outcome}")


def _is_misdated(split: CorporateAction, bars: Sequence[RawBar], today: date) -> bool:
    gap = gap_at(split, bars)
    if gap is None or not gap.after or bars[-1].day == today:
        return False
    return gap.misfit(split.replace(ratio=1)) < gap.misfit(split)


def _is_in_position(ratio: float, change: tuple[float, float] | None) -> bool:
    return change is not None and abs(change[0] * ratio - change[1]) < 1
