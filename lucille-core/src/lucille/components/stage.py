"""The base class of stages."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationInfo, field_validator

from lucille.components.conditions import Condition
from lucille.components.lane_component import LaneComponent
from lucille.components.rate_limit import Rate, RateLimiter
from lucille.components.records import Rejected
from lucille.components.settings import setting
from lucille.document import Document
from lucille.errors import StageError

Children = Iterable[Document | Rejected] | None


class Stage(LaneComponent):
    """One step of a pipeline. It changes documents in place, and may yield children.

    Each lane has its own instance, which one thread starts, calls and stops. A stage never sees a document that is
    dropped or skipped, or that does not meet its conditions.

    With a `concurrency` above 1, that many threads call the instance at once. If `process_document` or `process_batch`
    is `async def`, the calls are tasks on one event loop instead, and `start` and `stop` may be `async def` too.
    """

    entry_point_group: ClassVar[str] = "lucille.stages"
    may_be_async: ClassVar[tuple[str, ...]] = ("process_document", "process_batch", "start", "stop")
    limits_own_rate: ClassVar[bool] = False
    """True if it calls `self.rate_limiter.wait()` before each request, so that `rateLimit` counts just those."""
    rate_limiter = RateLimiter()

    name: str = ""
    """Its name in logs, metrics and failures. The default is `stage_<position>`."""
    enabled: bool = True
    """False leaves the stage out of the pipeline."""
    conditions: list[Condition] = []
    """Tests that a document must pass for the stage to apply."""
    condition_policy: str = "all"
    """Whether `all` conditions must hold, or `any`."""
    concurrency: int = setting(1, ge=1, le=1024, tuning=True)
    """How many calls each lane keeps in flight, for a stage that waits for a service. Results keep their order."""
    rate_limit: Rate | None = setting(None, tuning=True)
    """The most calls of all lanes together, evenly spaced, such as `"600/m"` or `"5/s"`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in ("start", "stop"):
            if inspect.iscoroutinefunction(getattr(cls, name)) and _processes(cls) and not is_async(cls):
                raise TypeError(
                    f"{cls.__name__}.{name} is async, but nothing awaits it: "
                    "make process_document or process_batch async too"
                )

    @field_validator("condition_policy")
    @classmethod
    def _check_policy(cls, policy: str, info: ValidationInfo) -> str:
        # Java looks at the policy only where there are conditions.
        if info.data.get("conditions") and policy.lower() not in ("all", "any"):
            raise ValueError('must be "all" or "any"')
        return policy

    def start(self) -> Awaitable[None] | None:
        """Takes resources: files, clients, models. An error here ends the run before anything is published."""
        return None

    def stop(self) -> Awaitable[None] | None:
        """Frees what `start` took. It is called whenever `start` returned, however the run ends."""
        return None

    def process_document(self, doc: Document) -> Children | Awaitable[Children] | AsyncIterable[Document | Rejected]:
        """Changes the document. What it yields or returns are children, which go through the later stages.

        If it raises, this document fails and the others go on. A `Rejected` is a child that could not be made.
        `StageError(..., fatal=True)` ends the run instead, with the rest pending.
        """
        if type(self).process_batch is Stage.process_batch:
            raise NotImplementedError(f"{type(self).__name__} must define process_document or process_batch")
        result = self.process_batch([doc])
        if inspect.isawaitable(result):
            return _awaiting_nothing(result)
        refuse_batch_result(result)
        return None

    def process_batch(self, docs: Sequence[Document]) -> Awaitable[None] | None:
        """Changes many documents at once. Define it where a model or a service is cheaper by the batch.

        Change no document until all results are in: if it raises, the batch is halved until the document to blame is
        alone. That one goes to `process_document`, which by default calls this with a batch of one.
        """
        for doc in docs:
            self.process_document(doc)
        return None

    def documents_per_call(self) -> int:
        """The most documents in one call of `process_batch` where calls overlap, so that a long batch makes several."""
        return 128

    def local_files(self) -> Sequence[Path]:
        """The files that it writes, which a source of the same run then leaves out."""
        return ()

    def fingerprint(self) -> str | bytes | None:
        """Whatever decides the results besides the settings, such as a hash of a file that the stage reads.

        Sync redoes documents when it changes. It is called on a stage that is not started.
        """
        return None


def takes_batches(stage: type[Stage]) -> bool:
    """Whether a stage defines `process_batch`."""
    return stage.process_batch is not Stage.process_batch


def takes_documents(stage: type[Stage]) -> bool:
    """Whether a stage defines `process_document`."""
    return stage.process_document is not Stage.process_document


def is_async(stage: type[Stage]) -> bool:
    """Whether a stage's calls need an event loop."""
    methods: list[Callable[..., object]] = [stage.process_document, stage.process_batch]
    methods += [inspect.unwrap(method) for method in methods]
    return any(inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method) for method in methods)


def refuse_batch_result(result: object) -> None:
    """Ends the run if `process_batch` returned something, as that would be ignored for every document."""
    if result is not None:
        raise StageError(
            f"process_batch returned a {type(result).__name__}, which would be ignored. Change the documents in place "
            "and return nothing; to make children, yield them from process_document",
            fatal=True,
        )


async def _awaiting_nothing(result: Awaitable[object]) -> None:
    refuse_batch_result(await result)


def _processes(stage: type[Stage]) -> bool:
    return takes_batches(stage) or takes_documents(stage)
