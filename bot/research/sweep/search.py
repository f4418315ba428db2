"""A sweep from start to finish."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.analytics.findings import Findings
from bot.analytics.tables import write_csv
from bot.core.config import changed
from bot.core.errors import InputError
from bot.core.files import write_text
from bot.core.plugins import fresh_plugins
from bot.core.settings import Settings
from bot.research.replay import Progress
from bot.research.scenario import Scenario
from bot.research.sweep import folder
from bot.research.sweep.findings import find
from bot.research.sweep.grid import Trial, applied
from bot.research.sweep.keys import can_resume, trial_key
from bot.research.sweep.validation import MIN_PERIOD_DAYS
from bot.research.sweep.workers import Track, run_trials
from bot.strategy.strategy import days_needed
from bot.views.web.sweep_report import sweep_report


@fresh_plugins()
def sweep(
    load: Callable[[], Scenario],
    base: Settings,
    trials: Sequence[Trial],
    *,
    periods: int,
    jobs: int | None = None,
    dask: str | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Findings:
    """Run the trials that `out` does not hold yet, and judge them all.

    The prices come from `load`, so that a folder is refused before they are read.
    """
    with ExitStack() as stack:
        home = out or Path(stack.enter_context(TemporaryDirectory(prefix="pairsbot-sweep-")))
        work = stack.enter_context(folder.claimed(home))
        scenario = load()
        trials = [_fitted_to(scenario, trial, periods) for trial in trials]
        keys = [trial_key(trial.settings) if trial.settings else "" for trial in trials]
        wanted = {key: t.settings for key, t in zip(keys, trials, strict=True) if t.settings}

        tracks = folder.Tracks(work, scenario)
        done: dict[str, Track | str] = {
            key: track for key in wanted if can_resume(wanted[key]) and (track := tracks.load(key))
        }
        resumed = len(done)
        missing = {key: settings for key, settings in wanted.items() if key not in done}
        report = progress or (lambda done, total: None)
        report(resumed, len(wanted))
        for key, outcome in run_trials(scenario, missing, jobs, dask, work / "prices"):
            done[key] = outcome
            if isinstance(outcome, Track):
                tracks.save(key, outcome)
            report(len(done), len(wanted))

        outcomes = [done.get(key, trial.refusal) for key, trial in zip(keys, trials, strict=True)]
        if not any(isinstance(outcome, Track) for outcome in outcomes):
            raise InputError(f"every trial failed; the first: {outcomes[0]}")
        earlier = tracks.earlier({key: t for key, t in done.items() if isinstance(t, Track)})
        findings = find(scenario, trials, outcomes, periods, earlier, resumed)
        if out is not None:
            best = applied(base, findings.summary.best.values)
            _write(findings, _at_its_size(best), out)
        return findings


def _fitted_to(scenario: Scenario, trial: Trial, periods: int) -> Trial:
    """The trial, refused if its warm-up leaves too few days."""
    if trial.settings is None:
        return trial
    try:
        first = scenario.first_day(days_needed(trial.settings.parameters))
    except InputError as error:
        return Trial(trial.values, None, str(error))
    days = len(scenario.prices.days) - scenario.prices.row(first)
    if days < periods * MIN_PERIOD_DAYS:
        cause = f"{days} days to trade are too few for {periods} periods of {MIN_PERIOD_DAYS}"
        return Trial(trial.values, None, f"{cause}; give more history, or lower --periods")
    return trial


def _at_its_size(settings: Settings) -> Settings:
    """`account.cash` is the simulator's. At a broker, `account.capital` sets the size."""
    account = settings.account
    return changed(settings, {"account.capital": min(account.cash, account.capital or math.inf)})


def _write(findings: Findings, best: Settings, out: Path) -> None:
    """`best` lacks what makes a trial unattended: under `run`, a halt waits for the operator."""
    summary = findings.summary
    lines = ["The best trial of a sweep, in hindsight.", summary.verdict, *summary.warnings]
    comment = "\n# ".join(lines)
    write_text(out / folder.REPORT, sweep_report(findings))
    write_text(out / folder.CONFIG, folder.config_text(best, comment))
    write_csv(findings.trials, out / folder.TRIALS)
    write_csv(findings.walk_forward, out / folder.WALK_FORWARD)
