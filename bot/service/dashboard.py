"""The read-only dashboard, with /healthz and /metrics.

It runs on threads of its own, and each request reads a snapshot through its own connection, so
it holds nothing that trading waits for.
"""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import Flask, Response, abort, redirect, request, send_file
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST
from structlog.typing import FilteringBoundLogger
from waitress import create_server, wasyncore
from werkzeug.exceptions import HTTPException

from bot.analytics.status import status
from bot.core.errors import InputError
from bot.core.sections import DashboardSettings
from bot.core.session import as_date
from bot.service.access import Access
from bot.service.health import read_health
from bot.service.kept_pages import KeptPages
from bot.service.metrics import metrics
from bot.service.quotes import read_quotes
from bot.store.queries import snapshot
from bot.views.web import live
from bot.views.web.pages import ASSETS, asset_path

RETRY_SECONDS = 30.0
PREPARE_SECONDS = 3.0
THREADS = 3
HEADERS = {
    # Plotly styles its charts inline.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def create_app(kept: KeptPages, access: Access, log: FilteringBoundLogger) -> Flask:
    app, folder = Flask(__name__, static_folder=None), kept.folder

    def is_admitted() -> bool:
        offered = request.authorization
        return access.admits(None if offered is None else offered.token or offered.password)

    @app.before_request
    def guard() -> ResponseReturnValue | None:
        if not access.knows(request.headers.get("Host", "")):
            return Response(
                "Unknown host: add it to dashboard.names.\n", 400, mimetype="text/plain"
            )
        if request.path != "/healthz" and not is_admitted():
            challenge = {"WWW-Authenticate": 'Basic realm="pairsbot", charset="UTF-8"'}
            advice = "Give the dashboard's token as the password, with any user name.\n"
            return Response(advice, 401, challenge, mimetype="text/plain")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/")
    def now() -> ResponseReturnValue:
        with snapshot(folder) as store:
            return _tagged(live.now_page(store, read_health(folder), read_quotes(folder)))

    @app.get("/light")
    def light() -> dict[str, str]:
        with snapshot(folder) as store:
            return live.light(store, read_health(folder))

    @app.get("/results")
    def results() -> ResponseReturnValue:
        return _tagged(kept.page(live.results_page))

    @app.get("/selection")
    def selection() -> ResponseReturnValue:
        return _tagged(kept.page(live.selection_page, as_date(request.args.get("date") or None)))

    @app.get("/settings")
    def settings() -> ResponseReturnValue:
        return _tagged(kept.page(live.settings_page, read_health(folder).config_notice))

    @app.get("/pair")
    def pair() -> ResponseReturnValue:
        day = as_date(request.args.get("date") or None)
        with snapshot(folder) as store:
            return _tagged(live.pair_page(store, request.args.get("name", ""), day))

    @app.get("/trade")
    def trade() -> ResponseReturnValue:
        with snapshot(folder) as store:
            return _tagged(live.trade_page(store, request.args.get("id", ""), read_quotes(folder)))

    @app.get("/<any(results, selection, settings, pair, trade):name>/")
    def without_slash(name: str) -> ResponseReturnValue:
        query = urlencode(request.args)
        return redirect(f"../{name}?{query}".rstrip("?"))

    @app.get("/static/<name>")
    def asset(name: str) -> Response:
        if name not in ASSETS:
            abort(404)
        # Not guessed: Windows may call scripts plain text, which browsers then refuse to run.
        kind = "text/css" if name.endswith(".css") else "text/javascript"
        return send_file(asset_path(name), kind)

    @app.get("/healthz")
    def healthz() -> ResponseReturnValue:
        health = read_health(folder)
        details = health._asdict() if is_admitted() else {}
        return {"healthy": not health.problem, **details}, 503 if health.problem else 200

    @app.get("/metrics")
    def scrape() -> Response:
        with snapshot(folder) as store:
            found = status(store, read_health(folder))
        return Response(metrics(found), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(Exception)
    def failed(error: Exception) -> ResponseReturnValue:
        # Links are relative, so that the pages also work under a proxy's prefix.
        where = {"root": "../" * (request.path.count("/") - 1), "typed": request.args.get("name")}
        if isinstance(error, InputError):
            return live.message_page("Nothing to show", str(error), **where), 400
        if isinstance(error, HTTPException):
            return live.message_page(
                error.name, error.description or "", **where
            ), error.code or 500
        log.error("a dashboard page failed", page=request.path, exc_info=error)
        return live.message_page("This page failed", "The log has the cause.", **where), 500

    return app


def _tagged(page: str) -> ResponseReturnValue:
    """A browser that has this very page is told so, and is spared it."""
    response = Response(page)
    response.add_etag()
    return response.make_conditional(request)


class Dashboard:
    """A server that keeps trying for its port. `url` is None until it has it."""

    def __init__(
        self, folder: Path, settings: DashboardSettings, log: FilteringBoundLogger
    ) -> None:
        self.settings, self.log, self._kept = settings, log, KeptPages(folder)
        self._app = create_app(self._kept, Access.of(settings, folder), log)
        self.url: str | None = None
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=job, name="dashboard", daemon=True)
            for job in (self._serve, self._prepare)
        ]
        self._listener: socket.socket | None = None

    def start(self) -> None:
        try:
            self._listen()
        except (OSError, UnicodeError) as error:
            where = f"{self.settings.host} port {self.settings.port}"
            self.log.warning(
                f"the dashboard cannot listen on {where} ({error}); trading goes on, "
                f"and it tries again every {RETRY_SECONDS:g} seconds"
            )
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=5)

    def _prepare(self) -> None:
        while not self._stopping.wait(PREPARE_SECONDS):
            with suppress(Exception):  # it fails again, and is logged, when the page is asked for
                self._kept.prepare()

    def _listen(self) -> None:
        host = self.settings.host
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, self.settings.port), family=family)
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        port = self._listener.getsockname()[1]
        self.url = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
        self.log.info(f"the dashboard is at {self.url}")

    def _serve(self) -> None:
        while self._listener is None:
            if self._stopping.wait(RETRY_SECONDS):
                return
            with suppress(OSError, UnicodeError):
                self._listen()
        logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns of each queued request
        channels: dict[int, Any] = {}
        server = create_server(
            self._app,
            channels,
            sockets=[self._listener],
            threads=THREADS,
            max_request_body_size=1024,
            ident="pairsbot",
        )
        # Not `server.run()`, which only an exception in its own thread can end.
        while not self._stopping.is_set():
            wasyncore.loop(timeout=0.25, map=channels, count=1)
        server.task_dispatcher.shutdown(timeout=2)
        wasyncore.close_all(channels)


@contextmanager
def serving(
    folder: Path, settings: DashboardSettings, log: FilteringBoundLogger
) -> Iterator[Dashboard]:
    """Only unsafe settings raise, and they do so before anything listens."""
    dashboard = Dashboard(folder, settings, log)
    dashboard.start()
    try:
        yield dashboard
    finally:
        dashboard.stop()
