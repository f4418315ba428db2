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
    """The bot's name, and the money that it works with."""

    name: str = Field("pairsbot", max_length=60, pattern=r"^[^\x00-\x1f\x7f]+$")
    """What alerts and page titles call this bot."""
    cash: float = Field(100_000, ge=2000, le=1e9)
    """Starting cash of the simulated account, in dollars."""
    capital: float | None = Field(None, gt=0, le=1e9)
    """Trade as if the account had started with only this much. Off: all of its equity."""


class UniverseSettings(Section):
    """Which stocks a reset looks at."""

    symbols: Annotated[tuple[Symbol, ...], Listed] = ()
    """Only these. Empty: all in the price file, or all shortable common stocks at the broker."""
    exclude: Annotated[tuple[Symbol, ...], Listed] = ()
    """Never open a trade in these."""
    size: int = Field(500, ge=2, le=MAX_UNIVERSE)
    """Keep this many, the most traded by median dollar volume over the formation window."""
    min_coverage: float = Field(0.98, gt=0, le=1)
    """The share of the formation window's days on which a stock must have a real bar."""


class ClusteringSettings(Section):
    """How stocks are grouped. Only pairs within a group are tested."""

    method: Literal["ward", "optics", "dbscan", "kmeans", "sectors", "none"] = "ward"
    """How to group."""
    min_universe: int = Field(100, ge=0)
    """A smaller universe is left as one group, except by sectors: it would yield too few pairs."""
    components: float = Field(20, gt=0)
    """Principal components to keep: a count, or below 1 the share of variance."""
    standardise: bool = True
    """Scale each stock's returns to unit variance before PCA."""
    min_samples: int = Field(3, ge=2)
    """OPTICS and DBSCAN: the stocks that it takes to start a cluster."""
    eps: float | None = Field(None, gt=0)
    """DBSCAN: the neighbourhood's radius. Off: chosen from the data."""
    k: int | None = Field(None, ge=1)
    """The number of clusters. Off: for Ward, one for 30 stocks; for k-means, the elbow."""
    sectors: Path | None = None
    """The file of symbols and sectors that method = "sectors" reads."""


class SelectionSettings(Section):
    """How a reset chooses pairs."""

    reset_days: int = Field(21, ge=1, le=MAX_DAYS)
    """Sessions between resets."""
    formation_days: int = Field(252, ge=20, le=MAX_DAYS)
    """Sessions of history that a reset, and a retest, looks at."""
    test: Literal["cointegration", "elliott"] = "cointegration"
    """What a pair must pass: Engle-Granger, or 0 < B < 1 in the spread model."""
    pairs: Annotated[tuple[PairName, ...], Listed] = ()
    """Your own pairs, such as ["KO/PEP"]. They take the place of clusters and of the test."""
    pairs_file: Path | None = None
    """The same from a file, which may date them."""
    selector: Annotated[str, plugin_name(*SELECTOR_NAMES)] | None = None
    """In place of `test` and `rank`: distance, johansen, or yours: "file.py:Class"."""
    params: Params = NO_PARAMS
    """The selector's own parameters."""
    log_prices: bool = True
    """Run Engle-Granger on log prices, not on prices."""
    max_pvalue: float = Field(0.10, gt=0, le=1)
    """Engle-Granger's p-value must be below this."""
    false_discovery: float | None = Field(None, gt=0, lt=1)
    """Hold the false-discovery rate among tested pairs to this (Benjamini-Hochberg)."""
    quiet_state: bool = False
    """The Elliott test also needs C < D."""
    max_hurst: float | None = Field(None, gt=0, le=1)
    """The spread's Hurst exponent must be below this."""
    min_half_life: float | None = Field(None, gt=0)
    """The spread's half-life must be at least this many sessions."""
    max_half_life: float | None = Field(None, gt=0)
    """The spread's half-life must be at most this many sessions."""
    min_crossings: int | None = Field(None, ge=1)
    """The spread must cross its mean this often in the formation window."""
    max_passage_days: float | None = Field(None, gt=0)
    """The expected sessions from two deviations out back to the mean must be at most this."""
    rank: Literal["correlation", "pvalue", "random"] = "pvalue"
    """Which passing pairs come first: highest return correlation, lowest p-value, or by lot."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the random ranking and k-means."""
    max_pairs: int = Field(1000, ge=1, le=100_000)
    """The most pairs watched, and the most trades held."""
    max_per_symbol: int | None = Field(None, ge=1)
    """The most watched pairs that share a symbol."""
    close_at_reset: Literal["none", "dropped", "all"] = "none"
    """Which trades a reset closes: none, those whose pair is not chosen again, or all."""

    @property
    def is_listed(self) -> bool:
        """The pairs are the user's own."""
        return bool(self.pairs or self.pairs_file)


class SpreadSettings(Section):
    """The spread, and the model fitted to it each morning."""

    kind: Literal["log_ratio", "difference", "cumulative_return", "hedged"] = "log_ratio"
    """log(y/x); y - x; the gap between cumulative returns; or log y - hedge ratio x log x."""
    fit_days: int = Field(30, ge=10, le=MAX_DAYS)
    """Closes that the model is fitted on."""
    iterations: int = Field(150, ge=1, le=10_000)
    """EM iterations."""


class SignalSettings(Section):
    """When a trade opens and closes."""

    rule: Annotated[str, plugin_name(*RULE_NAMES)] = "band"
    """band, zscore, innovation, forecast, passage, kalman, bertram, zeng_lee, distance or yours."""
    params: Params = NO_PARAMS
    """The rule's own parameters."""
    entry: float = Field(2.0, ge=0)
    """Higher means fewer entries. It scales the joint hurdle; a rule enters beyond this abs(z)."""
    exit: float | None = None
    """Leave within this many deviations of the mean; negative: past it. Off: half of `entry`."""
    window: int = Field(90, ge=5, le=MAX_DAYS)
    """The closes in zscore's mean and deviation, and in kalman's filter."""
    direction: Literal["revert", "follow"] = "revert"
    """Sell a spread that is above its estimate, or buy it, which is momentum."""
    require_reversion: bool = True
    """Enter only when the morning's fit has 0 < B < 1."""
    min_gain: float | None = Field(2.0, gt=0)
    """Enter only when the way back to the mean is worth this many times the round trip's cost."""
    news_volume: float | None = Field(2.0, gt=1)
    """A day of this many times the usual volume is news, and its move is not expected back."""
    max_days: int | None = Field(120, ge=1, le=MAX_DAYS)
    """Leave after this many sessions."""


class StopSettings(Section):
    """Stop-losses, checked each morning on the last close."""

    retest_z: float | None = Field(6.0, gt=0)
    """Beyond this abs(z), test cointegration again and close if the pair fails."""
    max_loss: float | None = Field(0.25, gt=0)
    """Close when the loss reaches this share of one leg's entry value."""


class PortfolioSettings(Section):
    """How signals become a book."""

    method: Literal["joint", "independent"] = "joint"
    """Judge each pair by what it adds to the whole book, or alone, by signal.rule."""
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
    """Hold the legs in the fitted hedge ratio, not dollar for dollar."""
    sizer: Annotated[str, plugin_name()] | None = None
    """Yours, as "file.py:Class". It sizes the entries that the portfolio method proposes."""
    params: Params = NO_PARAMS
    """The sizer's own parameters."""


class RiskSettings(Section):
    """Limits. They stop entries, never exits, and they count gross lots."""

    max_gross: float = Field(1.6, gt=0, le=2)
    """The most that all lots together may be worth, as a multiple of equity."""
    max_symbol: float | None = Field(0.10, gt=0)
    """The most that one symbol's lots may be worth, as a share of equity."""
    max_net: float | None = Field(0.05, gt=0)
    """The most that longs may exceed shorts, or shorts longs, as a share of equity."""
    max_drawdown: float | None = Field(0.15, gt=0, lt=1)
    """Halt entries at this fall from the peak, until `pairsbot resume`."""
    auto_resume: bool = False
    """Let the next reset end a halt. Replay and demo turn this on unless you set it."""


class CostSettings(Section):
    """What trading costs. The simulator charges both; the book accrues borrow everywhere."""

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
    """Entries start only within this many minutes of the open."""
    collar_bps: float = Field(30, gt=0, le=500)
    """How far past the quote a limit is set. It doubles with each order that misses."""


class AlpacaSettings(Section):
    """The paper account and its data. Keys come only from the environment or `.env`."""

    history_feed: Literal["sip", "iex"] = "sip"
    """The feed for daily bars. The free plan serves SIP once it is 15 minutes old."""
    quote_feed: Literal["iex", "sip"] = "iex"
    """The feed for live quotes. SIP needs a paid plan."""
    benchmark: Symbol = "SPY"
    """The symbol that results are set against."""
    url: str | None = None
    """For tests: a loopback server that stands in for Alpaca. Any other address is refused."""


class AlertSettings(Section):
    """Where alerts go. These addresses are secrets: prefer PAIRSBOT_ALERTS__URLS in `.env`."""

    urls: Annotated[tuple[SecretStr, ...], BeforeValidator(_split_addresses)] = ()
    """Apprise addresses, such as "ntfys://my-topic" or "tgram://TOKEN/CHAT"."""
    heartbeat_url: SecretStr | None = None
    """Fetched every five minutes while the bot is healthy, for an outside monitor."""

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
    """The address to listen on. Any but loopback needs a token."""
    port: int = Field(8080, ge=0, le=65_535)
    """The port to listen on."""
    token: SecretStr | None = None
    """The password for its pages. A secret: prefer PAIRSBOT_DASHBOARD__TOKEN in `.env`."""
    token_file: Path | None = None
    """Without `token`: a file that holds it, from the state folder. A missing one is made."""
    names: Annotated[tuple[str, ...], Listed] = ()
    """Host names to answer to, besides localhost and bare addresses. They need a token."""


class BackupSettings(Section):
    """Copies of the database, made after each close and before each migration."""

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
