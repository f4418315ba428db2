"""Looking at a state folder that cannot be written, such as an archive or another user's."""

import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bot.store.store import own
from tests.support.command import pairsbot
from tests.support.contexts import run_to, scripted_context

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX permissions")
NOBODY = 65_534


@contextmanager
def unprivileged():
    """Root may write anywhere."""
    is_root = os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.parametrize("is_released", [False, True])
def test_status_plan_explain_and_report_answer(is_released):
    commands = [["status"], ["plan"], ["explain", "AAA/BBB"], ["report"]]
    with TemporaryDirectory() as name, chdir(name):
        Path().chmod(0o777)
        (state := Path("a state?")).mkdir()
        if is_released:
            with closing(sqlite3.connect(state / "state.db")) as db:
                db.executescript((Path(__file__).parents[1] / "store/v1.sql").read_text("utf-8"))
                db.execute("PRAGMA journal_mode = WAL")
        else:
            with own(state) as store:
                run_to(scripted_context([3, 3, 0], store=store), 2)
        shutil.copytree(state, "writable")
        expected = [pairsbot(*one, "--state=writable", "--json").json for one in commands]
        expected[-1]["path"] = "report.html"
        (state / "state.db").chmod(0o444)
        state.chmod(0o555)
        with unprivileged():
            assert [pairsbot(*one, "--state", state, "--json").json for one in commands] == expected
        assert Path("report.html").exists()
