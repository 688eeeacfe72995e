"""A config as it was written: statements in order, with nothing merged or substituted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lucille.config.hocon.config_trees import from_config_tree, is_config_tree
from lucille.config.hocon.limits import MAX_DEPTH
from lucille.errors import ConfigError, Origin, Problem


@dataclass(slots=True)
class Scalar:
    value: Any
    text: str
    """What it adds to a concatenation."""
    bare: bool = False
    """Whether it is a string without quotes."""


@dataclass(slots=True)
class Substitution:
    path: tuple[str, ...]
    optional: bool
    origin: Origin


@dataclass(slots=True)
class Concatenation:
    parts: list["Node"]


@dataclass(slots=True)
class Append:
    """The right side of `+=`."""

    item: "Node"


@dataclass(slots=True)
class Array:
    items: list[tuple["Node", Origin | None]]


@dataclass(slots=True)
class Field:
    key: str
    value: "Node"
    origin: Origin | None


@dataclass(slots=True)
class Include:
    kind: str
    """`file`, `classpath`, `url`, or empty for a plain name."""
    name: str
    required: bool
    origin: Origin
    contents: list["Block"] = field(default_factory=list)
    """The files that it names, once they are read."""


@dataclass(slots=True)
class Block:
    statements: list[Field | Include]
    is_override: bool = False
    """Whether keys that are numbers address the elements of a list below it."""


Node = Scalar | Substitution | Concatenation | Append | Array | Block


def refusal(message: str, origin: Origin | None) -> ConfigError:
    """The error for one problem. Messages may name keys and files but never values, which can be secrets."""
    return ConfigError([Problem(message, origin=origin)])


def from_python(value: Any, depth: int = 0) -> Node:
    """The statements for a Python value. Dicts and lists become blocks and arrays, and all else stays as it is."""
    if depth > MAX_DEPTH:
        raise refusal(f"the config nests more than {MAX_DEPTH} levels deep, or contains itself", None)
    if is_config_tree(value):
        value = from_config_tree(value)
    if isinstance(value, Mapping):
        return Block([Field(key, from_python(item, depth + 1), None) for key, item in value.items()])
    if type(value) in (list, tuple):
        return Array([(from_python(item, depth + 1), None) for item in value])
    return Scalar(value, "")
