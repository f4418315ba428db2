from bot.core.config import Source
from bot.service.config_watch import ConfigWatch
from tests.support.contexts import flat, prices_of, stretched
from tests.support.service import service


def watching(path, overrides=None):
    source = Source(None, path, None, overrides or {})
    return ConfigWatch(source, source.read())


def notice_after(watch, content):
    watch.source.path.write_text(content, encoding="utf-8")
    watch.look()
    return watch.notice


def test_status_shows_an_edit_of_the_config_until_it_is_undone(tmp_path):
    prices = prices_of({"AAA": stretched([0, 0]), "BBB": flat(2)})
    with service(tmp_path, prices, {"account.name": "Wide"}) as bot:
        watch = bot.run_to(0).daemon.config = watching(tmp_path / "pairsbot.toml")
        notice_after(watch, "[stops]\nmax_loss = 0.5")
        assert "stops.max_loss: 0.25 -> 0.5" in bot.status["config_notice"]
        assert "pairsbot.toml differs" in bot.command("status").out and bot.is_healthy
        notice_after(watch, "# as it was")
        assert (bot.status["name"], bot.status["config_notice"]) == ("Wide", None)


def test_the_notice_is_of_what_a_restart_would_do(tmp_path):
    watch = watching(tmp_path / "pairsbot.toml", {"stops.max_loss": 0.3})
    assert notice_after(watch, "[stops]\nmax_loss = 0.5") is None
    assert "a restart would fail" in notice_after(watch, "[stops]\nmax_los = 0.5")
    secret = notice_after(watch, '[dashboard]\ntoken = "s3cr3t"')
    assert "(dashboard.token)" in secret and "s3cr3t" not in secret
