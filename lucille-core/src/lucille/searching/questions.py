"""Embedding a question as the pipeline embedded the documents."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from lucille.components.search import EmbeddingStage
from lucille.components.stage import Stage
from lucille.errors import ConfigError, LucilleError
from lucille.plugins.context import Blueprint, release
from lucille.plugins.environment import Environment
from lucille.searching.backends import Vectors


class Model(NamedTuple):
    """A way to embed. Cosines compare only among vectors of one Model."""

    stage: int | None
    """The position of a config's stage, or None for the stage Embed with no settings of its own."""
    name: str | None


class QuestionEmbedder:
    """Finds the stage that made each field's vectors, and keeps its model loaded until it is closed."""

    def __init__(self, stages: Sequence[Blueprint[Stage]], environment: Environment) -> None:
        self._environment = environment
        self._resources = contextlib.ExitStack()
        self._stages = [self._build(stage) for stage in stages if hasattr(stage.cls, "query_embedder")]
        self._functions: dict[Model, Callable[[str], Sequence[float]]] = {}
        self.fields = list(dict.fromkeys(stage.dest for stage in self._stages))
        """The fields that the stages write."""

    def close(self) -> None:
        self._functions.clear()
        self._resources.close()

    def models(self, fields: Sequence[Vectors]) -> dict[Model, list[Vectors]]:
        """The fields that can be searched, by model."""
        models: dict[Model, list[Vectors]] = {}
        for field in fields:
            if (stage := self._stage_of(field, fields)) is not None or field.model:
                same_name = (model for model in models if field.model and model.name == field.model)
                models.setdefault(next(same_name, Model(stage, field.model)), []).append(field)
        return models

    def embed(self, question: str, model: Model) -> Sequence[float]:
        if model not in self._functions:
            stage = self._plain_embed(model) if model.stage is None else self._stages[model.stage]
            self._functions[model] = self._resources.enter_context(stage.query_embedder(model.name))
        return self._functions[model](question)

    def _stage_of(self, field: Vectors, fields: Sequence[Vectors]) -> int | None:
        for position, stage in enumerate(self._stages):
            if stage.dest == field.name:
                return position
        was_renamed = len(self._stages) == len(fields) == 1
        return 0 if was_renamed else None

    def _plain_embed(self, model: Model) -> EmbeddingStage:
        try:
            return self._build(Blueprint.parse(Stage, {"class": "Embed", "source": "text"}, self._environment))
        except ConfigError as error:
            raise LucilleError(
                f'the index has vectors of the model "{model.name}": {error.problems[0].message}'
            ) from None

    def _build(self, blueprint: Blueprint[Stage]) -> EmbeddingStage:
        stage = blueprint.build(self._environment)
        self._resources.callback(release, stage)
        return cast(EmbeddingStage, stage)
