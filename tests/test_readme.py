"""The README's commands, and the core on its own, installed in each way that the README names."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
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


def copy(name, folder):
    shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))


def shape_of(output):
    """The lines, apart from what changes with the manual's text or the machine: numbers, lanes and ids."""
    lines = []
    for line in output.strip().splitlines():
        line = re.sub(r", with \d+ lanes$", "", line)
        line = re.sub(r"\b[0-9a-f]{32}\b|(?<=file://)\S+", "ID", line)
        line = re.sub(r"\b(?!0\b(?!\.\d))\d[\d,]*(\.\d+)?", "N", line)  # A zero stays: nothing may fail.
        lines.append(" ".join(line.split()))
    return lines


def test_the_sample_output_is_what_the_commands_print(reader, tmp_path):
    copy("docs", tmp_path)
    session = re.search(r"^```console\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)[1]
    _, *steps = re.split(r"^\$ ", session, flags=re.MULTILINE)
    assert len(steps) >= 2
    for step in steps:
        command, _, shown = step.partition("\n")
        expected, printed = shape_of(shown), shape_of(reader.run(command))
        # A line that ends in an ellipsis is cut short in the README.
        for position, line in enumerate(expected[: len(printed)]):
            if line.endswith("…") and printed[position].startswith(line.removesuffix("…").rstrip()):
                printed[position] = line
        assert printed == expected


def test_the_first_commands_work_as_they_are_written(reader, tmp_path):
    for name in ("lucille-core", "lucille-plugins/lucille-documents", "docs"):
        copy(name, tmp_path)
    output = reader.run(FIRST_RUN)
    assert re.search(r"^Success: [1-9][\d,]+ documents succeeded and 0 failed", output, re.MULTILINE)
    assert re.search(r"^ 1\. Staff handbook > .*\n.*/handbook\.pdf#page=1\n.*paid holiday", output, re.MULTILINE)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_core_works_outside_the_checkout_with_stages_of_your_own(reader, tmp_path, way):
    copy("lucille-core", clone := tmp_path / "clone")
    if way == "wheel":
        reader.run("uv build -q --wheel -o wheels clone/lucille-core")
        core = "wheels/*.whl"
    else:
        reader.run("(cd clone && git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a)")
        core = FROM_GIT.replace("URL", clone.as_uri())
    reader.run(f"uv venv -q && uv pip install -q {core} && rm -rf clone")
    copy("docs", tmp_path)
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
    copy("lucille-core", clone)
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


def test_the_test_commands_are_the_ones_that_ci_runs():
    in_ci = re.findall(r"^(.*/nox .*) \|\| status=1$", (ROOT / ".ci" / "run").read_text(), re.MULTILINE)
    assert len(in_ci) == 2
    for page in ("README.md", "CONTRIBUTING.md"):
        text = (ROOT / page).read_text(encoding="utf-8")
        assert [command for command in in_ci if command not in text] == []


@pytest.mark.parametrize("folder", sorted(ROOT.glob("lucille-plugins/lucille-*")), ids=lambda folder: folder.name)
def test_a_plugin_is_not_installed_in_a_way_that_asks_an_index_for_one_of_ours(folder):
    readme = (folder / "README.md").read_text(encoding="utf-8")
    commands = re.findall(r"^(?:\S*/)?(lucille install .*|pip install .*\./lucille-.*)$", readme, re.MULTILINE)
    assert folder.name.removeprefix("lucille-") in commands[0]
    dependencies = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    siblings = re.findall(r"^lucille-\w+", "\n".join(dependencies), re.MULTILINE)
    if commands[0].startswith("pip"):
        assert [name for name in siblings if f"/{name}" not in commands[0]] == []


def test_every_plugin_is_in_the_table():
    plugins = {path.parent.name for path in ROOT.glob("lucille-plugins/*/pyproject.toml")}
    assert set(re.findall(r"\(lucille-plugins/(.+?)/README\.md\)", README)) == plugins
