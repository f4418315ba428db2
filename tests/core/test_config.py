import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.config import EXAMPLE, as_settings, load_settings, parse_assignments, public_values
from bot.core.errors import InputError
from bot.core.manual import example_config, settings_tables
from bot.core.money import apportion
from bot.core.settings import Settings

NAMES = list(public_values(Settings()))


def test_each_source_overrides_the_one_before(tmp_path, monkeypatch):
    config = tmp_path / "mine.toml"
    config.write_text("\ufeff[Signal]\r\nEntry = 1.1\r\nwindow = 11\r\nmax_days = 12\r\n", "utf-8")
    monkeypatch.setenv("PAIRSBOT_SIGNAL__WINDOW", "21")
    monkeypatch.setenv("PAIRSBOT_SIGNAL__MAX_DAYS", "22")
    signal = load_settings(config, "galita-zhang", parse_assignments(["signal.max_days=32"])).signal
    assert (signal.rule, signal.entry, signal.window, signal.max_days) == ("zscore", 1.1, 21, 32)


def test_values_are_read_as_people_type_them():
    typed = [
        "stops.max_loss=off",
        "universe.symbols=ko, brk-b,NA,TRUE,pep",
        "selection.pairs=['na/ko']",
    ]
    settings = as_settings(parse_assignments([*typed, "clustering.method=none"]))
    assert settings.stops.max_loss is None
    assert settings.universe.symbols == ("KO", "BRK.B", "NA", "TRUE", "PEP")
    assert (settings.selection.pairs, settings.clustering.method) == (("KO/NA",), "none")


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("signal.entri=2", "unknown setting 'signal.entri'; the nearest is signal.entry"),
        ("risk.reset_days=2", "nearest is selection.reset_days"),
        ("signal.entry", "write section.key=value"),
        ("signal.entry=nan", "signal.entry = 'nan'"),
        ("selection.reset_days=0", "greater than or equal to 1"),
        ("stops.retest_z=1", "stops.retest_z must be above signal.entry"),
        ("selection.pairs=KO", "not a pair"),
        ("selection.pairs=[KO/PEP]", "not a symbol"),
    ],
)
def test_a_mistake_is_named(assignment, words):
    with pytest.raises(InputError, match=words):
        as_settings(parse_assignments([assignment]))


def test_a_misspelt_environment_variable_is_an_error_too(monkeypatch):
    monkeypatch.setenv("PAIRSBOT_SINGAL__ENTRY", "2")
    with pytest.raises(InputError, match=r"signal\.entry"):
        load_settings()


def test_a_file_too_long_to_be_a_config_is_refused(tmp_path):
    (tmp_path / "long.toml").write_text("#" * 5_000_000)
    with pytest.raises(InputError, match="too long"):
        load_settings(tmp_path / "long.toml")


def test_secrets_are_never_shown():
    secrets = {"alerts.urls": "ntfy://SECRET", "dashboard.token": "SECRET" * 4}
    settings = as_settings(secrets)
    assert "SECRET" not in f"{settings!r}{public_values(settings)}"
    with pytest.raises(InputError) as error:
        as_settings({"alerts.heartbeat_url": ["SECRET"]})
    assert "SECRET" not in str(error.value)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3
)


@given(st.dictionaries(st.sampled_from(NAMES) | st.text(), anything, max_size=3))
def test_any_values_give_settings_or_one_line(values):
    try:
        assert isinstance(as_settings(values), Settings)
    except InputError as error:
        assert "\n" not in str(error)


@given(content=st.binary() | st.text('[]=."\n signalentry1').map(str.encode))
def test_any_file_gives_settings_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_bytes(content)
    with suppress(InputError):
        assert isinstance(load_settings(path), Settings)


def test_the_example_and_the_manual_are_made_from_the_code():
    assert EXAMPLE.read_text("utf-8") == example_config(), "run `make docs`"
    manual = Path(__file__).parents[2] / "docs" / "settings.md"
    assert manual.read_text("utf-8").endswith(settings_tables()), "run `make docs`"


def test_the_example_s_lines_are_the_defaults():
    lines = [line.removeprefix("# ") for line in example_config().splitlines()[1:]]
    kept = [line for line in lines if line.startswith("[") or line.split(" ")[1:2] == ["="]]
    values = tomllib.loads("\n".join(kept))
    assert sum(map(len, values.values())) > len(NAMES)
    assert as_settings(values).model_dump() == Settings().model_dump()


@given(st.integers(-(10**12), 10**12), st.lists(st.integers(0, 10**4), min_size=1).filter(any))
def test_apportioning_loses_nothing_and_is_fair(amount, weights):
    parts = apportion(amount, weights)
    assert sum(parts) == amount
    for part, weight in zip(parts, weights, strict=True):
        assert abs(part - amount * weight / sum(weights)) <= len(weights)
