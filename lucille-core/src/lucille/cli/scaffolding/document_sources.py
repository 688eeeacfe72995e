"""Connectors for the files and web pages that become passages."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from lucille.cli.scaffolding.hocon_text import array, block, comment, quoted
from lucille.cli.scaffolding.selection import Selection
from lucille.cli.scaffolding.source import Source, Wishes, is_installed
from lucille.cli.scaffolding.survey import READ_ERRORS, File, Kind, name_files
from lucille.errors import LucilleError

DOCUMENTS = "documents"
_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_TITLE = quoted(r"\A\s*# +(.+)")


def document_kinds() -> list[Kind]:
    """The kinds of file that can be made into passages with what is installed."""
    return [Kind.TEXT, Kind.JSON, *([Kind.DOCUMENT, Kind.WORKBOOK] if is_installed("ReadDocument") else [])]


def document_source(files: Sequence[File], selection: Selection, wishes: Wishes) -> Source:
    if is_installed("ReadDocument"):
        settings = selection.settings(["getFileContent: false"])
        stages = _read_stages(wishes.encoding_setting)
    else:
        settings = selection.settings()
        stages = [
            _stage("decode", "DecodeText", *wishes.encoding_setting),
            _stage("title", "ApplyRegex", "source: [text]", "dest: [title]", f"regex: {_TITLE}"),
        ]
    summary = f"{name_files(files)}, as cited passages" if files else "documents that come later, as cited passages"
    stages += _passage_stages(wishes)
    return Source(DOCUMENTS, summary, len(files), settings, stages, sample_text=_sample_text(files))


def site_source(url: str, wishes: Wishes) -> Source:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise LucilleError(f"cannot read the URL: {error}") from None
    if not parts.hostname:
        raise LucilleError("the URL has no host")
    if "@" in parts.netloc:
        raise LucilleError("leave the user and password out of the URL, and fill in the config's credentials instead")
    settings = [
        *array("urls", [url]),
        *comment("It stays on that host and below that folder, and obeys robots.txt. To narrow it, or to log in:"),
        '# excludes: [".*/archive/.*"]',
        "# maxPages: 1000",
        "# credentials: [{ username: reader, password: ${SITE_PASSWORD} }]",
    ]
    stages = [*_read_stages(["skipUnknown: true", *wishes.encoding_setting]), *_passage_stages(wishes)]
    return Source("site", f"the pages at {url}, as cited passages", None, settings, stages, "WebCrawler")


def embed_stage(source: str, *settings: str) -> list[str]:
    lines = ["name: embed", "class: Embed", f"source: {quoted(source)}", f"model: {quoted(_MODEL)}", *settings]
    return [*comment("The model is downloaded at the first run, and runs on this machine."), *block("{", lines)]


def _read_stages(settings: list[str]) -> list[str]:
    return [*comment("Turns each file into Markdown."), _stage("read", "ReadDocument", *settings)]


def _passage_stages(wishes: Wishes) -> list[str]:
    note = comment("Replaces each document with its passages, which have headings and a citation.")
    if not wishes.semantic:
        return [*note, _stage("chunk", "ChunkMarkdown")]
    return [*note, _stage("chunk", "ChunkMarkdown", f"model: {quoted(_MODEL)}"), *embed_stage("text")]


def _stage(name: str, stage_class: str, *settings: str) -> str:
    return f"{{ {', '.join([f'name: {name}', f'class: {stage_class}', *settings])} }}"


def _sample_text(files: Sequence[File]) -> str:
    """The start of a text file. It only suggests a word to search for, so what cannot be read does not matter."""
    for file in files:
        if file.extension in ("md", "txt"):
            try:
                with file.open() as stream:
                    return stream.read(1000).decode(errors="replace").rpartition(" ")[0]
            except READ_ERRORS:
                continue
    return ""
