"""A chosen pair, and the record of the reset that chose it."""

from datetime import date
from functools import cached_property

from bot.core.errors import InputError
from bot.core.forecast import StockModel
from bot.core.reasons import Reason
from bot.core.record import Record
from bot.core.symbols import normal_symbol

# A plug-in's hedge ratio must be between these.
LEAST_HEDGE, MOST_HEDGE = 0.2, 5.0


class Pair(Record, frozen=True, cache_hash=True):
    """Two symbols and the band of their spread over the formation window.

    Splits and dividends rewrite adjusted history. The band survives that because each morning's
    prices are first rescaled so that, on the anchor day, they equal the two stored here.
    """

    y: str
    x: str
    anchor: date
    anchor_y: float = 1.0
    anchor_x: float = 1.0
    hedge_ratio: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def key(self) -> tuple[str, str]:
        """What makes it the same pair at another reset."""
        return self.y, self.x

    @property
    def name(self) -> str:
        return f"{self.y}/{self.x}"


def parse_pair(text: str) -> tuple[str, str]:
    """The symbols of `A/B` in alphabetical order, which is the order of every pair."""
    symbols = sorted({normal_symbol(part) for part in text.split("/") if part.strip()})
    if text.count("/") != 1 or len(symbols) != 2:
        raise InputError(f"{text!r} is not a pair: write two different symbols, such as KO/PEP")
    return symbols[0], symbols[1]


class Candidate(Record, frozen=True):
    """The numbers of one tested pair."""

    y: str
    x: str
    pvalue: float | None
    hedge_ratio: float | None
    correlation: float | None

    @property
    def key(self) -> tuple[str, str]:
        return self.y, self.x


class Screening(Record, frozen=True):
    """Everything a reset looked at, kept so that any pair's fate can be explained."""

    excluded: dict[str, Reason]  # why each symbol is outside the universe
    symbols: list[str]
    clusters: list[int]  # a label for each symbol; -1 is no cluster
    points: list[list[float]]  # each symbol's place on the map of clusters; empty without PCA
    fates: bytes  # symbols x symbols, row y and column x: an index into FATES
    candidates: list[Candidate]  # the most promising ones, where there are very many

    def fate(self, y: str, x: str) -> Reason:
        row, column = self.symbols.index(y), self.symbols.index(x)
        return FATES[self.fates[row * len(self.symbols) + column]]


class Reset(Record, frozen=True, dict=True, gc=True):
    day: date
    fingerprint: str  # the settings that shaped it
    funnel: dict[str, int]  # step -> symbols or pairs left after it, in order
    pairs: list[Pair]  # best first
    model: StockModel | None = None  # the latest; an earlier reset's while trades still need it

    @property
    def is_joint(self) -> bool:
        """Its pairs are its model's."""
        model = self.model
        return model is not None and (model.day, model.fingerprint) == (self.day, self.fingerprint)

    @cached_property
    def ranks(self) -> dict[tuple[str, str], int]:
        """Each pair's place in `pairs`, by its key."""
        return {pair.key: rank for rank, pair in enumerate(self.pairs)}

    @cached_property
    def symbols(self) -> frozenset[str]:
        """Those whose prices a morning reads."""
        return frozenset(self.model.symbols if self.model else ()) | self.traded_symbols

    @cached_property
    def traded_symbols(self) -> frozenset[str]:
        return frozenset(symbol for key in self.ranks for symbol in key)


# Stored by position: add new ones at the end.
FATES = (
    Reason.NOT_TESTED,
    Reason.CHOSEN,
    Reason.NOT_COINTEGRATED,
    Reason.FALSE_DISCOVERY,
    Reason.NEGATIVE_HEDGE,
    Reason.NOT_REVERTING,
    Reason.STATE_NOISIER,
    Reason.HURST,
    Reason.HALF_LIFE,
    Reason.CROSSINGS,
    Reason.PASSAGE_TIME,
    Reason.SYMBOL_FULL,
    Reason.OUTRANKED,
    Reason.FLAT_SPREAD,
    Reason.LOPSIDED,
)
