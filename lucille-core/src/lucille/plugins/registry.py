"""Finding a class by the name that a config gives. Nothing is imported until it is named."""

import functools
import importlib
import logging
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lucille.components.problems import did_you_mean
from lucille.errors import ConfigError, describe_error
from lucille.plugins.catalog import PLUGIN_OF, install_advice

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint, EntryPoints

JAVA_PACKAGE = "com.kmwllc.lucille."
_config_folders: set[str] = set()


@functools.cache
def _all_entry_points() -> "EntryPoints":
    from importlib.metadata import EntryPoints, distributions  # Lanes mostly do without this slow import.

    found = (point for dist in distributions() for point in dist.entry_points if point.group.startswith("lucille"))
    return EntryPoints({(point.group, point.name, point.value): point for point in found}.values())


def installed(group: str) -> list["EntryPoint"]:
    """The entry points of a group, the core's first."""
    points = [point for point in _all_entry_points() if point.group == group]
    return sorted(points, key=lambda point: (not _is_core(point), point.name, point.value))


def distribution_of(point: "EntryPoint") -> str:
    return point.dist.name if point.dist else point.module


def find_class(base: type, name: str, folder: Path | None = None, *, group: str | None = None) -> Any:
    """Resolves a short name, `distribution:Name`, a Java name or an import path to a subclass of `base`."""
    group = group or getattr(base, "entry_point_group", "")
    if name.startswith(JAVA_PACKAGE):
        name = name.rpartition(".")[2]
    found = _import_path(name, folder) if "." in name else _load_entry_point(group, name, base.__name__)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ConfigError(f'"{name}" is not a subclass of lucille.{base.__name__}')
    return found


def loadable(base: Any) -> dict[str, Any]:
    """The installed classes of a kind, by name. One that cannot be imported is reported and left out."""
    classes: dict[str, Any] = {}
    for point in installed(base.entry_point_group):
        try:
            classes.setdefault(point.name, find_class(base, f"{distribution_of(point)}:{point.name}"))
        except ConfigError as error:
            logging.getLogger("lucille").warning("Left out: %s", error)
    return classes


def _is_core(point: "EntryPoint") -> bool:
    return point.module.startswith("lucille.")


def _load_entry_point(group: str, name: str, kind: str) -> Any:
    distribution, _, short_name = name.rpartition(":")
    points = [point for point in installed(group) if point.name == short_name]
    if distribution:
        points = [point for point in points if distribution_of(point) == distribution]
    if not points:
        raise ConfigError(_why_missing(group, name, kind))
    if len(points) > 1 and not _is_core(points[0]):
        choices = " or ".join(f'"{distribution_of(point)}:{name}"' for point in points)
        raise ConfigError(f'several plugins have a {kind} called "{name}"; write {choices}')
    return _importing(name, points[0].load)


def _why_missing(group: str, name: str, kind: str) -> str:
    for point in _all_entry_points().select(name=name):
        if point.group not in (group, "lucille"):
            return f'"{name}" is not a {kind}: it is one of the {point.group.partition(".")[2].replace("_", " ")}'
    if name in PLUGIN_OF:
        return install_advice(name)
    advice = did_you_mean(name, [*PLUGIN_OF, *(point.name for point in installed(group))])
    return f'no {kind} is called "{name}".{advice or " `lucille components` lists those installed."}'


def _import_path(path: str, folder: Path | None) -> Any:
    module_name, _, attribute = path.rpartition(":" if ":" in path else ".")
    package = module_name.partition(".")[0]
    beside_config = folder is not None and _look_beside_config(package, str(folder))
    # Validation must leave nothing behind, not even a __pycache__ beside the config.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, sys.dont_write_bytecode or beside_config
    try:
        module = _importing(path, lambda: importlib.import_module(module_name), module_name)
    finally:
        sys.dont_write_bytecode = previous
    if not hasattr(module, attribute):
        if beside_config and not Path(getattr(module, "__file__", None) or "").is_relative_to(str(folder)):
            raise ConfigError(f"the installed module {package} hides the one beside the config file. Rename yours")
        raise ConfigError(f'the module {module_name} has no "{attribute}".{did_you_mean(attribute, vars(module))}')
    return getattr(module, attribute)


def _look_beside_config(package: str, folder: str) -> bool:
    """Puts the config's folder on the import path, after what is installed, if it holds the package."""
    importlib.invalidate_caches()
    if not package or PathFinder.find_spec(package, [folder]) is None:
        return False
    # In one process, two configs may each have a my_stages.py of their own.
    others = _config_folders - {folder}
    sys.path[:] = [entry for entry in sys.path if entry not in others]
    loaded_from = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    if others.intersection(map(str, loaded_from.parents[: 2 if loaded_from.stem == "__init__" else 1])):
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    if folder not in sys.path:
        _config_folders.add(folder)
        sys.path.append(folder)
    return True


def _importing(name: str, load: Callable[[], Any], module_name: str = "") -> Any:
    try:
        return load()
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise ConfigError(f'cannot load "{name}": {error}. Install what it needs') from error
        if module_name.partition(".")[0] in ("com", "org", "net"):
            raise ConfigError(
                f'"{name}" is a Java class, and Java code does not run here. '
                "Write it in Python, in a file beside the config, and name it as my_module.MyClass"
            ) from None
        raise ConfigError(
            f'cannot load "{name}": no module {module_name} is installed, or lies beside the config file'
        ) from None
    except (Exception, SystemExit) as error:
        raise ConfigError(f'cannot load "{name}": {describe_error(error)}{_line_of(error)}') from error


def _line_of(error: BaseException) -> str:
    """Where the module that was being imported raised. A SyntaxError says so itself."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" ({Path(frames[0].filename).name}:{frames[0].lineno})" if frames else ""
