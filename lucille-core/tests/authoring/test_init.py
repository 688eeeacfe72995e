import gzip
import json
import re

import pytest

import lucille
from lucille.cli.scaffolding import document_sources, profile
from lucille.cli.scaffolding.first_config import FirstConfig
from lucille.cli.scaffolding.source import Wishes
from lucille.cli.scaffolding.survey import survey


def init_and_run(project, path):
    initialized = project.lucille("init", path)
    assert initialized.returncode == 0, initialized.stderr
    result = lucille.run("lucille.conf").raise_for_status()
    return initialized.stdout, sum(connector.succeeded for connector in result.connectors)


def found(word):
    with lucille.EmbeddedIndex("lucille.db") as index:
        return [hit.id for hit in index.search(word)]


def test_the_commands_that_it_prints_search_a_csv_file(project):
    project.write("products.csv", "SKU,Product Name,notes\nA1,Copper kettle ,boils water\nA2,Teapot,\n")
    steps = project.lucille("init", "products.csv").stdout.partition("Next:\n")[2].splitlines()
    outputs = [project.lucille(*step.split()[1:]) for step in steps]
    assert [output.returncode for output in outputs] == [0, 0, 0]
    assert "Copper kettle  A1" in outputs[-1].stdout


def test_one_command_gives_cited_passages_and_later_runs_follow_the_folder(project):
    for name in "abcd":
        project.write(f"my notes/{name}.md", f"# Note {name}\n\n## Animals\n\nAbout walruses.")
    done = project.lucille("init", "my notes", "--run")
    assert (done.returncode, done.stdout.count("Next:")) == (0, 1)
    (project.folder / "my notes/a.md").unlink()
    project.write("my notes/.git/hidden.txt", "Hidden walruses.")
    project.write("my notes/later/e.txt", "More walruses.")
    project.write("my notes/later/f.csv", "animal,count\nwalruses,3\nseals,4\n")
    lucille.run("lucille.conf").raise_for_status()
    with lucille.EmbeddedIndex("lucille.db") as index:
        hits = [hit.fields for hit in index.search("walruses")]
    passages = {fields["citation"].rpartition("/")[2]: fields["headings"] for fields in hits if "citation" in fields}
    assert passages == {"e.txt": [], **{f"{name}.md": [f"Note {name}", "Animals"] for name in "bcd"}}
    assert all(fields["readers"] for fields in hits)
    assert [fields["count"] for fields in hits if "citation" not in fields] == ["3"]


def test_text_in_another_encoding_fails_until_that_is_given(project):
    project.write("notes/a.txt", "apple")
    (project.folder / "notes/b.txt").write_bytes("хорошая погода".encode("cp1251"))
    assert project.lucille("init", "notes", "--run").returncode == 3
    assert "encoding" in json.dumps(project.failures())
    assert project.lucille("init", "notes", "--run", "--force", "--encoding", "windows-1251").returncode == 0
    assert len(found("погода")) == 1


def test_tables_of_one_name_keep_all_their_rows(project):
    project.write("data/north/sales.csv", "fruit,n\napple,1\n")
    project.write("data/south/sales.csv", "fruit,n\napple,2\n")
    project.write("data/north/stock.csv", "fruit,shelf\napple,3\n")
    project.write("data/south/stock.csv", "name,weight\napple,4\n")
    init_and_run(project, "data")
    assert len(found("apple")) == 4


def test_a_password_in_a_url_is_not_written_down():
    with pytest.raises(lucille.LucilleError, match="credentials"):
        FirstConfig.for_site("https://me:secret@example.org/", Wishes())


def test_json_lines_without_an_id_keep_every_record(project):
    records = [{"headline": "Tides", "day": 1}, {"headline": "Tides", "day": 2}, {"headline": "Waves", "day": 1}]
    project.write("news.jsonl", "\n".join(map(json.dumps, records)))
    assert init_and_run(project, "news.jsonl")[1] == 3
    assert (len(found("tides")), len(found("waves"))) == (2, 1)


def test_a_mixed_folder_is_indexed_once_without_its_own_files(project):
    project.write("a.csv", "id,text\n1,apple\n")
    project.write("b.jsonl", '{"id": "1", "text": "banana"}\n')
    project.write("sub/my notes 100%.txt", "cherry")
    project.write("settings.json", '{"fruit": "damson"}')
    project.write("c.tsv", "id\ttext\n1\telderberry, ripe\n")
    project.write(".git/HEAD.txt", "hidden")
    (project.folder / "d.csv.gz").write_bytes(gzip.compress(b"key,word\n1,figs\n"))
    (project.folder / "old.txt").write_bytes("grapé".encode("utf-16"))
    (project.folder / "photo.png").write_bytes(b"\x89PNG\0")
    output, count = init_and_run(project, ".")
    assert count == 7
    assert [len(found(word)) for word in ["apple", "banana", "cherry", "damson", "elderberry", "figs", "grapé"]] == [
        1
    ] * 7
    assert "photo.png. With the plugin lucille-ocr" in output


def test_an_id_that_repeats_is_not_used(project):
    project.write("a.csv", "sku,text\n1,apple\n1,banana\n")
    output, _ = init_and_run(project, "a.csv")
    assert '"sku" cannot be the id' in output
    assert (len(found("apple")), len(found("banana"))) == (1, 1)


def test_names_in_files_stay_text(project):
    project.write('data/${HOME} "a"#.csv', '"${x}"" id","}\ninclude ""x"" title"\n1, apple\n')
    assert init_and_run(project, "data")[1] == 1
    assert found("apple") == ["1"]


def test_a_missing_plugin_is_named_and_the_rest_runs(project, monkeypatch):
    project.write("data/a.txt", "apple")
    project.write("data/b.pdf", "%PDF-1.4")
    monkeypatch.setattr(document_sources, "is_installed", lambda component: False)
    config = FirstConfig.for_survey(survey(project.folder / "data", []), Wishes())
    assert re.search("b.pdf.*lucille install documents", config.notes[0])
    lucille.run(project.write("lucille.conf", config.text(project.folder / "lucille.db"))).raise_for_status()
    assert len(found("apple")) == 1


def test_warns_where_ids_are_judged_by_a_sample(project, monkeypatch):
    path = project.write("a.jsonl", "".join(f'{{"n": {number}}}\n' for number in range(50)))
    monkeypatch.setattr(profile, "_MOST_VALUES", 10)
    [only] = FirstConfig.for_survey(survey(path, []), Wishes()).sources
    assert only.warnings == [
        "Only the first 6 records were read. Make sure that idFields tell the later ones apart too."
    ]


def test_does_not_replace_a_config(project):
    project.write("a.txt", "apple")
    config = project.write("lucille.conf", "mine")
    result = project.lucille("init", "a.txt")
    assert (result.returncode, config.read_text()) == (2, "mine")
    assert "--force" in result.stderr


@pytest.mark.parametrize(("name", "text"), [("empty.csv", ""), ("broken.json", "{["), ("blob.bin", "\0")])
def test_a_file_with_nothing_to_index_writes_no_config(project, name, text):
    project.write(name, text)
    result = project.lucille("init", name)
    assert result.returncode == 1
    assert f"found nothing to index in {name}" in result.stderr
    assert not (project.folder / "lucille.conf").exists()


def test_with_embeddings_a_table_that_comes_later_goes_where_it_gets_them(project, monkeypatch):
    for module in ("first_config", "document_sources"):
        monkeypatch.setattr(f"lucille.cli.scaffolding.{module}.is_installed", lambda component: True)
    project.write("notes/a.md", "apple")
    [source] = FirstConfig.for_survey(survey(project.folder / "notes", []), Wishes(semantic=True)).sources
    assert "|csv|" in "".join(source.settings)
    assert "class: Embed" in "".join(source.stages)
