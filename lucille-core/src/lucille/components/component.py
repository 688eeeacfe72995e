"""What stages, connectors, indexers, file handlers and storages have in common."""

import inspect
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic.alias_generators import to_snake

from lucille.components.settings import Settings, setting
from lucille.errors import LucilleError

if TYPE_CHECKING:
    from lucille.components.context import Context

_RESULT_IS_NOT_READ = frozenset(
    "abandon_rebuild check close commit execute finish finish_rebuild move post_execute pre_execute prepare "  # noqa: SIM905
    "process_batch start stop validate_connection write_mark".split()
)
_OTHER_NAMES = {
    "start": ["pre_execute"],
    "stop": ["close"],
    "close": ["stop"],
    "close_connection": ["stop"],
    "pre_execute": ["start"],
    "post_execute": ["stop"],
    "init": ["start"],
    "shutdown": ["stop"],
    "process_file": ["read"],
    "process_file_and_publish": ["read"],
    "get_input_stream": ["open"],
}
"""Names that Java Lucille or another kind of component has, and the methods that they may stand for."""


class Component(Settings):
    """A part of a run, described by its settings. Constructing one validates it and touches nothing."""

    entry_point_group: ClassVar[str]
    may_be_async: ClassVar[tuple[str, ...]] = ()
    """The methods that Lucille awaits if they are `async def`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _refuse_methods_that_never_run(cls)

    @property
    def context(self) -> "Context":
        """What the framework offers: the run's id, a logger, files and more. It is set before `check` is called."""
        try:
            return self._context
        except AttributeError:
            raise LucilleError(
                f"{type(self).__name__} has no context yet: use it in check() or later. "
                "In a test, lucille_testing.attach_context() gives it one"
            ) from None

    @context.setter
    def context(self, context: "Context") -> None:
        self._context = context

    def check(self) -> None:
        """Makes the checks that need `self.context`, raising ConfigError. Like construction, it touches nothing.

        Every instance is checked once, before it is started, so nested components may be created here.
        """


def _refuse_methods_that_never_run(cls: type[Component]) -> None:
    """Refuses a class with a method that Lucille would pass over, so that the run would succeed with nothing done."""
    kinds = [base for base in cls.__mro__[1:] if "entry_point_group" in vars(base) or base is Component]
    known = {name for kind in kinds for name, value in vars(kind).items() if inspect.isfunction(value)}
    for name, method in vars(cls).items():
        if not inspect.isfunction(method) or name.startswith("_"):
            continue
        if name in known:
            _refuse_coroutine_or_generator(cls, name, method)
        elif (meant := _method_meant(name, known)) and not _is_used(cls, name):
            raise TypeError(
                f"{cls.__name__}.{name} would never be called: name it {meant}, or _{name} if it is a helper"
            )


def _refuse_coroutine_or_generator(cls: type[Component], name: str, method: object) -> None:
    is_async = inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method)
    if is_async and name not in cls.may_be_async:
        raise TypeError(f"{cls.__name__}.{name} is async, but nothing awaits it: call asyncio.run() in a plain def")
    yields = inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method)
    if yields and name in _RESULT_IS_NOT_READ:
        advice = "call publisher.publish(doc) instead" if name == "execute" else "it must be a plain method"
        raise TypeError(f"{cls.__name__}.{name} yields, but nothing iterates over it: {advice}")


def _method_meant(name: str, known: set[str]) -> str | None:
    """The method of this kind of component that a name from Java, or from another kind, stands for."""
    snake = to_snake(name)
    return next((each for each in (snake, *_OTHER_NAMES.get(snake, ())) if each in known), None)


def _is_used(cls: type, name: str) -> bool:
    """Whether the class or a base mentions the name, as in `self.close()`, so that it is a helper of its own."""
    if any(name in vars(base) for base in cls.__mro__[1:]):
        return True
    methods = [inspect.unwrap(each) for base in cls.__mro__ for each in vars(base).values() if inspect.isfunction(each)]
    codes = [method.__code__ for method in methods if not method.__module__.startswith("lucille.components.")]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    return any(name in code.co_names for code in codes if code.co_name != name)


class ReadsFiles(Settings):
    """A mixin for a component that calls `context.open`. It accepts storage blocks, such as `s3 {}`, and a fetcher."""

    fetcher_class: str | None = None
    """Import path of a `lucille.Fetcher` that opens locations in place of the storages."""
    storages: dict[str, dict[str, Any]] = setting({}, repr=False)
    """The storage blocks by name. In a config they stand beside the other settings."""
