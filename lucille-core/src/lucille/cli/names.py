"""How the commands name a document to a person."""

import hashlib
from pathlib import Path

from lucille.builtin.file_uris import to_path
from lucille.cli.terminal import printable
from lucille.url_masking import mask_urls


def name_item(key: str) -> str:
    """An item's name for a person. A local file goes by its path, from the working directory if it is below that."""
    if not key.startswith("file:"):
        return mask_urls(key)
    path = Path(to_path(key))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def name_document(doc_id: str, item: str | None) -> str:
    """A document's name for a person: its id and its item.

    A file's own document goes by the file's path alone, as its id is only a hash of that.
    """
    if item is None or item == doc_id:
        return printable(mask_urls(doc_id))
    if doc_id.endswith(hashlib.md5(item.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()):
        return printable(name_item(item))
    return printable(f"{mask_urls(doc_id)} of {name_item(item)}")
