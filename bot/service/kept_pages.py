"""The pages that read the whole history. Each is rendered once between changes to the results."""

import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from bot.store.queries import revision, snapshot
from bot.views.web import live

Render = Callable[..., str]


class KeptPages:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pages: dict[Render, tuple[object, str]] = {}
        self._locks = defaultdict[Render, threading.Lock](threading.Lock)
        self._seen: object = None
        self._prepared: object = None

    def page(self, render: Render, *asked: object) -> str:
        with self._locks[render], snapshot(self.folder) as store:
            if store.journal.is_new():
                return live.message_page("Nothing yet", "The bot has not finished its first start.")
            current = revision(store), asked
            if render not in self._pages or self._pages[render][0] != current:
                self._pages[render] = current, render(store, *asked)
            return self._pages[render][1]

    def prepare(self) -> None:
        """Render them before anyone asks, unless the results changed since the last call."""
        with snapshot(self.folder) as store:
            before, self._seen = self._seen, revision(store)
        if before in (None, self._seen) and self._seen != self._prepared:
            self._prepared = self._seen
            self.page(live.results_page)
            self.page(live.selection_page, None)
