"""The prices that the benchmarks run on. Each file is made once, when a part first needs it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import bot
from bot.market.synthetic import synthetic_market
from bot.market.writer import write_prices

FILES = ("sp500_yahoo_2000_2017.parquet", "sp500_membership.csv", "us3000_yahoo_2015_2017.parquet")
SEED = 4242  # used nowhere else
YEAR = 252


@dataclass(frozen=True)
class Case:
    """A folder of synthetic files: `long` ones grow in days, and `wide` ones in stocks."""

    folder: Path
    scale: int
    stocks: int
    days: int  # that are traded

    @property
    def wide_stocks(self) -> int:
        return 2 * self.stocks * self.scale

    @property
    def csv_days(self) -> int:
        return max(10 * self.days * self.scale, YEAR + self.days)

    def write(self) -> "Case":
        for name, stocks, days in (
            ("long.parquet", self.stocks, YEAR + self.days * self.scale),
            ("long.csv", self.stocks, self.csv_days),
            ("wide.parquet", self.wide_stocks, 300),
        ):
            write_synthetic(self.folder / name, stocks, days)
        return self


@dataclass(frozen=True)
class Inputs:
    data: Path
    scratch: Path
    is_tiny: bool

    @property
    def is_real(self) -> bool:
        return not self.is_tiny and all((self.data / name).exists() for name in FILES)

    @property
    def origin(self) -> str:
        if self.is_tiny:
            return "tiny, so that the figures mean nothing"
        return f"real, from {self.data}" if self.is_real else "synthetic; --data gives real ones"

    @cached_property
    def index_file(self) -> Path:
        """An index's members over 18 years."""
        if self.is_real:
            return self.data / FILES[0]
        stocks, days = (30, 320) if self.is_tiny else (540, 4500)
        return write_synthetic(self.scratch / "index.parquet", stocks, days)

    @cached_property
    def market_file(self) -> Path:
        """3,000 stocks."""
        if self.is_real:
            return self.data / FILES[2]
        return write_synthetic(self.scratch / "market.parquet", 60 if self.is_tiny else 3000, 300)

    @cached_property
    def prices(self) -> bot.Prices:
        return bot.load_prices(self.index_file)

    @property
    def index(self) -> tuple[str, ...]:
        """As a command's arguments."""
        membership = [f"--membership={self.data / FILES[1]}"] if self.is_real else []
        return str(self.index_file), *membership

    def last(self, days: int) -> str:
        """The option that trades only so many of the index's days, at most."""
        return f"--start={self.prices.close.index[YEAR:][-days:][0].date()}"

    @cached_property
    def cases(self) -> tuple[Case, Case]:
        """A small one, and one ten times as large."""
        stocks, days = (24, 40) if self.is_tiny else (150, 60)
        small, large = (Case(self.scratch / f"x{n}", n, stocks, days).write() for n in (1, 10))
        return small, large


def write_synthetic(path: Path, stocks: int, days: int) -> Path:
    write_prices(synthetic_market(SEED, stocks, days).prices, path)
    return path
