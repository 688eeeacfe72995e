"""Reads HTML: finds a page's own content, and writes that as Markdown."""

from lucille_documents.html.page import parse, read_fragment, read_html
from lucille_documents.html.writer import write_blocks

__all__ = ["parse", "read_fragment", "read_html", "write_blocks"]
