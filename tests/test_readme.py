"""What the README shows and lists is what the project does and has."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def shape_of(output):
    """The lines, apart from what changes with the manual's text or the machine: numbers, lanes and ids."""
    lines = []
    for line in output.strip().splitlines():
        line = re.sub(r", with \d+ lanes$", "", line)
        line = re.sub(r"\b[0-9a-f]{32}\b|(?<=file://)\S+", "ID", line)
        line = re.sub(r"\b(?!0\b(?!\.\d))\d[\d,]*(\.\d+)?", "N", line)  # A zero stays: nothing may fail.
        lines.append(" ".join(line.split()))
    return lines


def test_the_sample_output_is_what_the_commands_print(reader):
    reader.copy("docs")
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
