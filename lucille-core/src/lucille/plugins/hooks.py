"""The hooks: what a plugin can add that is not a component.

A plugin names a module under the entry point group `lucille`, and marks its functions with `lucille.hookimpl`. A
function takes only the arguments that it wants. The module is imported by every command, so it must import nothing
heavy at its top. pluggy makes the calls, so `tryfirst`, `trylast` and `wrapper` work as they do in pytest.
"""

import functools
import inspect
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

from lucille.errors import ConfigError, describe_error
from lucille.log_masking import masked_logger
from lucille.plugins.registry import installed

if TYPE_CHECKING:
    import click

    from lucille.results import ConnectorResult, FailedDocument, RunResult

log = masked_logger("lucille")
hookspec = pluggy.HookspecMarker("lucille")
hookimpl = pluggy.HookimplMarker("lucille")


class Hooks:
    """The specification of each hook."""

    @hookspec
    def lucille_commands(self) -> "list[click.Command]":
        """Returns commands to add to `lucille`."""
        raise NotImplementedError

    @hookspec
    def lucille_search_modes(self) -> Mapping[str, Callable[..., Any]]:
        """Returns modes for `lucille search --mode`, each a function `(index, query, limit) -> list[Hit]`."""
        raise NotImplementedError

    @hookspec
    def lucille_check_config(self, config: Mapping[str, Any]) -> ConfigError | None:
        """Returns or raises what is wrong with a top-level block of the plugin's own, with paths from the root."""

    @hookspec
    def lucille_staying_up(self, config: Mapping[str, Any]) -> None:
        """Is called when this process is about to make one run after another, as under `lucille run --watch`.

        It then does so until it ends.
        """

    @hookspec
    def lucille_run_started(self, run_id: str, config: Mapping[str, Any]) -> None:
        """Is called once the config is valid, and the first connector is about to run."""

    @hookspec
    def lucille_run_progress(self, run_id: str, connector: "ConnectorResult") -> None:
        """Is called a few times a second, with the counts of the running connector so far."""

    @hookspec
    def lucille_document_failed(self, run_id: str, failure: "FailedDocument") -> None:
        """Is called when a document has failed, and is a dead letter."""

    @hookspec
    def lucille_run_finished(self, result: "RunResult", config: Mapping[str, Any]) -> None:
        """Is called when the run is over, however it ended."""

    @hookspec
    def lucille_service_started(self, role: str, counts: "ConnectorResult", config: Mapping[str, Any]) -> None:
        """Is called when this process becomes a `worker`, `indexer` or `worker-indexer`, which it is until it ends.

        `counts` has the name of the pipeline, and is kept up to date from another thread.
        """


class HookCaller:
    """Calls the hooks of the installed plugins, and of any `observers`. One that fails is reported and skipped."""

    def __init__(self, *observers: object) -> None:
        self._manager = _new_manager()
        for plugin in (*_installed_modules(), *observers):
            self._manager.register(_guarded_copy(plugin, self._manager))

    def __call__(self, name: str, **arguments: Any) -> list[Any]:
        """Calls a hook, and returns the results that are not None, in the order of the calls."""
        return getattr(self._manager.hook, name)(**arguments) or []


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("lucille")
    manager.add_hookspecs(Hooks)
    return manager


@functools.cache
def _installed_modules() -> list[object]:
    """The modules of hooks that can be imported, and whose functions all fit a hook."""
    modules = []
    for point in installed("lucille"):
        try:
            module = point.load()
            trial = _new_manager()
            trial.register(module)
            trial.check_pending()
        except (Exception, SystemExit) as error:
            reason = " ".join(describe_error(error).split())
            log.warning("Skipping the hooks of %s, which cannot be loaded: %s", point.module, reason)
        else:
            if module not in modules:
                modules.append(module)
    return modules


class _GuardedPlugin:
    """Holds a guarded copy of each of a plugin's hook functions."""

    def __dir__(self) -> list[str]:
        return list(vars(self))  # pluggy looks closely at each name, and every run registers the plugins anew.


def _guarded_copy(plugin: object, manager: pluggy.PluginManager) -> _GuardedPlugin:
    """A copy of a plugin whose hooks never raise. pluggy ends a call at an exception, and skips the other plugins."""
    copy = _GuardedPlugin()
    plugin_name = getattr(plugin, "__name__", type(plugin).__name__)
    for name in dir(plugin):
        if not name.startswith("__") and (options := manager.parse_hookimpl_opts(plugin, name)) is not None:
            guard = _Guard(getattr(plugin, name), options.get("specname") or name, f"{name} of {plugin_name}")
            setattr(copy, name, guard.as_function())
    return copy


class _Guard:
    """Runs one hook function until it first raises or returns the wrong thing. From then on it is skipped."""

    def __init__(self, function: Callable[..., Any], hook: str, label: str) -> None:
        self._function = function
        self._hook = hook
        self._label = label
        self._has_failed = False

    def as_function(self) -> Callable[..., Any]:
        """A function that has the original's signature and `hookimpl` options."""

        def call(*arguments: Any) -> Any:
            return self._call(arguments)

        def wrap(*arguments: Any) -> Generator[None, Any, Any]:
            return (yield from self._wrap(arguments))

        chosen: Callable[..., Any] = wrap if inspect.isgeneratorfunction(self._function) else call
        return functools.wraps(self._function)(chosen)

    def _call(self, arguments: tuple[Any, ...]) -> Any:
        if self._has_failed:
            return None
        try:
            return _checked(self._hook, self._function(*arguments))
        except (Exception, SystemExit) as error:
            return self._result_of(error)

    def _wrap(self, arguments: tuple[Any, ...]) -> Generator[None, Any, Any]:
        if self._has_failed:
            return (yield)
        wrapper = self._function(*arguments)
        try:
            next(wrapper)
        except (Exception, SystemExit) as error:
            answer = self._result_of(error)
            results = yield
        else:
            results = yield
            try:
                return _finish(wrapper, self._hook, results)
            except (Exception, SystemExit) as error:
                answer = self._result_of(error)
        return results if answer is None else [*results, answer]

    def _result_of(self, error: BaseException) -> ConfigError | None:
        """What a hook that raised counts as having returned.

        A check that raises ConfigError has given its answer. Any other error is reported, and gives None.
        """
        if isinstance(error, ConfigError) and self._hook == "lucille_check_config":
            return error
        self._has_failed = True
        log.warning("Skipping %s from now on: %s", self._label, describe_error(error))
        log.debug("The hook raised", exc_info=error)
        return None


def _finish(wrapper: Generator[None, Any, Any], hook: str, results: list[Any]) -> list[Any]:
    """Runs the second half of a wrapper, and returns its results."""
    try:
        wrapper.send(results)
    except StopIteration as returned:
        return [_checked(hook, each) for each in returned.value or ()]
    raise TypeError("a wrapper must yield only once")


def _checked(hook: str, result: Any) -> Any:
    """A hook's result, checked. Raises TypeError for one that the hook's caller could not use."""
    if result is None:
        return None
    if hook == "lucille_commands":
        import click  # Only the command line calls this hook.

        result = list(result) if isinstance(result, Iterable) else result
        if not (isinstance(result, list) and all(isinstance(each, click.Command) for each in result)):
            raise TypeError("it must return a list of click commands")
    if hook == "lucille_search_modes" and not isinstance(result, Mapping):
        raise TypeError("it must return a dict of functions, by the mode's name")
    if hook == "lucille_check_config" and result and not isinstance(result, ConfigError):
        raise TypeError("it must return a ConfigError or None")
    return result
