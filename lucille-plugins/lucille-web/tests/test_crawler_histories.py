"""Seeded histories of edits, outages and kills, after which one clean crawl must leave the index of a first crawl."""

import random

import pytest

import lucille
from lucille import EmbeddedIndex
from lucille_testing.http_fakes import Response
from lucille_testing.sync_parts import as_file, assert_verified, run_cut_off

PATHS = [f"/p{number}" for number in range(9)]


def config_for(site, folder):
    folder.mkdir(exist_ok=True)
    connector = {"name": "site", "class": "WebCrawler", "pipeline": "main", "urls": [site.url], "maxRetries": 0}
    paragraphs = {"text": {"type": "text", "selector": "p"}}
    stages = [
        {"class": "ApplyJSoup", "byteArrayField": "file_content", "destinationFields": paragraphs},
        {"class": "ChunkText", "source": "text"},
        {"class": "EmitNestedChildren"},
    ]
    return {
        "connectors": [connector | {"sync": {"maxDeleteShare": 1}}],
        "pipelines": [{"name": "main", "stages": stages}],
        "indexer": {"type": "SQLite", "blacklist": ["file_content"], "batchSize": 2},
        "sqlite": {"path": str(folder / "index.db")},
        "runner": {"state": str(folder / "state")},
    }


def texts_in(folder):
    with EmbeddedIndex(folder / "index.db") as index:
        return {doc["id"]: doc["text"] for doc in index.documents()}


def edit(site, chance, path):
    links, other = chance.sample(PATHS, chance.randint(0, 3)), chance.choice(PATHS)
    text = " ".join(f"Sentence {chance.randrange(99)} is here." for _ in range(chance.randint(1, 3)))
    match chance.choice(["text"] * 5 + ["gone", "noindex", "canonical", "copy", "redirect", "home", "sitemap"]):
        case "text":
            site.page(path, *links, text=text)
        case "gone":
            site.pages[path] = Response(chance.choice([404, 410]))
        case "noindex":
            site.page(path, *links, text=text, head='<meta name="robots" content="noindex">')
        case "canonical":
            site.page(path, *links, text=text, head=f'<link rel="canonical" href="{other}">')
        case "copy":
            source = site.pages.get(other, site.pages["/"])
            site.pages[path] = source if source.status == 200 else site.pages["/"]
        case "redirect":
            site.redirect(path, other if other < path else "/")  # Always downwards, so that none loops.
        case "home":
            site.page("/", *chance.sample(PATHS, 4), text=text)
        case "sitemap":
            site.file("/sitemap.xml", "\n".join(site.url + link for link in ["/", *links]).encode())


def hang_up(request):
    raise ConnectionError


@pytest.mark.parametrize("seed", range(6))
def test_one_clean_crawl_leaves_the_index_of_a_first_crawl(site, tmp_path, seed):
    chance, config = random.Random(seed), config_for(site, tmp_path / "synced")
    site.page("/", *PATHS[:5])
    for path in PATHS:
        edit(site, chance, path)
    for _ in range(4):
        healthy = dict(site.pages)
        for path in chance.sample([*PATHS, "/", "/robots.txt", "/sitemap.xml"], chance.choice([0, 0, 1, 3])):
            site.pages[path] = chance.choice([Response(503), Response(429), hang_up])
        run_cut_off(config, chance.choice([None, chance.randrange(16)]), sigkill=seed == 0)
        site.pages = healthy
        for path in chance.sample(PATHS, 3):
            edit(site, chance, path)

    lucille.run(config).raise_for_status()
    lucille.run(config_for(site, tmp_path / "first")).raise_for_status()
    assert texts_in(tmp_path / "synced") == texts_in(tmp_path / "first") != {}
    assert_verified(as_file(config, None))
    [again] = lucille.run(config).raise_for_status().connectors
    assert (again.published, again.deleted) == (0, 0)


def test_a_killed_crawl_does_not_download_again_what_it_had_finished(site, tmp_path):
    config, paths = config_for(site, tmp_path), [f"/p{number}" for number in range(100)]
    site.page("/", *paths)
    for path in paths:
        site.page(path)
    config["publisher"] = {"maxPendingDocs": 4}
    run_cut_off(config, 80, sigkill=True)
    indexed = {doc_id.removeprefix(site.url) for doc_id in texts_in(tmp_path)} & set(paths)
    site.downloads.clear()
    lucille.run(config).raise_for_status()
    assert 8 < len(indexed) < len(paths)
    # Those that were in flight may have reached the index without being confirmed.
    assert len(indexed & set(site.downloads)) <= 4
    assert {site.url + path for path in paths} <= texts_in(tmp_path).keys()
