"""What is decided on one morning: for one pair, and for many as arrays."""

import math
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bot.core.pair import Pair
from bot.core.reasons import Reason
from bot.core.record import Record

OVERLAP_FACTORS, OVERLAP_Y, OVERLAP_X = 0, 1, 2


class Choice(StrEnum):
    WAIT = "wait"  # no signal
    SKIP = "skip"  # a signal that something ruled out
    ENTER = "enter"
    HOLD = "hold"
    EXIT = "exit"


class Decision(Record, frozen=True):
    """A number is None where it played no part, or was not known."""

    y: str
    x: str
    choice: Choice
    reason: Reason
    side: int = 0  # +1 is long y and short x
    trade_id: int | None = None
    # The morning's reading, from closes up to the day before
    close_y: float | None = None
    close_x: float | None = None
    spread: float | None = None
    state: float | None = None
    A: float | None = None
    B: float | None = None
    C: float | None = None
    D: float | None = None
    centre: float | None = None
    width: float | None = None
    z: float | None = None
    threshold: float | None = None  # the abs(z) beyond which the rule enters
    to_exit: float | None = None  # in widths
    # Of an entry
    way_back: float | None = None  # what the spread stands to move
    round_trip: float | None = None  # what four fills cost, in the same units
    quiet_z: float | None = None  # z without the days of news
    max_days: float | None = None
    hedge_ratio: float | None = None  # the rule's, where it sizes the legs
    volatility: float | None = None  # for a sizer: of the gap between the legs' daily returns
    leg_value: float | None = None  # wanted, in dollars
    price_y: float | None = None  # the prices that it was sized on
    price_x: float | None = None
    # Of a held trade
    age: float | None = None  # in sessions
    pnl: float | None = None
    pvalue: float | None = None  # of the retest
    stale_days: float | None = None
    jumped: float | None = None
    # Under the joint portfolio, in basis points of both legs' value a day. A pair opens if
    # gain - risk > hurdle, and a trade closes if risk - gain > hurdle.
    gain: float | None = None  # expected from holding it
    risk: float | None = None  # the price of the risk that it adds to the book
    hurdle: float | None = None
    overlap: float | None = None  # one of the OVERLAP_ numbers

    @property
    def margin(self) -> float | None:
        """By how much it clears the hurdle: that for opening, or for a trade, that for staying."""
        if self.gain is None or self.risk is None or self.hurdle is None:
            return None
        is_trade = self.choice in (Choice.HOLD, Choice.EXIT)
        return self.gain - self.risk + (self.hurdle if is_trade else -self.hurdle)

    @property
    def overlapped(self) -> str | None:
        """The stock that the book already holds the same way. None for the common factors."""
        return (
            self.y if self.overlap == OVERLAP_Y else self.x if self.overlap == OVERLAP_X else None
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.y, self.x

    @property
    def pair(self) -> str:
        return f"{self.y}/{self.x}"


class Entries(Record, frozen=True):
    """What became of the entry signals. A pair counts once for each morning that it had one."""

    opened: int
    unfilled: int  # their orders did not fill, or have not yet
    skipped: dict[str, int]  # by reason, the commonest first

    @property
    def wanted(self) -> int:
        return self.opened + self.unfilled + sum(self.skipped.values())

    @property
    def words(self) -> str:
        parts = [f"{self.opened:,} opened"]
        if self.unfilled:
            parts.append(f"{self.unfilled:,} unfilled")
        if self.skipped:
            reasons = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in self.skipped.items())
            parts.append(f"{sum(self.skipped.values()):,} skipped ({reasons})")
        return f"{self.wanted:,} wanted, {', '.join(parts)}" if self.wanted else "none wanted"


# In arrays, a choice and its reason are one code, which is stored. 0 is no decision at all.
OUTCOMES = [(choice, reason) for reason in Reason for choice in Choice]
CODES = {outcome: code for code, outcome in enumerate(OUTCOMES, 1)}
NO_DECISION = 0
_CHOSEN = {c: np.array([False, *(choice is c for choice, _ in OUTCOMES)]) for c in Choice}


@lru_cache(maxsize=16)
def _unknown(count: int) -> NDArray[np.float64]:
    return np.full(count, np.nan)


class Decisions(Record, frozen=True):
    """A row for each pair. Signals fill it in, and the portfolio has the last word on a copy."""

    pairs: Sequence[Pair]
    codes: NDArray[np.uint16]
    sides: NDArray[np.int8]
    trade_ids: NDArray[np.int64]  # 0 for none
    numbers: dict[str, NDArray[np.float64]]  # by the field of `Decision`; NaN for None

    @classmethod
    def blank(cls, pairs: Sequence[Pair], choice: Choice, reason: Reason) -> Self:
        count = len(pairs)
        codes = np.full(count, CODES[choice, reason], np.uint16)
        return cls(pairs, codes, np.zeros(count, np.int8), np.zeros(count, np.int64), {})

    def copy(self) -> Self:
        """The columns of numbers are shared: `note` never writes into one."""
        return self.replace(
            codes=self.codes.copy(),
            sides=self.sides.copy(),
            trade_ids=self.trade_ids.copy(),
            numbers=dict(self.numbers),
        )

    def decide(self, rows: Any, choice: Choice, reason: Reason) -> None:
        self.codes[rows] = CODES[choice, reason]

    def note(self, rows: Any, **numbers: Any) -> None:
        for name, values in numbers.items():
            old = self.numbers.get(name)
            column = (_unknown(len(self.pairs)) if old is None else old).copy()
            column[rows] = values
            self.numbers[name] = column

    def note_all(self, **numbers: NDArray[np.float64]) -> None:
        self.numbers.update(numbers)

    def chose(self, choice: Choice) -> NDArray[np.bool_]:
        return _CHOSEN[choice].take(self.codes)

    def rows_of(self, choice: Choice) -> list[int]:
        rows: list[int] = self.chose(choice).nonzero()[0].tolist()
        return rows

    def outcome(self, row: int) -> tuple[Choice, Reason]:
        return OUTCOMES[self.codes.item(row) - 1]

    def number(self, name: str, row: int) -> float | None:
        value = self.numbers[name].item(row) if name in self.numbers else math.nan
        return value if math.isfinite(value) else None

    def row(self, row: int) -> Decision:
        pair, (choice, reason) = self.pairs[row], self.outcome(row)
        side, trade_id = self.sides.item(row), self.trade_ids.item(row) or None
        known = {
            name: value
            for name, column in self.numbers.items()
            if math.isfinite(value := column.item(row))
        }
        return Decision(pair.y, pair.x, choice, reason, side, trade_id, **known)

    def rows(self) -> list[Decision]:
        return [self.row(row) for row in self.codes.nonzero()[0].tolist()]
