"""The reference pages, and the list of plugins that the core carries, against what is installed."""

import runpy
from importlib.metadata import distributions
from pathlib import Path

import pytest

from lucille import ConfigError, Connector, FileHandler, Indexer, Stage, Storage
from lucille.plugins import catalog
from lucille.plugins.registry import loadable

ROOT = Path(__file__).parents[1]
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))


def test_the_pages_are_current():
    folder, wanted = GENERATOR["FOLDER"], GENERATOR["pages"]()
    written = {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.md")}
    stale = sorted(path for path in wanted | written if wanted.get(path) != written.get(path))
    assert not stale, "run: nox -s reference"


@pytest.mark.parametrize(
    ("kind", "example"),
    [
        (Connector, "{ class: SleepConnector, duration: 1, wrong: 1 }"),
        (FileHandler, "csv { wrong: 1 }"),
        (Storage, "s3 { wrong: 1 }"),
        (Stage, "{ class: DropDocument, wrong: 1 }"),
        (Indexer, "indexer.type: SQLite, sqlite.wrong: 1"),
    ],
)
def test_a_wrong_example_is_noticed(kind, example):
    with pytest.raises(ConfigError, match='wrong" is not a setting'):
        GENERATOR["check_example"](kind, "Sample", example)


def test_the_catalogue_names_what_each_plugin_offers():
    ours = {path.parent.name for path in ROOT.glob("lucille-plugins/*/pyproject.toml")}
    unnamed = ("lucille", "lucille.tokenizers")  # No config names a module of hooks or a tokenizer.
    offered = {
        each.name: names
        for each in distributions()
        if each.name in ours and (names := {p.name for p in each.entry_points if p.group not in unnamed})
    }
    assert {plugin: set(names) for plugin, names in catalog.PLUGINS.items()} == offered


def test_the_catalogue_knows_each_block_and_scheme():
    keys = {cls.config_key: name.removesuffix("Indexer") for name, cls in loadable(Indexer).items() if cls.config_key}
    del keys["sqlite"]  # The default needs no `indexer.type`.
    assert keys | {"elastic": "Elasticsearch"} == catalog.INDEXER_OF_BLOCK
    schemes = {scheme: name for name, cls in loadable(Storage).items() for scheme in cls.schemes if name != "file"}
    assert schemes == catalog.STORAGE_BLOCK_OF_SCHEME
