"""Links between the pages of the manual and the READMEs."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).parents[1]
PATTERNS = ["*.md", "docs/**/*.md", "lucille-*/README.md", "lucille-plugins/*/README.md"]
PAGES = [page for pattern in PATTERNS for page in ROOT.glob(pattern)]


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each link within the repository."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if not (parts := urlsplit(link)).scheme:
            yield (page.parent / unquote(parts.path)).resolve() if parts.path else page, parts.fragment


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    docs = ROOT.resolve() / "docs"
    listed = {target for target, _ in links_of(docs / "README.md")}
    assert {*docs.glob("*.md"), *docs.glob("plugins/*.md")} - listed == {docs / "README.md"}
