"""`lucille.open_index`, and the index that it opens."""

import contextlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from lucille.components.indexer import Indexer
from lucille.components.problems import did_you_mean
from lucille.components.search import Hit, SearchQuery
from lucille.embedded import EmbeddedIndex
from lucille.embedded.filters import Filters, as_texts
from lucille.embedded.format import NotADatabaseError
from lucille.embedded.guessing import MIN_VECTOR_LENGTH
from lucille.embedded.keywords import without_stop_words
from lucille.errors import LucilleError
from lucille.plugins.context import release
from lucille.plugins.environment import Environment
from lucille.plugins.hooks import HookCaller
from lucille.searching.backends import Backend, EmbeddedBackend, IndexerBackend
from lucille.searching.fusion import FUSION_DEPTH, fuse_by_relative_score, fuse_by_score
from lucille.searching.questions import QuestionEmbedder

MODES = ("keyword", "semantic", "hybrid")

_FIELD_SAMPLE_SIZE = 200
_CONFIG_SUFFIXES = (".conf", ".hocon", ".json", ".properties")
_INDEX_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class SearchIndex:
    """An index that is open for searching, as `open_index` gives it. Threads may share one, and take turns."""

    def __init__(self, backend: Backend, embedder: QuestionEmbedder, resources: contextlib.ExitStack) -> None:
        self.backend = backend
        self._embedder = embedder
        self._resources = resources
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the connection and the models."""
        with self._lock:
            self._resources.close()

    def search(
        self, query: str, limit: int = 10, *, mode: str = "keyword", filters: Filters | None = None
    ) -> list[Hit]:
        """The best documents for a query, which is text and has no syntax.

        `mode` is `keyword`, `semantic` or `hybrid`. `filters` has a value, or a list of them, for each field:
        `{"year": [2024, 2025], "readers": "everyone"}`. They apply before the limit.
        """
        with self._lock:
            hits = self.rank(query, limit, mode=mode, filters=filters)
            return [hit if hit.snippet else self.backend.with_snippet(hit, query) for hit in hits]

    def rank(self, query: str, limit: int = 10, *, mode: str = "keyword", filters: Filters | None = None) -> list[Hit]:
        """As `search`, without the time that snippets take."""
        wanted = as_texts(filters)
        query = query.encode(errors="replace").decode()  # No server or model takes half of a surrogate pair.
        with self._lock:
            if mode not in MODES:
                return self._by_plugin(mode, query, limit, wanted)
            if limit <= 0 or not query.strip():
                return []
            if mode == "keyword":
                return self.backend.rank(SearchQuery(text=query, filters=wanted, limit=limit))
            depth = max(limit, FUSION_DEPTH)
            rankings = self._by_meaning(query, depth, wanted)
            if mode == "hybrid":
                # Fusion scales the scores, so a match on nothing but "can" would count as much as a good one.
                words = query if isinstance(self.backend, EmbeddedBackend) else without_stop_words(query)
                rankings.append(self.backend.rank(SearchQuery(text=words, filters=wanted, limit=depth)))
            return (rankings[0] if len(rankings) == 1 else fuse_by_relative_score(rankings))[:limit]

    def explain_unknown_fields(self, names: Iterable[str]) -> list[str]:
        """A sentence for each of these fields that no document seems to have, as when a filter is misspelt."""
        with self._lock:
            sample = self.backend.rank(SearchQuery(limit=_FIELD_SAMPLE_SIZE))
            known = {"id", *(name for hit in sample for name in hit.fields)}
            unseen = [name for name in names if name not in known]
            if isinstance(self.backend, EmbeddedBackend):
                unknown = [name for name in unseen if not self.backend.index.has_field(name)]
                return [_explain_for_embedded(self.backend.index, name, known) for name in unknown]
        # A server may take a path into an object, and filter by a field that it does not store.
        return [
            f'In a sample of {len(sample)}, no document stores the field "{name}".{did_you_mean(name, known)}'
            for name in unseen
            if name.partition(".")[0] not in known
        ]

    def _by_meaning(self, query: str, limit: int, filters: Mapping[str, Sequence[str]]) -> list[list[Hit]]:
        """A ranking for each model, as the cosines of different models do not compare."""
        fields = self.backend.vectors(self._embedder.fields)
        if self._embedder.fields and not fields:
            raise LucilleError(
                f'the index has no vectors in "{self._embedder.fields[0]}": run the config, and if they are shorter '
                f"than {MIN_VECTOR_LENGTH} numbers, name the field in indexer.vectorFields"
            )
        if not (models := self._embedder.models(fields)):
            advice = "search with the config that made it, or " if fields else ""
            raise LucilleError(
                f"the index has no vectors of a known model: {advice}add the stage Embed to the pipeline and run it"
            )
        rankings = []
        for model, own_fields in models.items():
            vector = self._embedder.embed(query, model)
            hits = []
            for field in own_fields:
                question = SearchQuery(vector=vector, vector_field=field.name, filters=filters, limit=limit)
                hits += self.backend.rank(question, field)
            rankings.append(fuse_by_score(hits))
        return rankings

    def _by_plugin(self, mode: str, query: str, limit: int, filters: Mapping[str, Sequence[str]]) -> list[Hit]:
        if (search := plugin_modes().get(mode)) is None:
            raise LucilleError(f'there is no mode "{mode}"; the modes are {", ".join([*MODES, *plugin_modes()])}')
        if filters or not isinstance(self.backend, EmbeddedBackend):
            raise LucilleError(f'the mode "{mode}" is from a plugin, and searches only an embedded index, unfiltered')
        return list(search(self.backend.index, query, limit))


def open_index(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, str] | None = None
) -> SearchIndex:
    """Opens the index of a config, which is a file or a dict, or an embedded index's file. It writes nothing.

        with lucille.open_index("lucille.conf") as index:
            hits = index.search("how do tides work?", mode="hybrid", filters={"year": 2025})

    A model is loaded by the first search that needs it, and kept. `overrides` are as with `-D`.
    """
    with contextlib.ExitStack() as resources:
        if embedded := _open_file(source):
            backend: Backend = EmbeddedBackend(resources.enter_context(embedded))
            if overrides:
                raise LucilleError(f"{source} is an index, and only a config's values can be overridden")
            embedder = QuestionEmbedder([], Environment())
        else:
            from lucille.config.loading import load_run_config  # A search of a file need not wait for the parser.

            config = load_run_config(source, overrides, needs_connectors=False)
            indexer = config.indexer.build(config.environment)
            resources.callback(release, indexer)
            backend = _backend_of(indexer, resources)
            used = [connector.pipeline for connector in config.connectors if connector.pipeline]
            stages = [stage for pipeline in used or config.pipelines.values() for stage in pipeline.stages.values()]
            embedder = QuestionEmbedder(stages, config.environment)
        resources.callback(embedder.close)
        return SearchIndex(backend, embedder, resources.pop_all())


def plugin_modes() -> dict[str, Any]:
    """The modes that plugins add."""
    return {name: mode for modes in HookCaller()("lucille_search_modes") for name, mode in (modes or {}).items()}


def _explain_for_embedded(index: EmbeddedIndex, name: str, known: set[str]) -> str:
    outer, dot, _ = name.partition(".")
    if dot and (outer in known or index.has_field(outer)):
        return f'The embedded index cannot filter by a path into "{outer}". Copy "{name}" to a field of its own.'
    return f'No document has the field "{name}".{did_you_mean(name, known)}'


def _open_file(source: str | os.PathLike[str] | Mapping[str, Any]) -> EmbeddedIndex | None:
    """The embedded index at a path, or None for a config."""
    if isinstance(source, Mapping) or Path(source).suffix.lower() in _CONFIG_SUFFIXES:
        return None
    try:
        return EmbeddedIndex(source)
    except NotADatabaseError:
        if Path(source).suffix.lower() in _INDEX_SUFFIXES:
            raise
        return None


def _backend_of(indexer: Indexer, resources: contextlib.ExitStack) -> Backend:
    if indexer.config_key == "sqlite":  # The embedded index itself knows more than an indexer can be asked.
        return EmbeddedBackend(resources.enter_context(EmbeddedIndex(indexer.target())))
    if type(indexer).search is Indexer.search:
        raise LucilleError(
            f"{type(indexer).__name__} cannot search. The embedded index, OpenSearch, Elasticsearch, Solr and "
            "PostgreSQL can"
        )
    indexer.start()
    resources.callback(indexer.stop)
    return IndexerBackend(indexer)
