from contextlib import ExitStack
from datetime import timedelta
from itertools import count

import pytest

from bot.engine import engine
from tests.support.service import service


@pytest.fixture
def serve(tmp_path):
    """Starts a daemon with a fake of its own. It takes `service`'s arguments, less the folder."""
    with ExitStack() as stack:
        folders = (tmp_path / str(number) for number in count())
        yield lambda *given, **named: stack.enter_context(service(next(folders), *given, **named))


@pytest.fixture
def rare_retries(monkeypatch):
    """Tries every quarter of an hour, for days, would be most of a test's time."""
    monkeypatch.setattr(engine, "SLOWEST_RETRY", timedelta(hours=6))
