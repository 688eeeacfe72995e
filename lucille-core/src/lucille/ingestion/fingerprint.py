"""A digest of what a function does, so that sync redoes the documents when that changes."""

import dis
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import pairwise
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

_VALUES = (NoneType, str, bytes, int, float, Decimal, date, time, timedelta, Enum, PurePath)
_COLLECTING_METHODS = frozenset({"add", "append", "extend"})


class FunctionDigest:
    """Covers a function's code, and the plain values, functions and modules that it refers to.

    It works from bytecode, since a notebook has no source file, and since the script that holds the function may hold
    the documents too. Any other object, such as a model or a client, counts only by its class.
    """

    def __init__(self, function: Callable[..., Any], source_of: Callable[[object], str | None]) -> None:
        self._source_of = source_of
        self._hash = hashlib.sha256()
        self._seen: dict[int, object] = {}
        self._add_callable(function)

    def hexdigest(self) -> str:
        return self._hash.hexdigest()

    def _add_callable(self, function: Any) -> None:
        """Adds the stage's own function, wherever that was defined."""
        if isinstance(function, partial):
            self._add_callable(function.func)
            self._add([function.args, function.keywords], None)
        elif isinstance(function, FunctionType):
            self._add(function, function.__module__)
        else:
            owner = function.__self__ if isinstance(function, MethodType) else function
            method = function.__func__ if isinstance(function, MethodType) else type(function).__call__
            self._add([method, type(owner), getattr(owner, "__dict__", None)], type(owner).__module__)

    def _add(self, value: Any, home: str | None) -> None:
        """Adds a value that a function of the module `home` refers to."""
        if isinstance(value, _VALUES):
            self._write(repr(value))
            return
        if id(value) in self._seen and not isinstance(value, tuple):
            return
        self._seen[id(value)] = value
        self._write(type(value).__qualname__)
        if isinstance(value, FunctionType) and value.__module__ == home:
            self._add([value.__code__, value.__defaults__, value.__kwdefaults__, _variables_read(value)], home)
            if any(step.opname == "IMPORT_NAME" for step in _instructions(value.__code__)):
                self._write(self._source_of(value) or "")
        elif isinstance(value, FunctionType | ModuleType | type):
            self._write(f"{value.__name__} {self._source_of(value)}")
        else:
            for part in _parts(value):
                self._add(part, home)

    def _write(self, text: str) -> None:
        self._hash.update(f"{len(text)} {text}".encode(errors="surrogatepass"))


def _parts(value: Any) -> list[Any]:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return [len(value), *value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if callable(value):  # A decorator such as `cache` wraps a function, and a method has one.
        return [inspect.getattr_static(value, "__wrapped__", None), getattr(value, "__func__", None)]
    return []


def _variables_read(function: FunctionType) -> dict[str, Any]:
    """The globals and enclosing variables that a function uses, but for those in which it collects or counts."""
    steps = list(_instructions(function.__code__))
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    variables = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            variables[name] = cell.cell_contents
    for step, following in pairwise(steps):
        is_collected_in = following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in _COLLECTING_METHODS
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF") or (
            step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
            and is_collected_in
            and isinstance(variables.get(step.argval), list | set)
        ):
            variables.pop(step.argval, None)
    return variables


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
