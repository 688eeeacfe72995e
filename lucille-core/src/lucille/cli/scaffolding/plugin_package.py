"""The files of a new plugin, from the templates beside this module."""

import json
from importlib.metadata import version
from importlib.resources import files
from string import Template

from lucille.cli.origin import Origin
from lucille.cli.scaffolding.plugin_names import PluginNames

# Each template, with where it goes.
_NEEDED = ("lucille-core", "lucille-testing")
_COMMON = {
    "README.md": "README.md",
    "gitignore": ".gitignore",
    "pyproject.toml": "pyproject.toml",
    "requirements-dev.txt": "requirements-dev.txt",
    "init.py": "src/$package/__init__.py",
    "py.typed": "src/$package/py.typed",
}
_OF_EACH_KIND = {
    "component.py": "src/$package/$kind.py",
    "test.py": "tests/test_$kind.py",
    "example.conf": "example.conf",
}
_ONLY_FOR = {
    "stage": {"example.test.conf": "tests/example.test.conf", "example.jsonl": "example.jsonl"},
    "connector": {"example.txt": "example.txt"},
    "indexer": {},
}


def package_files(names: PluginNames, origin: Origin) -> dict[str, str]:
    """The text of each file, by its path in the package's folder. Raises ValueError if `origin` lacks Lucille."""
    major, minor = map(int, version("lucille-core").split(".")[:2])
    values = {
        "kind": names.kind,
        "distribution": names.distribution,
        "package": names.package,
        "short_name": names.short_name,
        "class_name": names.class_name,
        "config_key": names.config_key,
        "core_range": f">={major}.{minor},<{f'{major + 1}' if major else f'0.{minor + 1}'}",
        "requirements": "\n".join(f"{name} @ {origin.url_of(name)}" for name in _NEEDED),
        "uv_sources": "\n".join(f"{name} = {_inline_table(origin.uv_source_of(name))}" for name in _NEEDED),
    }
    templates = files(__package__) / "templates"
    chosen = {"common": _COMMON, names.kind: _OF_EACH_KIND | _ONLY_FOR[names.kind]}
    texts = {}
    for folder, paths in chosen.items():
        for name, path in paths.items():
            template = (templates / folder / f"{name}.tmpl").read_text(encoding="utf-8")
            texts[Template(path).substitute(values)] = Template(template).substitute(values)
    return texts


def _inline_table(table: dict[str, str]) -> str:
    return "{ " + ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()) + " }"
