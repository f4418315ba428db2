"""Today's adjusted history, on disk, so that a restart or a retry does not fetch it all again."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np

from bot.brokers.alpaca.bars import Bars, Series
from bot.brokers.alpaca.batches import batches
from bot.core.files import replacing

FOLDER = "prices"
WINDOWS_KEPT = 2  # a morning with a reset asks for two lengths of history


class PriceCache:
    def __init__(self, bars: Bars, state_folder: Path) -> None:
        self._bars, self._folder = bars, state_folder / FOLDER

    def adjusted(
        self, symbols: Collection[str], days: Sequence[date], today: date
    ) -> dict[str, Series]:
        if not (symbols and days):
            return {}
        path = self._folder / f"{today}-{self._bars.feed}-{days[-1]}-{len(days)}.npz"
        stored = _load(path)
        found = self._unchanged({s: stored[s] for s in symbols if s in stored}, days[0])
        fetched: dict[str, Series] = {}
        try:
            for batch in batches(set(symbols).difference(found)):
                fetched |= self._bars.fetch(batch, days, "all")
        finally:  # what came before an outage counts toward the next try
            if fetched:
                self._save(path, stored | fetched, today)
        return found | fetched

    def _unchanged(self, stored: Mapping[str, Series], first_day: date) -> dict[str, Series]:
        """Any split or dividend rewrites the oldest bar, so that bar alone is fetched again.

        A missing last bar may only have been late, so such a series is not trusted either.
        """
        whole = [s for s, series in stored.items() if not np.isnan(series.close[[0, -1]]).any()]
        oldest = self._bars.fetch(whole, [first_day], "all")
        return {s: stored[s] for s, bar in oldest.items() if bar.close[0] == stored[s].close[0]}

    def _save(self, path: Path, series: Mapping[str, Series], today: date) -> None:
        with suppress(OSError):  # a full disk must not cost the day's prices
            self._folder.mkdir(parents=True, exist_ok=True)
            files = set(self._folder.glob("*.npz")) - {path}
            todays = [file for file in files if file.name.startswith(str(today))]
            todays.sort(key=lambda file: file.stat().st_mtime, reverse=True)
            for file in files.difference(todays[: WINDOWS_KEPT - 1]):
                file.unlink()
            with replacing(path) as draft:
                # An entry for each symbol: one table of them all would double the memory.
                np.savez(draft, **series)  # type: ignore[arg-type]


def _load(path: Path) -> dict[str, Series]:
    # Damage shows as any of a dozen errors, and each means the same: fetch it again.
    with suppress(Exception), path.open("rb") as handle, np.load(handle) as file:
        return {symbol: Series(*values) for symbol, values in file.items()}
    return {}
