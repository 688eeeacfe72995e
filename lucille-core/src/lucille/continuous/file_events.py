"""Follows local files and folders, and gives each changed path once it has stopped changing."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import watchfiles

log = logging.getLogger("lucille")

SETTLE_SECONDS = 1.0
"""How long a file must have been left alone before it is read."""
_MOST_PATHS = 10_000
_STEP_MILLISECONDS = 200
_RESTART_SECONDS = 5


class FileEvents:
    """A watch on local files and folders, kept from threads of its own.

    `is_own` says which paths the run itself writes, and so are no news.
    """

    def __init__(self, sources: Sequence[Path], is_own: Callable[[Path], bool]) -> None:
        self._is_own = is_own
        self._lock = threading.Lock()
        self._last_change: dict[Path, float] = {}
        self._may_have_missed = False
        self._closing = threading.Event()
        self._ready = {source: threading.Event() for source in sources}
        self._threads = [
            threading.Thread(target=self._follow, args=[source], name="lucille-watch", daemon=True)
            for source in self._ready
        ]

    def start(self) -> None:
        """Starts watching, and returns once a change can no longer be missed."""
        for thread in self._threads:
            thread.start()
        for ready in self._ready.values():
            ready.wait()

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()

    def take_settled(self) -> list[Path]:
        """The changed paths that have been left alone for a while. A folder counts as changing while its files do."""
        since = time.monotonic() - SETTLE_SECONDS
        with self._lock:
            busy = {each for path, at in self._last_change.items() if at > since for each in (path, *path.parents)}
            settled = sorted(self._last_change.keys() - busy)
            for path in settled:
                del self._last_change[path]
        return settled

    def take_missed(self) -> bool:
        """Whether changes may have gone unnoticed since the last call, so that everything must be listed."""
        with self._lock:
            missed, self._may_have_missed = self._may_have_missed, False
        return missed

    def _follow(self, source: Path) -> None:
        last_error = None
        while not self._closing.is_set():
            try:
                self._watch(source)
            except (OSError, RuntimeError) as error:
                if str(error) != last_error:
                    log.warning("Cannot watch %s, and will try again: %s", source, error)
                last_error = str(error)
                self._ready[source].set()
                self._closing.wait(_RESTART_SECONDS)

    def _watch(self, source: Path) -> None:
        """Notes the changes to one source, until the watch is closed or the folder is replaced, as by a mount.

        It must return then, since the system goes on watching the old folder.
        """
        # An editor saves a file by replacing it, which only its folder sees.
        folder = source.parent if source.is_file() else source
        identity = _identity_of(folder)
        is_first = True
        for changes in watchfiles.watch(
            folder,
            watch_filter=None,
            step=_STEP_MILLISECONDS,
            debounce=_STEP_MILLISECONDS,
            rust_timeout=_STEP_MILLISECONDS * 2,
            yield_on_timeout=True,
            stop_event=self._closing,
            recursive=folder == source,
            ignore_permission_denied=True,
        ):
            if is_first:
                with self._lock:
                    self._may_have_missed |= self._ready[source].is_set()
                self._ready[source].set()
                is_first = False
            if changes:
                self._note([path for _, name in changes if (path := Path(name)).is_relative_to(source)])
            if _identity_of(folder) != identity:
                return

    def _note(self, paths: list[Path]) -> None:
        news = dict.fromkeys((path for path in paths if not self._is_own(path)), time.monotonic())
        with self._lock:
            self._last_change |= news
            if len(self._last_change) > _MOST_PATHS:  # A listing is then the cheaper way.
                self._last_change.clear()
                self._may_have_missed = True


def _identity_of(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
