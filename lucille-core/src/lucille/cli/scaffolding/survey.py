"""Which files a folder holds, and what kind each is."""

import gzip
import os
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import BinaryIO, cast

from lucille.cli.terminal import plural

READ_ERRORS = (OSError, EOFError, zlib.error)
TOOL_FOLDERS = ("__MACOSX", "__pycache__", "node_modules", "venv")


class Kind(Enum):
    """A kind of file. Its value lists the extensions. A file with any other is text unless it has NUL bytes."""

    CSV = "csv tsv"
    JSON = "json jsonl ndjson"
    TEXT = "txt text md markdown mdx rst adoc"
    DOCUMENT = "pdf docx docm pptx pptm ppsx xlsm odt odp html htm xhtml eml doc ppt rtf epub msg"
    WORKBOOK = "xlsx ods xls"
    PARQUET = "parquet"
    IMAGE = "png jpg jpeg gif tif tiff bmp webp svg"
    VIDEO = "mp4 mov mkv avi webm"
    ARCHIVE = "zip tar tgz gz"
    OTHER = ""

    @property
    def extensions(self) -> list[str]:
        return self.value.split()


_KIND_OF = {extension: kind for kind in Kind for extension in kind.extensions}


@dataclass(frozen=True)
class File:
    """A file that a survey found."""

    path: Path
    kind: Kind

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def extension(self) -> str:
        """The file's extension in lower case, without the first dot: `csv`, `csv.gz`, or nothing."""
        inner = Path(self.path.stem).suffix if self.is_compressed else ""
        return (inner + self.path.suffix).lower().removeprefix(".")

    @property
    def format(self) -> str:
        """The extension of what the file holds, which leaves out any `.gz`."""
        return self.extension.removesuffix(".gz")

    def open(self) -> BinaryIO:
        return cast(BinaryIO, gzip.open(self.path)) if self.is_compressed else self.path.open("rb")


@dataclass
class Survey:
    """The files in a folder and below it, or one file."""

    root: Path
    encoding: str | None = None
    """That of the text files which state none, if the user gave one."""
    files: list[File] = field(default_factory=list)
    own_files: list[Path] = field(default_factory=list)
    """What Lucille writes, or will, inside the folder."""
    problems: dict[Path, str] = field(default_factory=dict)
    """What is wrong with the files and folders that cannot be read."""


def survey(root: Path, written: Collection[Path], encoding: str | None = None) -> Survey:
    """Finds the files at or below `root`, and the kind of each.

    `written` are the files that must not be read back, whether or not they are there yet.
    """
    found = Survey(root, encoding)
    if not root.is_dir():
        _add(found, root)
        return found
    own = {path.resolve() for path in written}
    found.own_files = [path for path in sorted(own) if path.is_relative_to(root.resolve())]

    def cannot_list(error: OSError) -> None:
        found.problems[Path(error.filename)] = error.strerror or str(error)

    for folder, folders, names in os.walk(root, onerror=cannot_list):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in TOOL_FOLDERS)
        real_folder = Path(folder).resolve()
        for name in sorted(names):
            if not name.startswith((".", "~$")) and real_folder / name not in own:
                _add(found, Path(folder, name))
    return found


def _add(found: Survey, path: Path) -> None:
    try:
        if path.is_file():
            found.files.append(_identify(path))
        else:
            found.problems[path] = "it is not a regular file"
    except READ_ERRORS as error:
        found.problems[path] = getattr(error, "strerror", None) or str(error)


def _identify(path: Path) -> File:
    file = File(path, Kind.OTHER)
    kind = _KIND_OF.get(file.format)
    if file.is_compressed and kind not in (Kind.CSV, Kind.JSON):
        return File(path, Kind.ARCHIVE)
    if kind is None:
        with file.open() as stream:
            kind = Kind.OTHER if b"\0" in stream.read(4096) else Kind.TEXT
    return File(path, kind)


def name_files(files: Sequence[File]) -> str:
    if len(files) == 1:
        return str(files[0].path)
    extensions = sorted({f".{file.extension}" if file.extension else "no extension" for file in files})
    return f"{plural(len(files), 'file')} ({', '.join(extensions[:8])}{', …' if len(extensions) > 8 else ''})"
