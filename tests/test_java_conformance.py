"""Against what was recorded of Java Lucille. The recordings are kept beside the repository, and may be absent."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from lucille import Connector, FileHandler, Indexer, ReadsFiles, Stage, Storage
from lucille.cli.schema import BLOCKS
from lucille.components.description import describe
from lucille.config.blocks import ZooKeeperOptions
from lucille.plugins.registry import find_class, loadable
from lucille_kafka.options import KafkaOptions

RECORDED = Path(__file__).parents[2] / "shared" / "conformance"
if not RECORDED.exists():
    pytest.skip("the recordings of Java Lucille are not here", allow_module_level=True)

CHECKER = runpy.run_path(str(RECORDED / "check.py"))
FILES = [
    *sorted(RECORDED.glob("stages/*.jsonl")),
    *sorted(RECORDED.glob("connectors/*.jsonl")),
    RECORDED / "hocon.jsonl",
]
SPECS = json.loads((RECORDED / "settings.json").read_text("utf-8"))
KINDS = {"stages": Stage, "connectors": Connector, "fileHandlers": FileHandler, "indexers": Indexer}
CLASSES = [(section, name) for section in KINDS for name in SPECS[section]]
ALL_BLOCKS = BLOCKS | {"kafka": KafkaOptions, "zookeeper": ZooKeeperOptions}
# For each of Java's types, the names of ours that take its values.
FITTING = {
    "string": r'string|secret|regex|duration|boolean|integer|"',
    "number": "integer|number|duration|string",
    "boolean": "boolean",
    "List": "list of",
    "Map": "map to|block",
    "object": "block|list of block",
}
# Optional in Java's SPEC, but the stage cannot work without it there either.
NEEDED_ALL_THE_SAME = {"QueryDatabase": ["sql"]}
# Recorded cases in which Java loses a value or gives a wrong one. The component's own tests hold the right result.
OVERRULED = {
    "ApplyJSONata": {"whole-document-non-object": "Java indexes the document as it was after an error; we fail it."},
    "ApplyJSoup": {"overwrite-and-no-match": "Java reads only a field's first page; we read them all."},
    "CSVConnector": {
        "columns-named-like-metadata": "Java overwrites the column csvLineNumber; we keep it as column_csvLineNumber.",
        "duplicate-headers": "Java keeps the last of the columns that share a name; we keep them all, as a list.",
        "empty-header-name": "Java drops a column without a name; we keep it as column_<position>.",
    },
    "ChunkText": {"multi-valued-first-only-then-emitted": "Java splits only a field's first value; we split them all."},
    "CopyFields": {
        "nested-bad-destinations-passed-over": "Java leaves out a copy that it cannot make; we fail the document.",
    },
    "FileConnector": {
        "json-id-field-value-types": "Java gives all records without an id the bare prefix; we fail each of them.",
        "tar-and-tar-gz": "Java overwrites the rows of one birds.csv with those of another; we fail the second file.",
    },
    "JSONConnector": {"duplicate-keys-and-ids": "Java keeps a repeated key's last value; we keep them all, as a list."},
    "ParseDate": {"out-of-range-days-and-hours": "Java turns 30 February into the 28th; to us it is no date."},
    "ParseFloats": {"other-non-arrays-unchanged": "Java indexes a malformed array as text; we fail the document."},
    "ParseJson": {"duplicate-keys-and-trailing-text": "Java ignores what follows the first value; we fail it."},
    "XMLConnector": {
        "internal-dtd-entity": "Java's record refers to an entity that it lacks, and cannot be parsed; we expand it.",
    },
    "XPathExtractor": {"malformed-xml": "Java indexes the document without its fields; we fail it."},
}

WITHOUT_PLUGINS = """
import importlib.metadata, json, sys
from click.testing import CliRunner

importlib.metadata.distributions = lambda: [importlib.metadata.distribution("lucille-core")]
from lucille.cli.main import lucille

print(json.dumps({name: CliRunner().invoke(lucille, ["components", name]).stderr for name in sys.argv[1:]}))
"""


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_recorded_cases(path):
    differences = {case["name"]: CHECKER["check"](case) for case in CHECKER["load"](path)}
    assert differences
    overruled = OVERRULED.get(path.stem, {})
    assert {name: found for name, found in differences.items() if found and name not in overruled} == {}
    assert [name for name in overruled if not differences.get(name)] == []


def javas_settings(spec, prefix=""):
    for key, declared in spec.items():
        yield prefix + key, declared
        yield from javas_settings(declared.get("settings", {}), f"{prefix}{key}.")


def our_settings(cls):
    settings = {each.key.replace("[]", ""): each for each in describe(cls).settings}
    for name, storage in loadable(Storage).items() if issubclass(cls, ReadsFiles) else ():
        settings |= {name: None} | {f"{name}.{key}": each for key, each in our_settings(storage).items()}
    return settings


def assert_accepts(cls, spec):
    ours, javas = our_settings(cls), dict(javas_settings(spec))
    assert javas.keys() - ours.keys() == set()
    pairs = [(ours[key], declared) for key, declared in javas.items() if ours[key]]
    misfits = [our for our, java in pairs if not re.match(FITTING[java["type"].partition("<")[0]], our.type)]
    assert [(our.key, our.type) for our in misfits] == []
    demanded = [our.key for our, java in pairs if our.default == "required" and not java.get("required")]
    assert demanded == NEEDED_ALL_THE_SAME.get(cls.__name__, [])


@pytest.mark.parametrize(("section", "name"), CLASSES, ids=[name.rpartition(".")[2] for _, name in CLASSES])
def test_a_class_resolves_by_its_java_name_and_has_its_settings(section, name):
    assert_accepts(find_class(KINDS[section], name), SPECS[section][name])


@pytest.mark.parametrize("key", SPECS["blocks"])
def test_a_block_has_its_settings(key):
    assert_accepts(ALL_BLOCKS[key], SPECS["blocks"][key])


def test_without_its_plugin_a_class_names_it():
    packages = {name: find_class(KINDS[section], name).__module__.partition(".")[0] for section, name in CLASSES}
    plugins = {name: package.replace("_", "-") for name, package in packages.items() if package != "lucille"}
    errors = json.loads(subprocess.check_output([sys.executable, "-c", WITHOUT_PLUGINS, *plugins]))
    assert plugins
    hints = {name: f"lucille install '?{plugin.removeprefix('lucille-')}" for name, plugin in plugins.items()}
    assert [name for name, hint in hints.items() if not re.search(hint, errors[name])] == []
