"""The sweep through the real engine, on a small made-up market."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil
import pytest
from rich.console import Console

from bot.core.config import as_settings, load_settings
from bot.core.errors import InputError
from bot.core.record import plain
from bot.core.sizer import Sizer
from bot.market.synthetic import synthetic_market
from bot.research.replay import replay
from bot.research.scenario import Scenario
from bot.research.sweep import folder, keys, sharing
from bot.research.sweep.grid import parse_grid, plan_trials
from bot.research.sweep.search import sweep
from bot.strategy import reading, strategy
from bot.strategy.rules import RULES, Rule
from bot.views.terminal.research import sweep_view
from tests.support.command import wait_for

PRICES = synthetic_market(stocks=24, days=200, pairs=8, breaking=0).prices
BASE = {"selection.formation_days": 100, "selection.reset_days": 40, "clustering.min_universe": 0}
GRID = ["signal.entry=1,1.5,2", "signal.max_days=5,off"]
PAIRSBOT = [sys.executable, "-c", "from bot.cli.main import main; main()"]


def run(grid=GRID, prices=PRICES, base=BASE, start=None, **options):
    settings = as_settings(base)
    trials = plan_trials(settings, parse_grid(grid), None, 0)
    options = {"periods": 4, "jobs": 1} | options
    return sweep(lambda: Scenario.load(prices, start), settings, trials, **options)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    return run(out=out), out


def rule(path, body):
    source = f"import os, time\nfrom bot import Rule\nclass Mine(Rule):\n def days(self):\n{body}"
    path.write_text(f"{source}\n  return 0\n", encoding="utf-8")
    return f"{path}:Mine"


def test_each_trial_gives_the_orders_of_a_replay_and_all_are_scored_on_the_same_days():
    grid = [
        "selection.formation_days=100,120",
        "selection.max_pairs=6,20",
        "spread.iterations=1,50",
    ]
    findings = run([*grid, "signal.entry=1"])
    assert findings.summary.days == 80
    assert findings.trials["orders_hash"].nunique() == 8
    for trial in findings.trials.to_dict("records"):
        alone = replay(PRICES, BASE | {name: trial[name] for name in findings.swept})
        assert trial["orders_hash"] == alone.summary["orders_hash"]
        returns = alone.equity["return"].tail(80)
        assert trial["sharpe"] == pytest.approx(returns.mean() / returns.std() * 252**0.5)


def test_trials_share_clusters_resets_and_fits(monkeypatch):
    done = {"cluster": [], "select_pairs": [], "_read": []}
    for name, calls in done.items():
        home = reading if name == "_read" else strategy
        real = getattr(home, name)
        monkeypatch.setattr(home, name, lambda *a, f=real, c=calls: c.append(a) or f(*a))
    run(["selection.max_pairs=2,9", "signal.entry=1,2"], base=BASE | {"signal.rule": "band"})
    assert (len(done["cluster"]), len(done["select_pairs"])) == (3, 6)
    batches = [
        {(day, pair) for day in history.days[-mornings:] for pair in basket.pairs}
        for history, basket, _, mornings in done["_read"]
    ]
    # Alone, two trials would fit each twice. Together they refit only when a basket grows.
    assert 1.5 * len(set().union(*batches)) > sum(map(len, batches)) > 100


def test_full_shelves_change_no_result(reference, monkeypatch):
    monkeypatch.setattr(sharing, "SHELF_BYTES", 5000)
    pd.testing.assert_frame_equal(run().trials, reference[0].trials, check_exact=True)


def test_dask_gives_the_same_table(reference):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        findings = run(dask=cluster.scheduler_address)
    pd.testing.assert_frame_equal(findings.trials, reference[0].trials, check_exact=True)


def test_a_killed_sweep_on_two_processes_resumes_to_the_same_table(tmp_path):
    whole = tmp_path / "whole"
    expected = plain(run(base=BASE | {"signal.rule": "band"}, out=whole).summary)
    prices, out, gate = tmp_path / "prices.parquet", tmp_path / "out", tmp_path / "gate"
    frames = {name: frame.stack() for name, frame in vars(PRICES).items()}
    pd.DataFrame(frames).reset_index().to_parquet(prices)
    # In a worker, the last trials wait for the gate, so the kill always comes in the middle.
    held = f"  while os.getppid() != {os.getpid()} and self.settings.entry == 2 and not "
    held += f"os.path.exists({str(gate)!r}): time.sleep(0.1)"
    base = BASE | {"signal.rule": rule(tmp_path / "rule.py", held)}
    command = [*PAIRSBOT, "sweep", prices, "--out", out, "--periods=4", "--json"]
    command += [*(f"--grid={g}" for g in GRID), *(f"--set={k}={v}" for k, v in base.items())]

    process = psutil.Popen([*command, "--jobs=2"], cwd=tmp_path, stderr=subprocess.DEVNULL)
    while process.poll() is None and len(list(out.rglob("*.npz"))) < 4:
        time.sleep(0.05)
    workers = [child for child in process.children() if "LokyProcess" in str(child.cmdline())]
    process.kill()
    gate.touch()
    assert workers
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda worker=worker: worker.status() == psutil.STATUS_ZOMBIE)
    assert not (out / "trials.csv").exists()

    finished = subprocess.run([*command, "--jobs=1"], cwd=tmp_path, capture_output=True, check=True)
    summary = json.loads(finished.stdout)
    assert summary["trials"] == 6 and summary["resumed"] in (3, 4)
    for name in ("deflated_sharpe", "overfit_probability", "walk_forward_sharpe"):
        assert summary[name] == expected[name]
    for name in ("trials.csv", "walk_forward.csv"):
        assert (out / name).read_bytes() == (whole / name).read_bytes()


def test_only_whole_trials_of_the_same_prices_and_settings_are_resumed(tmp_path):
    def resumed(grid="signal.entry=1,2", **options):
        return run([grid], out=tmp_path, **options).summary.resumed

    assert (resumed(), resumed("signal.entry=2.0,3")) == (0, 1)
    for file in tmp_path.rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:-30])
    assert (resumed(), resumed()) == (0, 2)
    assert resumed(base=BASE | {"costs.fill_bps": 9}) == 0
    assert resumed(prices=replace(PRICES, open=PRICES.open * 1.001)) == 0
    assert resumed(start=PRICES.close.index[150].date()) == 0
    for body in ("  pass", "  pass  # edited"):
        assert resumed(base=BASE | {"signal.rule": rule(tmp_path / "rule.py", body)}) == 0


def test_running_the_winner_again_does_not_undo_the_deflation(tmp_path, monkeypatch):
    whole = run(out=tmp_path).summary
    winner = [f"{name}={value}" for name, value in whole.best.values.items()]
    for engine, resumed in [(keys.ENGINE, 1), ("edited", 0)]:
        monkeypatch.setattr(keys, "ENGINE", engine)
        again = run(winner, out=tmp_path).summary
        assert (again.resumed, again.earlier_trials) == (resumed, 5)
        for name in ("lucky_sharpe", "deflated_sharpe", "skill"):
            assert getattr(again, name) == pytest.approx(getattr(whole, name))
    later = run(winner, out=tmp_path, start=PRICES.close.index[101].date()).summary
    assert later.earlier_trials == 6 and later.lucky_sharpe > 0


def test_an_edit_of_the_engine_changes_a_trials_key(tmp_path):
    shutil.copytree(Path(keys.__file__).parents[2], tmp_path / "bot")
    code = "import bot; from bot.research.sweep.keys import *; print(trial_key(bot.Settings()))"

    def key():
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)

    assert key().strip() == keys.trial_key(as_settings(None))
    with (tmp_path / "bot/stats/reversion.py").open("a", encoding="utf-8") as file:
        file.write("EDITED = True\n")
    assert key().strip() != keys.trial_key(as_settings(None))


@pytest.mark.parametrize(("name", "jobs"), [("own.rule:Mine", 2), ("own/rule.py:Mine", 1)])
def test_an_edited_rule_or_helper_is_run_anew_but_a_daemon_keeps_its_class(
    tmp_path, monkeypatch, request, name, jobs
):
    def write(factor, level):
        source = "import bot\nfrom own.helper import LEVEL\nclass Mine(bot.Rule):\n"
        source += f" def entry(self, reading): return {factor} * LEVEL\n"
        for file, text in {"rule.py": source, "helper.py": f"LEVEL = {level}\n"}.items():
            Path("own", file).write_text(text, encoding="utf-8")
            os.utime(Path("own", file), (1e9, 1e9))  # as with edits within one second

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("own"))
    Path("own").mkdir()
    write(1, 1)
    base, grid = BASE | {"signal.rule": name}, ["signal.max_days=5,40"]
    daemon = strategy.Strategy(as_settings(base)).check()
    for number, (factor, level) in enumerate([(1, 1), (2, 1), (1, 3)]):
        write(factor, level)
        built_in = BASE | {"signal.rule": "band", "signal.entry": factor * level}
        expected = replay(PRICES, built_in).summary["orders_hash"]
        found = run(grid, base=base, out=tmp_path / "out", jobs=jobs)
        assert (found.summary.resumed, found.trials["orders_hash"][1]) == (0, expected)
        assert found.summary.earlier_trials == 2 * number
        assert replay(PRICES, base).summary["orders_hash"] == expected
    assert run(grid, base=base, out=tmp_path / "out").summary.resumed == 2
    assert RULES.make(daemon.parameters.signal).entry(None) == 1


@pytest.mark.parametrize("bps", [0, 5])
def test_every_view_states_the_costs_and_a_replays_warnings(tmp_path, bps):
    prices = synthetic_market(0, stocks=16, days=600, pairs=8, breaking=0).prices
    base = {"selection.formation_days": 150, "signal.entry": 1, "costs.fill_bps": bps}
    base |= {"portfolio.method": "independent"}
    findings = run(["signal.max_days=5,20"], prices, base, out=tmp_path, periods=8)
    summary, warning = findings.summary, replay(PRICES, base).summary["notes"][-1]
    assert summary.skill and summary.after_costs == bool(bps)
    assert plain(summary.costs) == {"fill_bps": [bps], "borrow_rate": [0.003]}
    assert "survivorship" in warning and summary.warnings == [warning]
    console = Console(width=300, record=True)
    console.print(sweep_view(findings))
    for shown in (console.export_text(), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert warning in shown and f"{bps} basis points a fill, and 0.3% a year" in shown
        assert ("Skill shown" in shown) == bool(bps)
        assert bps or "after costs" not in shown


def test_members_without_prices_are_warned_of_on_resuming_too(tmp_path):
    symbols = [*PRICES.close.columns, *(f"GONE{n}" for n in range(8))]
    members = pd.DataFrame({"symbol": symbols, "start_date": "2000-01-03", "end_date": ""})
    settings = as_settings(BASE)
    trials = plan_trials(settings, parse_grid(["signal.entry=2"]), None, 0)
    scenario = Scenario.load(PRICES, membership=members)
    for _ in range(2):
        found = sweep(lambda: scenario, settings, trials, periods=4, out=tmp_path)
        assert found.summary.notes[-1].startswith("only 75% of the members")


@pytest.mark.parametrize("account", [{"account.cash": 25_000}, {"account.capital": 25_000}])
def test_the_config_trades_the_sweeps_size_on_a_larger_account(tmp_path, account):
    best = run(["signal.entry=1,2"], base=BASE | account, out=tmp_path).summary.best
    same = replay(PRICES, load_settings(tmp_path / "best.toml"))
    assert same.summary["orders_hash"] == best.orders_hash
    larger = load_settings(tmp_path / "best.toml", overrides={"account.cash": 100_000})
    traded = [(r.orders.qty * r.orders.price).sum() for r in (same, replay(PRICES, larger))]
    assert traded[1] == pytest.approx(traded[0], rel=0.02)


def test_pinning_the_capital_changes_no_share_of_a_replay(tmp_path):
    base = BASE | {"account.cash": 10_000_000}  # where rounding to whole shares hides nothing
    best = run(["signal.entry=1"], base=base, out=tmp_path).summary.best
    again = replay(PRICES, load_settings(tmp_path / "best.toml"))
    assert again.summary["orders_hash"] == best.orders_hash


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("pause", [0, 0.3])
def test_ctrl_c_as_the_workers_start_ends_the_sweep_quietly(tmp_path, pause):
    PRICES.close.to_csv(tmp_path / "prices.csv")
    command = [*PAIRSBOT, "sweep", tmp_path / "prices.csv", "--periods=4", "--jobs=2"]
    command += [*(f"--grid={g}" for g in GRID), *(f"--set={k}={v}" for k, v in BASE.items())]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not any("LokyProcess" in str(child.cmdline()) for child in process.children()):
        assert process.poll() is None
        time.sleep(0.005)
    time.sleep(pause)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=60)[1]  # returns once the workers are gone too
    assert (process.returncode, errors.strip()) == (130, "")


def test_failed_trials_are_listed_and_the_rest_are_judged(tmp_path):
    broken = rule(tmp_path / "rule.py", "  return 0\n def level(self, reading):\n  1 / 0")
    grid = [f"signal.rule=band,{broken}", "signal.exit=0,9", "selection.formation_days=100,999"]
    findings = run(grid)
    assert (findings.summary.trials, findings.summary.failed) == (8, 7)
    assert findings.summary.best.trial == 1
    errors = findings.trials["error"]
    assert "too little history" in errors[1] and "must not exceed" in errors[2]
    assert "ZeroDivisionError" in errors[4]
    with pytest.raises(InputError, match=r"every trial failed.*lower --periods"):
        run(periods=50)


def test_the_config_is_the_best_trial_without_secrets_or_auto_resume(tmp_path):
    secrets = {"alerts.urls": "ntfys://hush", "dashboard.token": "hush", "stops.max_loss": "off"}
    best = run(["signal.entry=1,2"], base=BASE | secrets, out=tmp_path).summary.best
    written = load_settings(tmp_path / "best.toml")
    assert written.signal.entry == float(best.values["signal.entry"])
    assert written.stops.max_loss is None and not written.risk.auto_resume
    assert replay(PRICES, written).summary["orders_hash"] == best.orders_hash
    config = tomllib.loads((tmp_path / "best.toml").read_text(encoding="utf-8"))
    assert "auto_resume" not in config["risk"]  # so that a replay of it is unattended too
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"hush" in path.read_bytes() for path in files)


@pytest.mark.parametrize("name", ["trials.csv", "best.toml", "report.html", "state.db"])
def test_the_files_of_others_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="not from a sweep"):
        run(out=tmp_path)
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == ["mine"]


def test_two_sweeps_cannot_share_a_folder(tmp_path):
    with folder.claimed(tmp_path), pytest.raises(InputError, match="another sweep"):
        run(out=tmp_path)


def test_the_report_maps_the_table_and_keeps_typed_values_as_text(tmp_path):
    findings = run(["signal.entry=2,1", "signal.rule=band,<script>x</script>"], out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>x" not in page and "&lt;script&gt;x" in page
    sources = page.split('<script type="application/json">')[1:]
    source = next(one for one in sources if one.startswith('{"data":[{"type":"heatmap"'))
    [heat_map] = json.loads(source.partition("</script>")[0])["data"]
    assert f"signal.entry = {findings.summary.best.values['signal.entry']}; " in page
    sharpes = findings.trials["sharpe"].round(5)
    assert heat_map["x"] == ["1", "2"]
    assert heat_map["z"] == [[sharpes[2], sharpes[0]], [None, None]]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ([], "nothing to sweep"),
        (["signal.entyr=1,2"], "nearest is signal.entry"),
        (["signal.entry"], "lists no values"),
        (["signal.entry=1", "Signal.Entry=2"], "twice"),
        (["dashboard.token=a,b"], "no effect"),
        (["signal.entry=1;2;3"], "every trial is refused.*valid number"),
        (
            [f"signal.{key}={','.join(map(str, range(999)))}" for key in ("entry", "exit")],
            "998,001",
        ),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(grid, cause):
    with pytest.raises(InputError, match=cause):
        run(grid, prices=None)


def test_a_sample_of_a_vast_grid_is_seeded_and_holds_any_smaller_one():
    names = ["signal.min_gain", "signal.max_days", "selection.reset_days", "selection.seed"]
    names += ["universe.size", "spread.iterations", "selection.max_pairs"]
    grid = parse_grid(f"{key}={','.join(map(str, range(5, 1005)))}" for key in names)

    def drawn(count, seed):
        return {trial.settings for trial in plan_trials(as_settings(None), grid, count, seed)}

    assert len(drawn(20, 1)) == 20
    assert drawn(10, 1) < drawn(20, 1)
    assert drawn(20, 1).isdisjoint(drawn(20, 2))


def test_one_value_spelt_twice_is_one_trial():
    grid = parse_grid([" signal.entry = 2, 2.0 ,3,"])
    assert len(plan_trials(as_settings(None), grid, None, 0)) == 2


class Scaled(Rule):
    factor = 1.0

    def entry(self, reading):
        return self.factor


def test_a_grid_may_mix_rules_whose_settings_differ(tmp_path):
    own = f"{__name__}:Scaled"
    grid = [f"signal.rule=band,kalman,{own}", "signal.window=40,50", "signal.params.factor=1,2"]
    found = run(grid, out=tmp_path)
    assert found.summary.failed == 0
    assert found.trials.iloc[:, 1:4].to_numpy().tolist() == [
        ["band", "n/a", "n/a"],
        *(["kalman", window, "n/a"] for window in ("40", "50")),
        *([own, window, factor] for window in ("40", "50") for factor in "12"),
    ]
    for row, same in [(2, {"rule": "kalman", "window": 50}), (3, {"rule": "band", "entry": 1})]:
        expected = replay(PRICES, BASE | {"signal": same}).summary["orders_hash"]
        assert found.trials["orders_hash"][row] == expected
    best = replay(PRICES, load_settings(tmp_path / "best.toml"))
    assert best.summary["orders_hash"] == found.summary.best.orders_hash
    with pytest.raises(InputError, match=r"params\.fatcor has no effect in any trial"):
        run([grid[0], "signal.params.fatcor=1,2"])


def test_a_class_from_python_reaches_the_workers_and_is_never_resumed(tmp_path):
    class Fixed(Sizer):
        dollars = 0

        def size(self, entries, book):
            return {entry.name: self.dollars for entry in entries}

    base = BASE | {"sizing.sizer": Fixed}
    expected = replay(PRICES, base | {"sizing.params.dollars": 5000}).summary["orders_hash"]
    for jobs in (2, 1):
        found = run(["sizing.params.dollars=2000,5000"], base=base, out=tmp_path, jobs=jobs)
        hashes = found.trials["orders_hash"]
        assert found.summary.resumed == 0 and hashes[0] != hashes[1] == expected
