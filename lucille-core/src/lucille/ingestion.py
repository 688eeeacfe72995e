"""The config behind `lucille.ingest`: the caller's own iterable, functions and objects as components."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lucille.components.connector import Connector, Publisher
from lucille.components.indexer import Indexer
from lucille.components.stage import Stage
from lucille.config.indexer_choice import INSTANCE_KEY
from lucille.document import ID, Document

StageLike = Stage | Mapping[str, Any] | Callable[[Document], Iterable[Document] | Document | None]


class IterableConnector(Connector):
    documents: Callable[[], Iterable[Any]]
    """Behind a function, so that validating the settings neither reads nor copies the documents."""

    def execute(self, publisher: Publisher) -> None:
        for position, given in enumerate(self.documents(), 1):
            try:
                doc = given if isinstance(given, Document) else Document.from_dict(_with_text_id(given))
            except (TypeError, ValueError) as error:
                publisher.reject(f"document {position}", str(error))
            else:
                publisher.publish(doc)
        publisher.listing_complete()


class FunctionStage(Stage):
    function: Callable[[Document], Any]

    def process_document(self, doc: Document) -> Iterable[Document] | None:
        children: Iterable[Document] | None = self.function(doc)
        return None if children is doc else children  # type: ignore[comparison-overlap]


def ingestion_config(
    documents: Iterable[Any], stages: Iterable[StageLike], indexer: Indexer | None, config: Mapping[str, Any]
) -> dict[str, Any]:
    entries: list[Any] = []
    for stage in stages:
        if callable(stage):
            name = getattr(stage, "__name__", "")
            is_free = name.isidentifier() and all(getattr(entry, "name", None) != name for entry in entries)
            stage = FunctionStage(function=stage, name=name if is_free else "")
        entries.append(stage)
    connector = IterableConnector(name="ingest", pipeline="main", documents=lambda: documents)
    return {
        **config,
        "connectors": [connector],
        "pipelines": [{"name": "main", "stages": entries}],
        INSTANCE_KEY: indexer,
    }


def _with_text_id(fields: Any) -> Any:
    is_numbered = isinstance(fields, Mapping) and type(fields.get(ID)) is int
    return {**fields, ID: str(fields[ID])} if is_numbered else fields
