"""The base of our values: immutable, typed, and read by name only."""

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
