"""The first records of a connector, read without leaving a mark on its source."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager

from lucille.components.collapsing import collapse_into
from lucille.components.connector import Connector, Item, Publisher
from lucille.components.records import Rejected
from lucille.document import Document
from lucille.errors import RunStopped, describe_error
from lucille.plugins.context import release

_WATCH_SECONDS = 0.05


class _NeverConfirmed(Item):
    changed = True

    def on_confirmed(self, action: Callable[[], object]) -> None:
        pass

    def on_failed(self, action: Callable[[], object]) -> None:
        pass


class Sample(Publisher):
    """Keeps `limit` records, or the first for each of `ids`, and then stops the connector."""

    def __init__(self, limit: int, ids: Collection[str], stop_requested: threading.Event) -> None:
        self.cursor = None
        self.records: list[Document | Rejected] = []
        self.error: str | None = None
        """Why the connector failed."""
        self._limit = len(set(ids)) or limit
        self._unseen = set(ids) if ids else None
        self._stop_requested = stop_requested
        self._lock = threading.Lock()
        self._collapses = False
        self._held: Document | None = None
        self._stopped = False

    def take_from(self, connector: Connector) -> None:
        """Runs a connector until the sample is taken.

        The connector has a thread of its own, so that a signal ends the wait for a silent stream.
        """
        self.context, self._collapses = connector.context, connector.collapse
        reader = threading.Thread(target=self._read, args=[connector], name="lucille-connector", daemon=True)
        reader.start()
        while reader.is_alive() and not self._stop_requested.is_set():
            reader.join(_WATCH_SECONDS)
        with self._lock:
            self._stopped = True

    def _read(self, connector: Connector) -> None:
        try:
            with ExitStack() as after:
                after.callback(release, connector)
                after.callback(connector.close)
                connector.execute(self)
        except RunStopped:
            pass
        except BaseException as error:
            self.error = describe_error(error)

    def publish(self, doc: Document) -> None:
        with self._lock:
            if not self._stopped and self._held is not None and self._held.id == doc.id:
                collapse_into(self._held, doc)
            else:
                self._held = None
                self._keep(doc)

    def reject(self, doc_id: str, reason: str) -> None:
        with self._lock:
            self._keep(Rejected(str(doc_id), reason))

    def _keep(self, record: Document | Rejected) -> None:
        if not self._stopped and len(self.records) < self._limit and self._claim(record.id):
            if isinstance(record, Document):
                record = record.copy()
                self._held = record if self._collapses else None
            self.records.append(record)
        if self._stopped or (len(self.records) == self._limit and self._held is None):
            raise RunStopped

    def _claim(self, doc_id: str) -> bool:
        if self._unseen is None:
            return True
        wanted = doc_id in self._unseen
        self._unseen.discard(doc_id)
        return wanted

    @contextmanager
    def item(self, key: str, version: str | None = None) -> Iterator[Item]:
        yield _NeverConfirmed()

    def sleep(self, seconds: float) -> None:
        # One poll of a feed is enough.
        if self.records or self._stop_requested.wait(seconds):
            raise RunStopped

    def delete(self, doc_id: str) -> None:
        pass

    def keep(self, key: str) -> None:
        pass

    def listing_complete(self) -> None:
        pass
