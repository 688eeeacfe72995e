"""What every stage must do."""

import copy
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import pytest

from lucille import Document, Stage, StageError, to_json
from lucille_testing import attach_context, process, run_stages
from lucille_testing.components import start_instance, stop_stage


class StageContract:
    """Tests for a stage. A subclass gives the fixtures `stage` and `documents`.

    class TestMyStage(StageContract):
        @pytest.fixture
        def stage(self):
            return MyStage(source="title")

        @pytest.fixture
        def documents(self):
            return [Document("1", title="Tides"), Document("2", title="Waves")]
    """

    repeatable: ClassVar[bool] = True
    """False if its output depends on the time or on chance."""

    @pytest.fixture
    def stage(self) -> Stage:
        """A stage that is not started."""
        raise NotImplementedError

    @pytest.fixture
    def documents(self) -> Sequence[Document]:
        """Two or more that differ, with ids of their own, which the stage changes and does not fail."""
        raise NotImplementedError

    def test_a_run_changes_the_documents_and_fails_none(self, stage: Stage, documents: Sequence[Document]) -> None:
        history = run_stages([stage], documents)
        assert (history.result.error, history.failed) == (None, [])
        assert _by_id(history.indexed) != _by_id(documents), "the stage changed nothing"

    def test_the_stage_and_its_output_can_cross_processes(self, stage: Stage, documents: Sequence[Document]) -> None:
        outputs = _outputs(pickle.loads(pickle.dumps(stage)), documents)
        assert to_json(pickle.loads(pickle.dumps(outputs))) == to_json(outputs)

    def test_a_document_does_not_depend_on_those_before_it(self, stage: Stage, documents: Sequence[Document]) -> None:
        if not self.repeatable:
            pytest.skip("its output is not repeatable")
        alone = {key: fields for doc in documents for key, fields in _outputs(stage, [doc]).items()}
        history = run_stages([stage], documents)
        assert _by_id(history.indexed + history.dropped) == alone, "lanes, batches and sync would change the output"

    def test_a_document_without_fields_passes_or_gets_a_stage_error(self, stage: Stage) -> None:
        with suppress(StageError):
            assert "bare" in _outputs(stage, [Document("bare")])

    def test_the_fingerprint_is_steady_and_needs_no_start(self, stage: Stage) -> None:
        first, second = (attach_context(copy.copy(stage)).fingerprint() for _ in range(2))
        assert first == second, "sync would redo every document in each run"


def _outputs(stage: Stage, documents: Iterable[Document]) -> dict[str, dict[str, Any]]:
    """What a new instance makes of copies of the documents, one at a time."""
    fresh = start_instance(copy.copy(stage))
    try:
        return _by_id(output for doc in map(Document.copy, documents) for output in [*process(fresh, doc), doc])
    finally:
        stop_stage(fresh)


def _by_id(documents: Iterable[Document]) -> dict[str, dict[str, Any]]:
    return {doc.id: {name: value for name, value in doc.to_dict().items() if name != "run_id"} for doc in documents}
