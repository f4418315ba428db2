"""The base of our values: immutable, typed, and read by name only."""

import math
from datetime import date
from enum import Enum
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct, structs


class Record(Struct, frozen=True, gc=False):
    """Records hold no cycles, so the garbage collector need not walk a replay's million."""

    if TYPE_CHECKING:

        def replace(self, **changes: Any) -> Self: ...

    else:
        replace = Struct.__replace__  # a wrapper would take longer than the copy

    def as_dict(self) -> dict[str, Any]:
        return structs.asdict(self)


def plain(value: Any) -> Any:
    """As JSON holds it: records are dicts, dates and enums are text, and NaN is None."""
    if isinstance(value, Record):
        value = value.as_dict()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, date | Enum):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
