"""Tells a file's format: by its first bytes where those say, and else by its declared type or its name."""

import io
import mimetypes
import re
import zipfile
from pathlib import PurePosixPath

from lucille import StageError
from lucille_documents.reading import File, damaged, locked

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ODT = "application/vnd.oasis.opendocument.text"
ODP = "application/vnd.oasis.opendocument.presentation"
ODS = "application/vnd.oasis.opendocument.spreadsheet"
HTML = "text/html"
MARKDOWN = "text/markdown"
TEXT = "text/plain"
CSV = "text/csv"
MAIL = "message/rfc822"
UNKNOWN = "application/octet-stream"

SHEETS = (XLSX, ODS)

_PACKAGES = (DOCX, PPTX, XLSX, ODT, ODP, ODS)
_MAIN_FOLDERS = {"word": DOCX, "ppt": PPTX, "xl": XLSX}
_EXTENSIONS = {
    ".docx": DOCX,
    ".pptx": PPTX,
    ".xlsx": XLSX,
    ".odt": ODT,
    ".odp": ODP,
    ".ods": ODS,
    **dict.fromkeys((".md", ".markdown", ".mdx"), MARKDOWN),
    **dict.fromkeys((".txt", ".text", ".log", ".rst", ".adoc"), TEXT),
    ".xhtml": HTML,
    ".tsv": CSV,
    ".rtf": "application/rtf",
    ".epub": "application/epub+zip",
}
_ALIASES = {"application/xhtml+xml": HTML, "text/x-markdown": MARKDOWN, "text/tab-separated-values": CSV}
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/webp": rb"RIFF....WEBP",
    "application/rtf": rb"\{\\rtf1",
}
IMAGES = frozenset({*(name for name in _SIGNATURES if name.startswith("image/")), "image/bmp"})

_PDF_START = re.compile(rb"%PDF-\d\.\d")
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_STANDARD_TYPES = mimetypes.MimeTypes().types_map[True]  # Python's own table, which is the same on every machine.


def media_type(file: File, max_unpacked_bytes: int) -> str:
    """Raises StageError for a file that is not what it claims to be, is locked, or would unpack past the limit."""
    claimed = _claimed_type(file)
    head = file.content[:1024]
    if head.startswith(b"PK\x03\x04"):
        return _package_type(file.content, max_unpacked_bytes) or _other_than_ours(claimed, "application/zip")
    if _PDF_START.match(head) or (claimed == PDF and _PDF_START.search(head)):
        return PDF
    if head.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in file.content:
            raise locked()
        return _other_than_ours(claimed, UNKNOWN)
    if by_signature := _type_by_signature(head):
        return by_signature
    if claimed == PDF or claimed in _PACKAGES:
        raise damaged("it does not begin as a file of its type does") if head else StageError("it is empty")
    if claimed not in (TEXT, MARKDOWN) and _HTML_START.match(head):
        return HTML
    if claimed:
        return claimed
    return TEXT if head.startswith(_BYTE_ORDER_MARKS) or not _CONTROL_BYTE.search(head) else UNKNOWN


def is_source_text(media: str) -> bool:
    """Whether it is text with a syntax of its own, such as a program, JSON or XML."""
    return media.startswith("text/") or bool(re.fullmatch(r"application/(.*json|.*xml|javascript|x-sh|x-tex)", media))


def is_image(content: bytes) -> bool:
    return _type_by_signature(content) in IMAGES


def _type_by_signature(content: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, content, re.DOTALL)), None)


def _claimed_type(file: File) -> str | None:
    extension = PurePosixPath(file.name).suffix.lower()
    by_name = _EXTENSIONS.get(extension) or _STANDARD_TYPES.get(extension)
    # Servers and mail programs declare these two for whatever they do not know.
    if file.declared_type in ("", UNKNOWN) or (file.declared_type == TEXT and by_name in (MARKDOWN, CSV)):
        return None if by_name in (None, UNKNOWN) else _ALIASES.get(by_name, by_name)
    return _ALIASES.get(file.declared_type, file.declared_type)


def _other_than_ours(claimed: str | None, default: str) -> str:
    """The claimed type of a container that has no reader here, unless the claim would send it to one."""
    if claimed is None or claimed in (PDF, MAIL, *_PACKAGES, *IMAGES) or is_source_text(claimed):
        return default
    return claimed


def _package_type(content: bytes, max_unpacked_bytes: int) -> str | None:
    """The type of an Office or OpenDocument file, or None for any other zip file."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            parts = package.infolist()
            if sum(part.file_size for part in parts) > max_unpacked_bytes:
                raise StageError(f'it unpacks to over {max_unpacked_bytes:,} bytes; see "maxUnpackedBytes"')
            if any(part.flag_bits & 1 for part in parts):
                raise locked()
            names = package.namelist()
            if "mimetype" in names:
                with package.open("mimetype") as stream:
                    return stream.read(100).decode(errors="replace").strip().removesuffix("-template")
    except zipfile.BadZipFile:
        raise damaged("its zip container cannot be read") from None
    if "[Content_Types].xml" not in names:
        return None
    folders = {name.partition("/")[0] for name in names}
    return next((media for folder, media in _MAIN_FOLDERS.items() if folder in folders), None)
