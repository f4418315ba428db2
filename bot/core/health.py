"""The daemon's word on itself."""

from typing import NamedTuple


class Health(NamedTuple):
    running: bool
    problem: str | None  # None while all is well
    next_job: str | None = None
    next_at: str | None = None  # ISO 8601, on the daemon's clock
    config_notice: str | None = None  # how a restart would change the settings
