"""One component at a time, without a run around it."""

import functools
import os
import uuid
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

from lucille import Component, Document, IndexingOptions, Rejected, Stage, StageError
from lucille.provisional import (
    RUN_ID,
    Blueprint,
    Environment,
    EventLoopThread,
    compile_conditions,
    is_async,
    read_source,
)

C = TypeVar("C", bound=Component)
S = TypeVar("S", bound=Stage)


def attach_context(component: C, config: Mapping[str, Any] | None = None, *, appending: bool = False) -> C:
    """Gives a component the context that a run would, and checks it. `config` stands for the run's whole config."""
    config = config or {}
    indexing = IndexingOptions.from_config(config.get("indexer", {}))
    environment = Environment(run_id=str(uuid.uuid4()), config=config, indexing=indexing, appending=appending)
    return Blueprint(type(component), instance=component).build(environment)


@overload
def start_stage(stage: type[S], conf: str | os.PathLike[str] | None = None, /, **settings: Any) -> S: ...
@overload
def start_stage(stage: str | os.PathLike[str] | Mapping[str, Any], /, **settings: Any) -> Stage: ...
def start_stage(stage: Any, conf: str | os.PathLike[str] | None = None, /, **settings: Any) -> Stage:
    """A started stage, which the test gives to `stop_stage` if it holds resources.

    Give a class with settings or with a `.conf` file of them, or else a file or a dict that has a `class`.
    """
    if isinstance(stage, type) and conf is None:
        started: Stage = attach_context(stage(**settings))
    else:
        source, path = read_source(conf or stage)
        environment = Environment(run_id=str(uuid.uuid4()), config_folder=path.parent if path else None)
        blueprint = Blueprint.parse(Stage, {**source.values, **({"class": stage} if conf else {})}, environment)
        keys = {name: field.alias or name for name, field in blueprint.cls.setting_fields().items()}
        block = {**blueprint.block, **{keys.get(name, name): value for name, value in settings.items()}}
        started = Blueprint(blueprint.cls, block).build(environment)
    _call(started, started.start)
    return started


def process(stage: Stage, doc: Document) -> list[Document]:
    """Applies a started stage to a document, in place, if its conditions hold. Returns the children.

    What the stage raises is raised here, as is a child that it rejects.
    """
    applies = compile_conditions(stage.conditions, stage.condition_policy, stage.context)
    if doc.dropped or doc.skipped or (applies is not None and not applies(doc.fields)):
        return []
    children = []
    for child in _children(stage, doc):
        if isinstance(child, Rejected):
            raise StageError(child.reason)
        if doc.run_id is not None:
            child.fields.setdefault(RUN_ID, doc.run_id)
        children.append(child)
    return children


def start_instance(stage: S) -> S:
    """Gives a stage that is already constructed its context, and starts it."""
    _call(stage, attach_context(stage).start)
    return stage


def stop_stage(stage: Stage) -> None:
    """Stops a started stage, and awaits that if it is async."""
    _call(stage, stage.stop)


def _children(stage: Stage, doc: Document) -> Iterable[Any]:
    result = _call(stage, lambda: stage.process_document(doc))
    if isinstance(result, AsyncIterable):
        result = _call(stage, lambda: _gather(result))
    return result or ()


async def _gather(children: AsyncIterable[Any]) -> list[Any]:
    return [child async for child in children]


def _call(stage: Stage, function: Callable[[], Any]) -> Any:
    return _event_loop().call(function) if is_async(type(stage)) else function()


@functools.cache
def _event_loop() -> EventLoopThread:
    return EventLoopThread()
