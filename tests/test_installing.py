"""Installs Lucille and its plugins in each way that the manual shows. These tests need a package index."""

import json
import re
from pathlib import Path

import pytest

from lucille_testing.http_fakes import FakeServer, Response

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
SHELL_BLOCKS = re.findall(r"^```sh\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)
FIRST_RUN = SHELL_BLOCKS[0]
FROM_GIT = re.search(r'pip install ("lucille-core @ git\+URL.*?")', README)[1]

STAGE = """
from lucille import Stage

class Stamp(Stage):
    def process_document(self, doc):
        doc.add_to_field("stamps", __name__)
"""
PACKAGE = """
build-system = { requires = ["hatchling"], build-backend = "hatchling.build" }
project = { name = "packaged", version = "1", entry-points."lucille.stages".Stamp = "packaged:Stamp" }
"""
PLUGIN = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{name}"
version = "1"
dependencies = ["{needs}"]
entry-points."lucille.stages".Stamp = "{package}:Stamp"
"""
STAMPING = """
connectors: [{ class: SequenceConnector, pipeline: main, numDocs: 1 }]
pipelines: [{ name: main, stages: [{ class: beside.Stamp }, { class: Stamp }] }]
indexer.type: JSONL, jsonl.path: out.jsonl
"""


def test_the_first_commands_work_as_they_are_written(reader):
    for name in ("lucille-core", "lucille-plugins/lucille-documents", "docs"):
        reader.copy(name)
    output = reader.run(FIRST_RUN)
    assert re.search(r"^Success: [1-9][\d,]+ documents succeeded and 0 failed", output, re.MULTILINE)
    assert re.search(r"^ 1\. Staff handbook > .*\n.*/handbook\.pdf#page=1\n.*paid holiday", output, re.MULTILINE)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_core_works_outside_the_checkout_with_stages_of_your_own(reader, tmp_path, way):
    clone = tmp_path / "clone"
    reader.copy("lucille-core", into=clone)
    if way == "wheel":
        reader.run("uv build -q --wheel -o wheels clone/lucille-core")
        core = "wheels/*.whl"
    else:
        reader.run("(cd clone && git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a)")
        core = FROM_GIT.replace("URL", clone.as_uri())
    reader.run(f"uv venv -q && uv pip install -q {core} && rm -rf clone")
    reader.copy("docs")
    reader.run(".venv/bin/lucille run docs/examples/index-docs.conf")
    found = reader.run(".venv/bin/lucille search lucille.db 'substitute an environment variable' --limit 1")
    assert "Substitutions and the environment" in found

    files = {
        "packaged/pyproject.toml": PACKAGE,
        "packaged/src/packaged/__init__.py": STAGE,
        "job/beside.py": STAGE,
        "job/stamp.conf": STAMPING,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    reader.run("uv build -q --wheel -o built packaged && rm -r packaged && uv pip install -q built/*.whl")
    reader.run(".venv/bin/lucille run job/stamp.conf")
    assert json.loads((tmp_path / "out.jsonl").read_text())["stamps"] == ["beside", "packaged"]


@pytest.mark.parametrize(("way", "installer"), [("folder", "pip"), ("git", "uv")])
def test_lucille_install_takes_plugins_from_where_the_core_came(reader, tmp_path, way, installer):
    clone = tmp_path / "a clone"
    reader.copy("lucille-core", into=clone)
    for name, needs in {"lucille-base": "lucille-core", "lucille-stamp": "lucille-base"}.items():
        folder = clone / "lucille-plugins" / name
        package = name.replace("-", "_")
        (folder / package).mkdir(parents=True)
        (folder / package / "__init__.py").write_text(STAGE)
        (folder / "pyproject.toml").write_text(PLUGIN.format(name=name, needs=needs, package=package))
    commit = "git add . && git -c user.name=a -c user.email=a@a.test commit -qm a"
    reader.run(f"(cd 'a clone' && git init -q && {commit})")
    core = FROM_GIT.replace("URL", clone.as_uri()) if way == "git" else "'./a clone/lucille-core'"
    reader.run(f"uv venv -q && uv pip install -q {core} {'pip' if installer == 'pip' else ''}")
    if way == "git":  # The plugins must come from the core's commit, not from the newest.
        reader.run(f"(cd 'a clone' && rm -r lucille-plugins && {commit})")

    assert reader.run(".venv/bin/lucille install stamp").endswith("Installed lucille-stamp, lucille-base.\n")
    listing = reader.run(".venv/bin/lucille components")
    assert re.findall(r"Stamp +(lucille-\w+)", listing) == ["lucille-base", "lucille-stamp"]


@pytest.mark.parametrize("kind", ["stage", "connector", "indexer"])
def test_a_plugin_from_nothing_to_published(kind, reader):
    start, *rest = reader.blocks_of(f"docs/plugins/{kind}.md")
    reader.follow([start])
    untouched = ["ruff check", "ruff format --check", "mypy", "lucille run example.conf"]
    reader.run("\n".join(f"uv run {command}" for command in untouched))
    reader.follow(rest)
    with FakeServer(lambda request: Response()) as index:
        reader.variables |= {"INDEX_URL": index.url, "UV_PUBLISH_TOKEN": "token", "NO_PROXY": "127.0.0.1"}
        reader.follow(reader.blocks_of("docs/plugins/publishing.md"))
    uploads = [re.search(rb'filename=".*-0\.1\.0(.*?)"', request.body)[1] for request in index.requests]
    assert sorted(uploads) == [b"-py3-none-any.whl", b".tar.gz"]
