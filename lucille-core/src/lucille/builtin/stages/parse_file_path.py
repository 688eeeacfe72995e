import os
import re
from itertools import accumulate
from typing import Literal

from lucille import Document, Stage, setting

# A URI's scheme and host, a network share, a drive, a home folder, or the root.
_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://[^/]*/?|//[^/]+/?|[A-Za-z]:/?|~[^/]*/?|/?")


class ParseFilePath(Stage):
    """Splits a path or URI into its name, folder, extension and ancestors.

    The path is tidied as text, without looking at any file. The results are added to the lists `filename`, `folder`,
    `path`, `file_extension` and `file_paths`. The last serves a folder facet: `/a/b/c.txt` gives `a` and `a/b`.

    Example:
        { class: ParseFilePath, fileSep: "/", uppercaseExtension: false }
    """

    stateless = True

    file_path_field: str = "file_path"
    """Field whose first value is the path."""
    file_sep: Literal["/", "\\"] = setting(os.sep)
    """The separator to write. Both kinds are read."""
    uppercase_extension: bool = True
    """Whether the extension is written in upper case."""
    include_hierarchy: bool = True
    """Whether to write `file_paths`."""

    def process_document(self, doc: Document) -> None:
        if (text := doc.get_string(self.file_path_field)) is None:
            return
        path = _normalize(text.replace("\\", "/"))
        folder, separator, filename = path.rpartition("/")
        if not folder or folder.endswith("://"):
            folder += separator
        extension = filename.rpartition(".")[2] if "." in filename else ""
        doc.add_to_field("filename", filename)
        doc.add_to_field("folder", folder.replace("/", self.file_sep))
        doc.add_to_field("path", path.replace("/", self.file_sep))
        doc.add_to_field("file_extension", extension.upper() if self.uppercase_extension else extension)
        if self.include_hierarchy:
            folders = [name for name in path.split("/") if name][:-1]
            for ancestor in accumulate(folders, lambda parent, name: f"{parent}{self.file_sep}{name}"):
                doc.add_to_field("file_paths", ancestor)


def _normalize(path: str) -> str:
    rest = _PREFIX.sub("", path, count=1)
    prefix = path[: len(path) - len(rest)]
    if prefix and not prefix.endswith(("/", ":")):
        prefix += "/"
    names: list[str] = []
    for name in rest.split("/"):
        if name == ".." and names and names[-1] != "..":
            names.pop()
        elif name not in ("", "."):
            names.append(name)
    return prefix + "/".join(names)
