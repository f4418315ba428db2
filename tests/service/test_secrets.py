"""Tokens and alert addresses, as users write them."""

from pathlib import Path

import pytest
import yaml

from bot.core.config import as_settings
from bot.core.errors import InputError
from bot.service.access import Access
from bot.service.alerts import receivers

MAIL = "mailto://me:secret@example.com?to=a@example.com,b@example.com"


@pytest.mark.parametrize("blank", ["", "\n", " \t\r\n", "\ufeff\n"])
def test_a_blank_token_file_gets_a_token(tmp_path, blank):
    (tmp_path / "token").write_text(blank, encoding="utf-8")
    settings = as_settings({"dashboard": {"token_file": "token", "token": " "}})
    access = Access.of(settings.dashboard, tmp_path)
    token = (tmp_path / "token").read_text(encoding="utf-8").strip()
    assert len(token) >= 32 and access.admits(token)
    assert not any(map(access.admits, (None, "", " ")))


@pytest.mark.parametrize("blank", ["", " ", "\n"])
def test_a_blank_token_does_not_open_the_dashboard_to_the_network(tmp_path, blank):
    settings = as_settings({"dashboard": {"host": "0.0.0.0", "token": blank}})
    with pytest.raises(InputError, match="needs a token"):
        Access.of(settings.dashboard, tmp_path)


@pytest.mark.parametrize("between", [",", " ", ", ", " , ", ",,", "\n"])
def test_a_comma_splits_addresses_only_between_them(between):
    alerts = as_settings({"alerts.urls": f"{MAIL}{between}ntfys://topic{between}"}).alerts
    assert [url.get_secret_value() for url in alerts.urls] == [MAIL, "ntfys://topic"]
    assert len(receivers(alerts)) == 2


def test_compose_passes_the_env_file_without_expanding_it():
    compose = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_bytes())
    assert compose["services"]["pairsbot"]["env_file"] == [{"path": ".env", "format": "raw"}]
