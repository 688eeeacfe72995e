"""The tutorials' tests, at the top of the repository, install and run what `new-plugin` writes."""

import tomllib

import pytest

from lucille.cli.origin import origin_at
from lucille.cli.scaffolding.plugin_names import PluginNames


@pytest.mark.parametrize("typed", ["reading-time", "ReadingTime", "lucille_reading_time", "reading time indexer"])
def test_takes_a_name_in_any_style(typed):
    names = PluginNames.parse(typed, "indexer")
    assert (names.distribution, names.class_name, names.config_key) == (
        "lucille-reading-time",
        "ReadingTimeIndexer",
        "readingTime",
    )


@pytest.mark.parametrize("typed", ["", "../up", "2fast", "größe", "a" * 31, "solr", "chunk-text", "document", "none"])
def test_refuses_an_unfit_name(typed):
    with pytest.raises(ValueError, match=r"must|is taken"):
        PluginNames.parse(typed, "stage")


def test_lucille_can_come_from_git(project):
    assert project.lucille("new-plugin", "shout", "--lucille", "git@git.example:a/lucille.git@v1").returncode == 0
    folder = project.folder / "lucille-shout"
    url = "ssh://git@git.example/a/lucille.git"
    sources = tomllib.loads((folder / "pyproject.toml").read_text())["tool"]["uv"]["sources"]
    assert sources["lucille-core"] == {"git": url, "subdirectory": "lucille-core", "rev": "v1"}
    assert f"@ git+{url}@v1#subdirectory=lucille-testing" in (folder / "requirements-dev.txt").read_text()


def test_credentials_are_not_written_into_a_package():
    with pytest.raises(ValueError, match="credentials"):
        origin_at("https://me:secret@git.example/lucille.git")


def test_leaves_an_existing_folder_alone(project):
    mine = project.write("lucille-shout/README.md", "mine")
    assert project.lucille("new-plugin", "shout").returncode == 2
    assert mine.read_text() == "mine"
