"""The base of our values: immutable, typed, and read by name only."""

from typing import Any, Self

from msgspec import Struct, structs


class Record(Struct, frozen=True, gc=False):
    """Records hold no cycles, so the garbage collector need not walk a replay's million."""

    def replace(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        return structs.asdict(self)
