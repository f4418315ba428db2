"""Logs go to stderr: readable on a terminal, one JSON object a line anywhere else."""

import logging
import sys
from collections import Counter
from contextlib import suppress

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor, WrappedLogger

from bot.core.session import NEW_YORK
from bot.execution.ports import Clock


def make_logger(
    clock: Clock | None = None, level: int = logging.INFO, most_of_a_kind: int | None = None
) -> FilteringBoundLogger:
    """With a simulated `clock`, lines carry its time in place of the machine's."""
    seen = Counter[str]()

    def thinned(_: WrappedLogger, method: str, line: EventDict) -> EventDict:
        """Warnings always pass."""
        if most_of_a_kind and method == "info":
            seen[kind := line.get("kind", line["event"])] += 1
            if seen[kind] > most_of_a_kind and kind != "operator":
                raise structlog.DropEvent
        return line

    def simulated_time(_: WrappedLogger, __: str, line: EventDict) -> EventDict:
        assert clock is not None
        return {**line, "timestamp": f"{clock.now().astimezone(NEW_YORK):%Y-%m-%d %H:%M}"}

    stamp: Processor = simulated_time if clock else structlog.processors.TimeStamper("iso")
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    logger: FilteringBoundLogger = structlog.wrap_logger(
        _Stderr(),
        processors=[
            thinned,
            structlog.processors.add_log_level,
            stamp,
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
    ).bind()
    return logger


class _Stderr:
    """Finds `sys.stderr` for each line, so that a progress bar can take it over meanwhile."""

    def info(self, line: str) -> None:
        # A full disk or a closed pipe may cost a log line, but never an order.
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    warning = error = info
