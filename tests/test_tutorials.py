"""Follows the manual's pages, as a reader would."""

import pytest


def test_writing_pipelines(reader, tmp_path):
    reader.follow(reader.blocks_of("docs/writing-pipelines.md"))
    assert "RenameFields" in (tmp_path / "lucille.schema.json").read_text()


@pytest.mark.parametrize("page", ["quick-start", "config", "control-flow", "files", "python"])
def test_a_page_gives_the_output_that_it_shows(reader, page):
    blocks = reader.blocks_of(f"docs/{page}.md")
    assert "text" in [language for language, _, _ in blocks]
    reader.follow(blocks)
