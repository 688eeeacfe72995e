"""Classes whose annotated attributes are settings."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, dataclass_transform, get_args, get_origin

import pydantic
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic_core import ArgsKwargs

from lucille.components.coercion import coerce
from lucille.components.problems import explain, unknown_key
from lucille.document import check_writable
from lucille.errors import ConfigError

FieldName = Annotated[str, pydantic.AfterValidator(check_writable)]
"""The type of a setting that names a field to write or remove: reserved and empty names are refused."""

F = TypeVar("F", bound=Callable[..., Any])

_CONFIG = pydantic.ConfigDict(
    alias_generator=to_camel,
    validate_by_name=True,
    arbitrary_types_allowed=True,
    hide_input_in_errors=True,
    defer_build=True,
)


def setting(
    default: Any = ..., *, key: str | None = None, tuning: bool = False, writes: bool = False, **constraints: Any
) -> Any:
    """Declares a setting whose config key is not the camelCase of its name, or which has limits.

    `constraints` are those of `pydantic.Field`, such as `ge=1` or `min_length=1`. Without a default it is required.
    `tuning` marks one that has no bearing on the documents, such as a timeout: sync redoes nothing when it changes.
    `writes` marks one that makes a stage or a connector write somewhere as it works: a preview or a plan leaves it out.
    """
    if marks := {mark: True for mark, given in {"tuning": tuning, "writes": writes}.items() if given}:
        constraints["json_schema_extra"] = marks
    if key is not None:
        constraints["alias"] = key
    if type(default).__hash__ is None:
        return pydantic.Field(default_factory=functools.partial(copy.deepcopy, default), **constraints)
    return pydantic.Field(default, **constraints)


def _with_signature(function: F) -> F:
    """Notes a validator's signature, which pydantic would otherwise work out again for each setting of each class."""
    function.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return function


@dataclass_transform(kw_only_default=True, eq_default=False)
class Settings:
    """A block of settings: each annotated attribute is one, and constructing the class validates them.

    Check how settings go together in `__post_init__`, and raise ConfigError. What is worked out from them goes
    in attributes that the class does not annotate.
    """

    __pydantic_fields__: ClassVar[dict[str, FieldInfo]]
    __pydantic_complete__: ClassVar[bool]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        names = _declared_settings(cls)
        _refuse_traps(cls, names)
        for name in names:
            if type(default := vars(cls).get(name)).__hash__ is None:
                setattr(cls, name, setting(default))
        pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False, config=_CONFIG)
        cls.__init__ = _construct  # type: ignore[method-assign, assignment]

    @classmethod
    def from_config(cls, block: Mapping[str, Any]) -> Self:
        """Builds the settings from a config block, whose keys are in camelCase.

        Raises ConfigError with every problem.
        """
        return cls.__new__(cls)._validate(dict(block))

    @classmethod
    def setting_fields(cls) -> dict[str, FieldInfo]:
        """The settings by attribute name. A field's `alias` is its config key."""
        if not pydantic.dataclasses.is_pydantic_dataclass(cls):
            return {}
        if not cls.__pydantic_complete__:
            _build_validator(cls)  # type: ignore[arg-type]
        return cls.__pydantic_fields__

    @classmethod
    def keys_marked(cls, mark: Literal["tuning", "writes"]) -> list[str]:
        """The config keys of the settings that `setting` gave this mark."""
        return [
            field.alias or name
            for name, field in cls.setting_fields().items()
            if isinstance(field.json_schema_extra, dict) and field.json_schema_extra.get(mark)
        ]

    def __post_init__(self) -> None:
        """Called once the settings are valid."""

    def __getstate__(self) -> dict[str, Any]:
        # A copy or a pickle holds the settings alone, and works out the rest anew.
        return {name: getattr(self, name) for name in getattr(self, "__dataclass_fields__", ()) if name in vars(self)}

    def __setstate__(self, settings: dict[str, Any]) -> None:
        vars(self).update(settings)
        self.__post_init__()

    def __repr__(self) -> str:
        shown = (name for name, field in self.setting_fields().items() if field.repr)
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def _validate(self, given: dict[str, Any] | ArgsKwargs) -> Self:
        self.setting_fields()
        try:
            self.__pydantic_validator__.validate_python(given, self_instance=self)  # type: ignore[attr-defined]
        except pydantic.ValidationError as error:
            raise ConfigError(explain(error)) from None
        return self

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _check_keys(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Takes null as absent, and reports unknown keys together with the block's other problems."""
        fields = cls.setting_fields()
        if isinstance(given, dict):
            known = [field.alias or name for name, field in fields.items()]
            given = {key: value for key, value in given.items() if value is not None}
            problems = [unknown_key(key, known) for key in given if key not in known and given[key] != {}]
            given = {key: value for key, value in given.items() if key in known}
        else:
            known = [*fields, *(field.alias or name for name, field in fields.items())]
            problems = [unknown_key(key, fields) for key in getattr(given, "kwargs", None) or () if key not in known]
        try:
            instance = validate(given)
        except pydantic.ValidationError as error:
            raise ConfigError([*problems, *explain(error)]) from None
        if problems:
            raise ConfigError(problems)
        return instance

    @pydantic.field_validator("*", mode="before")
    @classmethod
    @_with_signature
    def _coerce(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        return coerce(value, cls.__pydantic_fields__[str(info.field_name)].annotation)


def _build_validator(cls: type[Settings], holders: tuple[type, ...] = ()) -> None:
    """Builds a class's pydantic validator, which is left until first use to keep imports fast.

    `holders` are the classes that wait for this one.
    """
    # pydantic reuses the schema of a nested block that is built, such as that of every stage's `conditions`.
    for field in cls.__pydantic_fields__.values():
        for block in _blocks_in(field.annotation):
            if not block.__pydantic_complete__ and block not in (cls, *holders):
                _build_validator(block, (cls, *holders))
    pydantic.dataclasses.rebuild_dataclass(cls, _parent_namespace_depth=0)  # type: ignore[arg-type]
    cls.__init__ = _construct  # type: ignore[method-assign, assignment]  # pydantic has put its own back.


def _blocks_in(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings) and annotation is not Settings:
        yield annotation
    for argument in get_args(annotation):
        yield from _blocks_in(argument)


def _declared_settings(cls: type) -> list[str]:
    def is_class_variable(annotation: Any) -> bool:
        return (
            "ClassVar" in annotation
            if isinstance(annotation, str)
            else ClassVar in (annotation, get_origin(annotation))
        )

    return [name for name, annotation in inspect.get_annotations(cls).items() if not is_class_variable(annotation)]


def _refuse_traps(cls: type, names: list[str]) -> None:
    if "__init__" in vars(cls):
        raise TypeError(
            f"{cls.__name__} must not define __init__: declare its settings as annotated attributes, "
            "check them in __post_init__(), and take resources in start()"
        )
    inherited = {
        field.name for base in cls.__mro__[1:] if dataclasses.is_dataclass(base) for field in dataclasses.fields(base)
    }
    for name in names:
        if name.startswith("_"):
            raise TypeError(
                f"{cls.__name__}.{name} is annotated, which would make it a setting: "
                f"assign self.{name} in __post_init__() or start() instead"
            )
        if name not in inherited and any(hasattr(base, name) for base in cls.__bases__):
            raise TypeError(
                f"{cls.__name__}.{name} would hide the `{name}` of its base class. "
                "If it is a setting, rename the attribute and "
                f'keep the config key with setting(key="{to_camel(name)}"); if not, remove the annotation'
            )
    for name in (inherited & vars(cls).keys()).difference(names):
        raise TypeError(f"{cls.__name__}.{name} is an inherited setting: annotate it to give it another default")


def _construct(self: Settings, **settings: Any) -> None:
    self._validate(ArgsKwargs((), settings))
