"""Stages made of the functions that were given to `lucille.ingest`."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from lucille.components.settings import setting
from lucille.components.stage import Stage
from lucille.document import Document
from lucille.ingestion.fingerprint import FunctionDigest


class _CallsFunction(Stage):
    # A function's repr holds its address, which would make each run's fingerprint another.
    function: Callable[[Document], Any] = setting(repr=False)

    def fingerprint(self) -> str:
        return FunctionDigest(self.function, self.context.fingerprint_code).hexdigest()


class FunctionStage(_CallsFunction):
    """Calls a function, which may yield or return children."""

    def process_document(self, doc: Document) -> Iterable[Document] | None:
        result = self.function(doc)
        return None if result is doc else result


class AsyncFunctionStage(_CallsFunction):
    """Awaits a function, so that the calls for several documents overlap."""

    concurrency: int = setting(16, ge=1, le=1024, tuning=True)

    async def process_document(self, doc: Document) -> Iterable[Document] | None:
        call = self.function(doc)
        result: Any = [child async for child in call] if inspect.isasyncgen(call) else await call
        return None if result is doc else result


def function_stage(function: Callable[[Document], Any], name: str) -> Stage:
    inner: Any = function
    while isinstance(inner, partial):
        inner = inner.func
    is_async = any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in (inner, type(inner).__call__)
    )
    return (AsyncFunctionStage if is_async else FunctionStage)(function=function, name=name)
