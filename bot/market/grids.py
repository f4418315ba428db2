"""Arrays of dates x symbols: filling them from a table's cells, and merging them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bot.market.cells import Flags, Numbers, Positions
from bot.market.dates import Days
from bot.market.limits import check_limit
from bot.stats.arrays import Floats

# Copies of a bar agree to this much even if one was stored as float32.
SAME = 1e-6


@dataclass
class Grid:
    """Bars by field, and by kind the cells that had a fault: duplicate, conflict, non_positive."""

    days: Days
    symbols: list[str]
    fields: dict[str, Floats] = field(default_factory=dict)
    faults: dict[str, Flags] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_limit("dates", len(self.days))
        check_limit("symbols", len(self.symbols))
        check_limit("dates x symbols", len(self.days) * len(self.symbols))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.days), len(self.symbols)

    def values(self, name: str) -> Floats:
        """A field, all NaN until something is put there."""
        if name not in self.fields:
            self.fields[name] = np.full(self.shape, np.nan)
        return self.fields[name]

    def flag(self, kind: str, cells: Positions) -> None:
        if len(cells):
            if kind not in self.faults:
                self.faults[kind] = np.zeros(self.shape, bool)
            self.faults[kind].reshape(-1)[cells] = True

    def put(self, name: str, cells: Positions, values: Numbers) -> None:
        """Write values to cells, and flag those that get two. A blank never hides a value."""
        fresh = name not in self.fields
        flat = self.values(name).reshape(-1)
        if not (known := ~np.isnan(values)).all():
            cells, values = cells[known], values[known]
        if fresh:
            flat[cells] = values.astype(float, copy=False)  # quicker than a cast on the way
            if flat.size - np.count_nonzero(np.isnan(flat)) == len(cells):
                return
            ordered = np.sort(cells)
            repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        else:
            taken = ~np.isnan(flat[cells])
            flat[cells[~taken]] = values[~taken]
            repeated = cells[taken]
        if len(repeated):
            self.flag("duplicate", repeated)
            self.flag("conflict", cells[~np.isclose(flat[cells], values, rtol=SAME, atol=0)])


def merge(grids: Sequence[Grid]) -> Grid:
    """One grid with the bars and faults of all."""
    if len(grids) == 1:
        return grids[0]
    days = np.unique(np.concatenate([grid.days for grid in grids]))
    merged = Grid(days, sorted({symbol for grid in grids for symbol in grid.symbols}))
    column_of = {symbol: i for i, symbol in enumerate(merged.symbols)}
    for grid in grids:
        columns = np.array([column_of[symbol] for symbol in grid.symbols])
        cells = np.ravel(days.searchsorted(grid.days)[:, None] * len(merged.symbols) + columns)
        for name, values in grid.fields.items():
            merged.put(name, cells, values.reshape(-1))
        for kind, flags in grid.faults.items():
            merged.flag(kind, cells[flags.reshape(-1)])
    return merged
