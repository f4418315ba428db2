"""Every setting, with its default and its meaning. The docs and `init` are made from this file."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from bot.core.money import Money, money
from bot.core.pair import parse_pair
from bot.core.plugin_settings import NO_PARAMS, Params, plugin_name
from bot.core.session import SESSIONS_A_YEAR
from bot.core.symbols import checked_symbol

MAX_DAYS = 5000
MAX_UNIVERSE = 10_000
ROLLING_RULES = ("zscore", "innovation", "forecast", "passage", "kalman")
RULE_NAMES = ("band", *ROLLING_RULES, "bertram", "zeng_lee", "distance")
SELECTOR_NAMES = ("distance", "johansen")


def _split_commas(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _split_addresses(value: Any) -> Any:
    """An address may hold commas, as between recipients. One ends it only before a new scheme."""
    if not isinstance(value, str):
        return value
    parts = re.sub(r",(?=[A-Za-z][A-Za-z0-9]{0,31}:/)", " ", value).split()
    return [address for part in parts if (address := part.strip(","))]


Symbol = Annotated[str, AfterValidator(checked_symbol)]
PairName = Annotated[
    str, AfterValidator(lambda text: "/".join(map(checked_symbol, parse_pair(text))))
]
Listed = BeforeValidator(_split_commas)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_off_as_none(cls, value: Any, info: ValidationInfo) -> Any:
        """TOML has no null, so an optional setting is turned off with a word."""
        optional = type(None) in get_args(cls.model_fields[str(info.field_name)].annotation)
        is_off = value is False or (isinstance(value, str) and value.lower() in ("off", "none", ""))
        return None if optional and is_off else value


class AccountSettings(Section):
    """The bot's name and money."""

    name: str = Field("pairsbot", max_length=60, pattern=r"^[^\x00-\x1f\x7f]+$")
    """For alerts and page titles."""
    cash: float = Field(100_000, ge=2000, le=1e9)
    """The simulated account's starting dollars."""
    capital: float | None = Field(None, gt=0, le=1e9)
    """Trade as if the account started with this much. Off: all of its equity."""


class UniverseSettings(Section):
    """Which stocks a reset looks at."""

    symbols: Annotated[tuple[Symbol, ...], Listed] = ()
    """Only these. Empty: the whole price file, or Alpaca's shortable common stocks."""
    exclude: Annotated[tuple[Symbol, ...], Listed] = ()
    """Never open these."""
    size: int = Field(500, ge=2, le=MAX_UNIVERSE)
    """Keep this many, by the formation window's median dollar volume."""
    min_coverage: float = Field(0.98, gt=0, le=1)
    """A stock needs real bars on this share of that window."""


class ClusteringSettings(Section):
    """How stocks are grouped. Only pairs within a group are tested."""

    method: Literal["ward", "optics", "dbscan", "kmeans", "sectors", "none"] = "ward"
    """How to group."""
    min_universe: int = Field(100, ge=0)
    """A smaller universe stays one group, except by sectors."""
    components: float = Field(20, gt=0)
    """Principal components: a count, or below 1 the share of variance."""
    standardise: bool = True
    """Scale returns to unit variance before PCA."""
    min_samples: int = Field(3, ge=2)
    """OPTICS and DBSCAN: the stocks that start a cluster."""
    eps: float | None = Field(None, gt=0)
    """DBSCAN: the neighbourhood's radius. Off: chosen from the data."""
    k: int | None = Field(None, ge=1)
    """The number of clusters. Off: for Ward, one for 30 stocks; for k-means, the elbow."""
    sectors: Path | None = None
    """For "sectors": a file of symbols and sectors."""


class SelectionSettings(Section):
    """How a reset chooses pairs."""

    reset_days: int = Field(21, ge=1, le=MAX_DAYS)
    """Sessions between resets."""
    formation_days: int = Field(252, ge=20, le=MAX_DAYS)
    """Sessions that a reset or retest looks at."""
    test: Literal["cointegration", "elliott"] = "cointegration"
    """Engle-Granger, or 0 < B < 1 in the spread model."""
    pairs: Annotated[tuple[PairName, ...], Listed] = ()
    """Your own pairs, such as ["KO/PEP"], in place of clusters and the test."""
    pairs_file: Path | None = None
    """The same from a file, which may date them."""
    selector: Annotated[str, plugin_name(*SELECTOR_NAMES)] | None = None
    """In place of `test` and `rank`: distance, johansen, or yours: "file.py:Class"."""
    params: Params = NO_PARAMS
    """The selector's parameters."""
    log_prices: bool = True
    """Run Engle-Granger on log prices."""
    max_pvalue: float = Field(0.10, gt=0, le=1)
    """The ceiling on Engle-Granger's p-value."""
    false_discovery: float | None = Field(None, gt=0, lt=1)
    """The ceiling on the false-discovery rate (Benjamini-Hochberg)."""
    quiet_state: bool = False
    """The Elliott test also needs C < D."""
    max_hurst: float | None = Field(None, gt=0, le=1)
    """The ceiling on the spread's Hurst exponent."""
    min_half_life: float | None = Field(None, gt=0)
    """The shortest half-life, in sessions."""
    max_half_life: float | None = Field(None, gt=0)
    """The longest half-life, in sessions."""
    min_crossings: int | None = Field(None, ge=1)
    """The fewest crossings of the mean in the formation window."""
    max_passage_days: float | None = Field(None, gt=0)
    """The most sessions expected from two deviations back to the mean."""
    rank: Literal["correlation", "pvalue", "random"] = "pvalue"
    """Which passing pairs come first. Correlation is of returns."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the random ranking and k-means."""
    max_pairs: int = Field(1000, ge=1, le=100_000)
    """The most pairs watched, and trades held."""
    max_per_symbol: int | None = Field(None, ge=1)
    """The most watched pairs that share a symbol."""
    close_at_reset: Literal["none", "dropped", "all"] = "none"
    """Which trades a reset closes; dropped pairs are those not chosen again."""

    @property
    def is_listed(self) -> bool:
        """The pairs are the user's own."""
        return bool(self.pairs or self.pairs_file)


class SpreadSettings(Section):
    """The spread, and its daily fit."""

    kind: Literal["log_ratio", "difference", "cumulative_return", "hedged"] = "log_ratio"
    """log(y/x); y - x; the gap between cumulative returns; or log y - hedge ratio x log x."""
    fit_days: int = Field(30, ge=10, le=MAX_DAYS)
    """Closes in each fit."""
    iterations: int = Field(150, ge=1, le=10_000)
    """EM iterations."""


class SignalSettings(Section):
    """When a trade opens and closes."""

    rule: Annotated[str, plugin_name(*RULE_NAMES)] = "band"
    """band, zscore, innovation, forecast, passage, kalman, bertram, zeng_lee, distance or yours."""
    params: Params = NO_PARAMS
    """The rule's parameters."""
    entry: float = Field(2.0, ge=0)
    """Higher means fewer entries. It scales the joint hurdle; a rule enters beyond this abs(z)."""
    exit: float | None = None
    """Leave within this many deviations of the mean; negative: past it. Off: half of `entry`."""
    window: int = Field(90, ge=5, le=MAX_DAYS)
    """The closes that zscore and kalman read."""
    direction: Literal["revert", "follow"] = "revert"
    """Sell a spread above its estimate, or buy it."""
    require_reversion: bool = True
    """Enter only if the fit has 0 < B < 1."""
    min_gain: float | None = Field(2.0, gt=0)
    """Enter only if reverting pays this many round trips' costs."""
    news_volume: float | None = Field(2.0, gt=1)
    """This multiple of usual volume is news, whose move is not expected back."""
    max_days: int | None = Field(120, ge=1, le=MAX_DAYS)
    """Leave after this many sessions."""


class StopSettings(Section):
    """Stop-losses, checked each morning on the last close."""

    retest_z: float | None = Field(6.0, gt=0)
    """Beyond this abs(z), close unless the pair is still cointegrated."""
    max_loss: float | None = Field(0.25, gt=0)
    """Close on losing this share of one leg's entry value."""


class PortfolioSettings(Section):
    """How signals become a book."""

    method: Literal["joint", "independent"] = "joint"
    """Judge a pair by what it adds to the book, or alone by signal.rule."""
    risk: float = Field(0.03, ge=0.001, le=0.5)
    """The yearly volatility to aim for. Past about 0.04, risk.max_gross binds first."""
    factors: int = Field(20, ge=1, le=200)
    """Common factors in the risk model; at most one for five stocks."""


class SizingSettings(Section):
    """How large a trade is."""

    leg: float | None = Field(None, gt=0, le=1)
    """One leg's share of equity. Off: it follows portfolio.risk and the number of stocks."""
    equal_capital: bool = False
    """Ignore `leg`: spread risk.max_gross equally over the trades, and rebalance them daily."""
    by_hedge_ratio: bool = False
    """Hold the legs in the fitted hedge ratio."""
    sizer: Annotated[str, plugin_name()] | None = None
    """Yours, as "file.py:Class"."""
    params: Params = NO_PARAMS
    """The sizer's parameters."""


class RiskSettings(Section):
    """Limits on gross lots. They stop entries, never exits."""

    max_gross: float = Field(1.6, gt=0, le=2)
    """All lots' value, as a multiple of equity."""
    max_symbol: float | None = Field(0.10, gt=0)
    """One symbol's lots, as a share of equity."""
    max_net: float | None = Field(0.05, gt=0)
    """The gap between longs and shorts, as a share of equity."""
    max_drawdown: float | None = Field(0.15, gt=0, lt=1)
    """Halt entries at this fall from the peak, until `pairsbot resume`."""
    auto_resume: bool = False
    """Let the next reset end a halt. On by default in replay and demo."""


class CostSettings(Section):
    """The simulator charges both; the book accrues borrow everywhere."""

    fill_bps: float = Field(5.0, ge=0, le=100)
    """Basis points lost on each fill."""
    borrow_rate: float = Field(0.003, ge=0, le=1)
    """Yearly fee on the value of shorts."""

    @property
    def per_fill(self) -> float:
        return self.fill_bps / 10_000

    def borrow(self, short_value: float) -> Money:
        """One session's fee."""
        return money(short_value * self.borrow_rate / SESSIONS_A_YEAR)


class ExecutionSettings(Section):
    """How orders are placed."""

    entry_minutes: int = Field(120, ge=10, le=180)
    """Minutes after the open in which entries may start."""
    collar_bps: float = Field(30, gt=0, le=500)
    """A limit's distance past the quote. Each miss doubles it."""


class AlpacaSettings(Section):
    """Keys are not settings: they come from the environment or `.env`."""

    history_feed: Literal["sip", "iex"] = "sip"
    """The feed for daily bars."""
    quote_feed: Literal["iex", "sip"] = "iex"
    """The feed for live quotes. SIP needs a paid plan."""
    benchmark: Symbol = "SPY"
    """Results are set against it."""
    url: str | None = None
    """For tests: a stand-in server, on loopback only."""


class AlertSettings(Section):
    """These addresses are secrets: prefer PAIRSBOT_ALERTS__URLS in `.env`."""

    urls: Annotated[tuple[SecretStr, ...], BeforeValidator(_split_addresses)] = ()
    """Apprise addresses, such as "ntfys://my-topic" or "tgram://TOKEN/CHAT"."""
    heartbeat_url: SecretStr | None = None
    """Fetched every five minutes while the bot is healthy."""

    @field_validator("heartbeat_url")
    @classmethod
    def _refuse_other_schemes(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("it must start with https:// or http://")
        return url


class DashboardSettings(Section):
    """The read-only dashboard, with /healthz and /metrics."""

    enabled: bool = True
    """Serve it from `run`."""
    host: str = "127.0.0.1"
    """Its address. Any but loopback needs a token."""
    port: int = Field(8080, ge=0, le=65_535)
    """Its port."""
    token: SecretStr | None = None
    """Its password. Prefer PAIRSBOT_DASHBOARD__TOKEN in `.env`."""
    token_file: Path | None = None
    """Or a file that holds it, from the state folder; made if missing."""
    names: Annotated[tuple[str, ...], Listed] = ()
    """Host names to answer to, besides localhost and bare addresses. They need a token."""


class BackupSettings(Section):
    """Copies of the database."""

    keep: int = Field(14, ge=1)
    """Daily backups to keep."""


class TradeParameters(Section):
    """The settings that a trade stores when it opens, and keeps to the end."""

    selection: SelectionSettings = SelectionSettings()
    spread: SpreadSettings = SpreadSettings()
    signal: SignalSettings = SignalSettings()
    stops: StopSettings = StopSettings()
    portfolio: PortfolioSettings = PortfolioSettings()
    sizing: SizingSettings = SizingSettings()
    costs: CostSettings = CostSettings()

    @cached_property
    def is_joint(self) -> bool:
        return self.portfolio.method == "joint"


class Sections(Section):
    """Each value checked alone. `Settings` also weighs them against each other."""

    account: AccountSettings = AccountSettings()
    universe: UniverseSettings = UniverseSettings()
    clustering: ClusteringSettings = ClusteringSettings()
    selection: SelectionSettings = SelectionSettings()
    spread: SpreadSettings = SpreadSettings()
    signal: SignalSettings = SignalSettings()
    stops: StopSettings = StopSettings()
    portfolio: PortfolioSettings = PortfolioSettings()
    sizing: SizingSettings = SizingSettings()
    risk: RiskSettings = RiskSettings()
    costs: CostSettings = CostSettings()
    execution: ExecutionSettings = ExecutionSettings()
    alpaca: AlpacaSettings = AlpacaSettings()
    alerts: AlertSettings = AlertSettings()
    dashboard: DashboardSettings = DashboardSettings()
    backups: BackupSettings = BackupSettings()

    def own_symbols(self) -> list[str]:
        """The symbols of the user's own pairs, or else those that the user listed."""
        in_pairs = {symbol for name in self.selection.pairs for symbol in name.split("/")}
        return sorted(in_pairs or set(self.universe.symbols))
