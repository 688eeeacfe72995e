"""What every connector must do."""

import dataclasses
import pickle
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import pytest

from lucille import Connector, Document, Item, Publisher, Rejected, RunStopped, to_json
from lucille_testing import attach_context, run_connector


class RecordedItem(Item):
    def __init__(self, changed: bool) -> None:
        self.changed = changed
        self.when_confirmed: list[Callable[[], object]] = []
        self.when_failed: list[Callable[[], object]] = []

    def on_confirmed(self, action: Callable[[], object]) -> None:
        self.when_confirmed.append(action)

    def on_failed(self, action: Callable[[], object]) -> None:
        self.when_failed.append(action)


class RecordingPublisher(Publisher):
    """Notes what a connector does, and confirms nothing. An item in `known`, at that version, is unchanged."""

    def __init__(self, known: Mapping[str, str | None] | None = None) -> None:
        self.cursor = None
        self.context = attach_context(Connector()).context
        self.published: list[Document] = []
        self.rejected: list[Rejected] = []
        self.deleted: list[str] = []
        self.kept: list[str] = []
        self.items: dict[str, RecordedItem] = {}
        self.versions: dict[str, str | None] = {}
        self.slept = 0.0
        self.is_complete = False
        self._known = known or {}

    def publish(self, doc: Document) -> None:
        assert not self.is_complete, "a document was published after listing_complete()"
        self.published.append(doc.copy())

    def reject(self, doc_id: str, reason: str) -> None:
        self.rejected.append(Rejected(doc_id, reason))

    def delete(self, doc_id: str) -> None:
        self.deleted.append(doc_id)

    @contextmanager
    def item(self, key: str, version: str | None = None) -> Iterator[Item]:
        self.versions[key] = version
        self.items[key] = RecordedItem(changed=version is None or self._known.get(key) != version)
        yield self.items[key]

    def keep(self, key: str) -> None:
        self.kept.append(key)

    def listing_complete(self) -> None:
        self.is_complete = True

    def sleep(self, seconds: float) -> None:
        self.slept += seconds

    @property
    def ids(self) -> list[str]:
        return [doc.id for doc in self.published]


class _RefusingPublisher(RecordingPublisher):
    def __init__(self, error: BaseException) -> None:
        super().__init__()
        self._error = error

    def publish(self, doc: Document) -> None:
        raise self._error


class ConnectorContract:
    """Tests for a connector. A subclass gives the fixtures `connector` and `expected_ids`.

        class TestMyConnector(ConnectorContract):
            @pytest.fixture
            def connector(self, filled_source):
                return MyConnector(url=filled_source.url)

            @pytest.fixture
            def expected_ids(self):
                return ["a", "b"]

    Some tests run the connector twice, each time as a new instance with the same settings.
    """

    lists_everything: ClassVar[bool] = True
    """False for a stream or a feed, where a document that is absent is not gone."""
    uses_prefix: ClassVar[bool] = True
    """False if `docIdPrefix` does not apply to these documents."""

    @pytest.fixture
    def connector(self) -> Connector:
        """A connector on a source with some documents and no bad record. Its `execute` must return."""
        raise NotImplementedError

    @pytest.fixture
    def expected_ids(self) -> Collection[str]:
        """The ids that it publishes, in any order."""
        raise NotImplementedError

    def test_a_run_publishes_every_document(self, connector: Connector, expected_ids: Collection[str]) -> None:
        history = run_connector(connector)
        assert (history.result.status, history.failed) == ("success", [])
        assert sorted(doc.id for doc in history.published) == sorted(expected_ids)

    def test_documents_can_reach_a_lane_and_an_index(self, connector: Connector) -> None:
        published = _execute(connector, RecordingPublisher()).published
        assert published, "the source must have documents"
        for doc in published:
            assert isinstance(doc.id, str)
            assert doc.id
            assert doc.run_id is None, "the publisher sets run_id"
            assert to_json(pickle.loads(pickle.dumps(doc.fields))) == to_json(doc.fields)

    def test_ids_and_versions_are_the_same_in_each_run(self, connector: Connector) -> None:
        first, second = (_execute(connector, RecordingPublisher()) for _ in range(2))
        assert sorted(first.ids) == sorted(second.ids)
        assert first.versions == second.versions

    def test_ids_get_the_prefix(self, connector: Connector, expected_ids: Collection[str]) -> None:
        if not self.uses_prefix:
            pytest.skip("docIdPrefix does not apply")
        ids = _execute(connector, RecordingPublisher(), doc_id_prefix=f"p-{connector.doc_id_prefix}").ids
        assert sorted(ids) == sorted(f"p-{doc_id}" for doc_id in expected_ids)

    def test_says_whether_it_saw_the_whole_source(self, connector: Connector) -> None:
        assert _execute(connector, RecordingPublisher()).is_complete == self.lists_everything

    @pytest.mark.parametrize("error", [RunStopped(), RuntimeError("cannot publish")], ids=["stop", "error"])
    def test_ends_when_publishing_raises(self, connector: Connector, error: BaseException) -> None:
        publisher = _RefusingPublisher(error)
        with pytest.raises(RunStopped if isinstance(error, RunStopped) else Exception):
            _execute(connector, publisher)
        assert not publisher.is_complete, "sync would delete the documents that were not reached"
        assert publisher.rejected == [], "the publisher's error is no fault of a record's"

    def test_can_be_closed_without_having_run(self, connector: Connector) -> None:
        attach_context(connector)
        connector.close()


def _execute(connector: Connector, publisher: RecordingPublisher, **changes: Any) -> RecordingPublisher:
    fresh = dataclasses.replace(connector, **changes)
    publisher.context = attach_context(fresh).context
    try:
        fresh.pre_execute("contract")
        fresh.execute(publisher)
    finally:
        fresh.close()
    return publisher
