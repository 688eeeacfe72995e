"""Finds the source code that is the user's own, so that sync notices when it changes."""

import ast
import contextlib
import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import decode_source, resolve_name
from pathlib import Path

from lucille.plugins.registry import installed

_GROUPS = ("stages", "connectors", "indexers", "file_handlers", "storage")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def user_code(code: object) -> str | None:
    """The source of a class's or function's module, then that of each of the user's modules which it imports.

    Nothing is imported for this: the statements are read, so those inside functions count too.
    """
    module = inspect.getmodule(code)
    offered = {point.module for group in _GROUPS for point in installed(f"lucille.{group}")}
    if module is not None and module.__name__ in offered:
        return None
    try:
        source = inspect.getsource(module or code)  # type: ignore[arg-type]
    except (OSError, TypeError):
        return None
    if module is None or module.__file__ is None:
        return source
    plugins = {name.partition(".")[0] for name in offered}
    start = Path(module.__file__).resolve()
    sources = {start: source}
    waiting = [(start, module.__package__ or "")]
    while waiting:
        path, package = waiting.pop()
        for name in _imported_names(sources[path], package):
            if name.partition(".")[0] in plugins:
                continue
            for found, its_package in _files_of(name, [str(path.parent), str(start.parent)]):
                if found not in sources and not _is_library(found):
                    sources[found] = decode_source(found.read_bytes())
                    waiting.append((found, its_package))
    return "\0".join(sources.values())


@functools.lru_cache(maxsize=256)
def _imported_names(source: str, package: str) -> tuple[str, ...]:
    names = []
    with contextlib.suppress(SyntaxError, ImportError):  # The run itself reports a module that cannot be imported.
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import():
                    names += [alias.name for alias in node.names]
                case ast.ImportFrom():
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{base}.{alias.name}" for alias in node.names]
                case ast.Call(args=[ast.Constant(value=str(name)), *_]) if _is_import_call(node):
                    names.append(resolve_name(name, package))
    return tuple(names)


def _is_import_call(call: ast.Call) -> bool:
    return ast.unparse(call.func).endswith(("import_module", "__import__"))


def _files_of(name: str, nearby: list[str]) -> Iterator[tuple[Path, str]]:
    """The files that importing a dotted name runs, each with its package. The name may end in an attribute."""
    folders = [*sys.path, *nearby]
    parts = name.split(".")
    for depth, part in enumerate(parts, 1):
        dotted = ".".join(parts[:depth])
        spec = getattr(sys.modules.get(dotted), "__spec__", None) or PathFinder.find_spec(part, folders)
        if spec is None:
            return
        is_package = spec.submodule_search_locations is not None
        if spec.origin and spec.origin.endswith(".py") and Path(spec.origin).is_file():
            yield Path(spec.origin).resolve(), dotted if is_package else dotted.rpartition(".")[0]
        folders = list(spec.submodule_search_locations or ())


def _is_library(path: Path) -> bool:
    standard_library = Path(sysconfig.get_path("stdlib")).resolve()
    return not _LIBRARY_FOLDERS.isdisjoint(path.parts) or path.is_relative_to(standard_library)
