"""What `scan`, `drift` and `sweep` find. A figure that is undefined is NaN."""

from datetime import date

import pandas as pd

from bot.core.order import Status
from bot.core.pair import Candidate
from bot.core.record import Record


class ScannedPair(Candidate, frozen=True):
    pair: str
    half_life: float  # in sessions; infinite if the spread does not revert
    z: float | None
    decision: str


class Scan(Record, frozen=True):
    date: date
    funnel: dict[str, int]
    pairs: list[ScannedPair]
    note: str | None  # why there are none


class DifferingDecision(Record, frozen=True):
    date: date
    pair: str
    actual: str | None
    replay: str | None


class ShortOrder(Record, frozen=True):
    date: date
    symbol: str
    shares: int
    filled: int
    status: Status
    message: str | None


class Slippage(Record, frozen=True):
    date: date
    symbol: str
    dollars: float  # gained on the simulator


class Action(Record, frozen=True):
    date: date
    command: str


class Drift(Record, frozen=True):
    first_date: date
    last_date: date
    pnl: float
    replay_pnl: float
    drifted: bool
    settings_changed: list[date]
    actions: list[Action]  # the operator's
    overrides: dict[str, object]  # what only the replay ran with
    decisions: list[DifferingDecision]
    orders: list[ShortOrder]
    slippage: list[Slippage]
    gap: dict[str, float]  # dollars, by cause


class TrialResult(Record, frozen=True):
    trial: int
    values: dict[str, str]
    sharpe: float = float("nan")
    sharpe_error: float = float("nan")
    total_return: float = float("nan")
    max_drawdown: float = float("nan")
    trades: int | None = None
    orders_hash: str = ""
    error: str = ""


class PeriodResult(Record, frozen=True):
    first_date: date
    last_date: date
    trial: int
    values: dict[str, str]
    past_sharpe: float
    sharpe: float
    switch_cost: float


class SweptCosts(Record, frozen=True):
    fill_bps: list[float]
    borrow_rate: list[float]


class SweepSummary(Record, frozen=True):
    trials: int
    failed: int
    first_date: date
    last_date: date
    days: int
    walk_forward_sharpe: float
    walk_forward_sharpe_error: float
    walk_forward_total_return: float
    walk_forward_max_drawdown: float
    deflated_sharpe: float
    lucky_sharpe: float
    overfit_probability: float
    skill: bool
    level: float
    best: TrialResult
    periods: list[PeriodResult]
    source: dict[str, str]
    earlier_trials: int
    costs: SweptCosts
    after_costs: bool
    warnings: list[str]
    notes: list[str]
    verdict: str
    resumed: int


class Findings(Record, frozen=True):
    summary: SweepSummary
    trials: pd.DataFrame  # a row a trial: its number, its values and its figures
    walk_forward: pd.DataFrame  # a row a day out of sample

    @property
    def swept(self) -> list[str]:
        return list(self.summary.best.values)
