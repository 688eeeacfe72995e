"""The TextExtractor stage."""

import codecs
import mimetypes
import os
import re
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from pydantic import SecretStr

from lucille import (
    RESERVED_FIELDS,
    ConfigError,
    Document,
    Encoding,
    FieldName,
    LucilleError,
    ReadsFiles,
    Settings,
    Stage,
    StageError,
    decode_text,
    install_hint,
    setting,
)
from lucille.java import trim
from lucille_tika import jar
from lucille_tika.client import Client, Extraction
from lucille_tika.completeness import missing_end
from lucille_tika.local_server import LocalServer, find_java
from lucille_tika.server import RemoteServer, Server

_JVM_ARGS = ["-Djava.awt.headless=true", "-XX:+ExitOnOutOfMemoryError"]
_TEXT_NAME = re.compile(r".*\.(txt|text|log|md|markdown|csv|tsv)", re.IGNORECASE | re.DOTALL)
_OTHER_FORMAT = re.compile(rb"%PDF-\d|PK\x03\x04|\{\\rtf1")
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Fork(Settings):
    """The process of the server that the stage starts."""

    enabled: bool = False
    """Accepted for Java Lucille's configs. Parsing always runs in a process of its own."""
    pool_size: int = setting(5, ge=1, tuning=True)
    """Accepted for Java Lucille's configs. One server parses a file for each lane at once."""
    jvm_args: list[str] = []
    """Options for the JVM, such as `-Xmx4g`."""
    server_pulse_millis: int = setting(1000, ge=1)
    """How often the server checks that the run has not been killed."""


class TextExtractor(ReadsFiles, Stage):
    """Extracts text and metadata from PDF, Office, HTML and many other kinds of file, with Apache Tika.

    Without `serverUrl` it downloads the Tika server once, and runs one on loopback for all lanes until the run ends.
    That needs Java 11 or later.

    The type of a file is told from its content, except that one named like `notes.txt` is text. Its text, with that
    of any files inside it, is added to `textField`, and its metadata to fields such as `tika_content_type` and
    `tika_dc_title`. A file that is missing, protected by a password, damaged or too slow to parse fails alone. Files
    without any text are counted. If the server stays away, the run ends with the rest pending.

    Example:
        {
          class: TextExtractor
          filePathField: file_path
          whitelist: [content_type, dc_title]
        }
    """

    stateless = True

    file_path_field: str | None = None
    """The field with the file's path or URI. Give this or `byteArrayField`."""
    byte_array_field: str | None = None
    """The field with the file's content."""
    text_field: FieldName = "text"
    """The field that the text is added to."""
    format: Literal["text", "markdown"] = "text"
    """`markdown` gives headings, lists, tables and a form feed between pages, for ChunkMarkdown, and sets
    `content_type`. It needs lucille-documents."""
    encoding: Encoding = "utf-8"
    """The encoding of text files that have no byte-order mark."""
    metadata_prefix: str = "tika"
    """Stands, with `_`, before each metadata field's name. It may be empty."""
    whitelist: list[str] = []
    """The only metadata to keep, named as in the document but without the prefix: `dc_title`."""
    blacklist: list[str] = []
    """Metadata to leave out, named in the same way."""
    field_names_field: FieldName | None = None
    """A field that gets the names of the metadata fields."""
    metadata_fields: dict[str, str] = {}
    """Metadata to start from, as Tika's key and the field that holds it. `resourceName` and `Content-Type` help to
    tell the file's type."""
    text_content_limit: int = setting(-1, ge=-1, lt=2**31)
    """How many characters of text to keep, or -1 for all."""
    parse_timeout: timedelta = setting(timedelta(minutes=5), gt=timedelta(), tuning=True)
    """How long one file may take. A bare number is milliseconds."""
    max_file_bytes: int = setting(1 << 30, ge=1)
    """A larger file fails."""
    allow_partial: bool = False
    """Keeps whatever text a damaged or protected file gives, with a warning, in place of failing it."""
    tika_config_path: str | None = None
    """A local Tika configuration, in XML, for the server that the stage starts."""
    fork: Fork | None = None
    """Options for that server's process."""
    server_jar: str | None = None
    """A local `tika-server-standard` jar to run, in place of a download."""
    server_jar_url: SecretStr | None = None
    """Where to download that jar from, such as a company's mirror. Its checksum must be the known one."""
    server_url: SecretStr | None = None
    """A running Tika server to use, such as `http://localhost:9998`."""

    def __post_init__(self) -> None:
        if (self.file_path_field is None) == (self.byte_array_field is None):
            raise ConfigError('needs exactly one of "filePathField" and "byteArrayField"')
        for key, url in (("serverUrl", self.server_url), ("serverJarUrl", self.server_jar_url)):
            if url and not re.match(r"https?://[^/\s]", url.get_secret_value(), re.IGNORECASE):
                raise ConfigError("must start with http:// or https://", at=key)
        if self.server_url and self.tika_config_path:
            raise ConfigError('cannot configure the server at "serverUrl"; give it to that one', at="tikaConfigPath")
        if self.format == "markdown" and find_spec("lucille_documents") is None:
            raise ConfigError(f"needs lucille-documents for Markdown. {install_hint('documents')}", at="format")

    @property
    def gains_from_lanes(self) -> bool:
        return self.server_url is None

    def fingerprint(self) -> str | bytes | None:
        # The number goes up when the same settings give other results.
        return f"2 {self.context.hash_files([self.tika_config_path] if self.tika_config_path else [])}"

    def start(self) -> None:
        self._server = self.create_server()
        self._server.start()
        seconds = self.parse_timeout.total_seconds()
        self._client = Client(self._server, seconds, self.text_content_limit, xhtml=self.format == "markdown")

    def stop(self) -> None:
        self._server.stop()

    def create_server(self) -> Server:
        if self.server_url:
            return RemoteServer(self.server_url.get_secret_value())
        fork = self.fork or Fork()
        java = [find_java(), *_JVM_ARGS, *fork.jvm_args]
        config = ["-c", _readable(self.tika_config_path, "tikaConfigPath")] if self.tika_config_path else []
        if self.server_jar:
            path = _readable(self.server_jar, "serverJar")
        else:
            path = str(
                jar.cached_jar(self.server_jar_url.get_secret_value() if self.server_jar_url else jar.DEFAULT_URL)
            )
        return LocalServer(self.context.run_id, java, [path, *config], fork.server_pulse_millis / 1000)

    def process_document(self, doc: Document) -> None:
        if doc.get_first(self.file_path_field or self.byte_array_field or "") is None:
            return
        known = {key: values for key, field in self.metadata_fields.items() if (values := doc.get_string_list(field))}
        file = doc.get_string(self.file_path_field or "file_path") or doc.id
        try:
            content, name = self._content(doc, file), _name_hint(known)
            plain = self._plain_text(content, name or file)
            extraction = self._extract(content, name, plain)
            if extraction.failure and not self.allow_partial:
                raise StageError(extraction.failure)
        except (OSError, LucilleError) as error:
            reason = getattr(error, "strerror", None) or error
            raise StageError(f"cannot extract {file}: {reason}", fatal=getattr(error, "fatal", False)) from error
        if extraction.failure:
            self.context.log.warning("Keeping what could be extracted from %s: %s", file, extraction.failure)
            self.context.count("partial extractions")
        text = "".join(extraction.parts)
        if self.format == "markdown":
            text = self._markdown(extraction, plain)
            doc["content_type"] = extraction.metadata.get("Content-Type", ["text/plain"])[0].partition(";")[0]
        if not text.strip():
            self.context.count("empty extractions")
        doc.set_or_add(self.text_field, text)
        extraction.metadata.pop("resourceName", None)
        self._add_metadata(doc, known | extraction.metadata)

    def _content(self, doc: Document, file: str) -> bytes:
        if self.byte_array_field is None:
            chunks, size = [], 0
            with self.context.open(file, doc) as stream:
                while size <= self.max_file_bytes and (chunk := stream.read(1 << 20)):
                    chunks.append(chunk)
                    size += len(chunk)
            content = b"".join(chunks)
        elif (given := doc.get_bytes(self.byte_array_field)) is not None:
            content = given
        else:
            raise StageError(f'the field "{self.byte_array_field}" holds neither bytes nor base64')
        if len(content) > self.max_file_bytes:
            raise StageError(f'it has over {self.max_file_bytes:,} bytes; see "maxFileBytes"')
        return content

    def _plain_text(self, content: bytes, name: str) -> str | None:
        """The text of a file that is named as text and is no other format. Tika would guess its type and encoding."""
        is_wide = content.startswith(_UTF16_MARKS) or codecs.lookup(self.encoding).name.startswith(("utf-16", "utf-32"))
        if not _TEXT_NAME.fullmatch(name) or _OTHER_FORMAT.match(content) or (b"\0" in content[:1024] and not is_wide):
            return None
        try:
            return decode_text(content, self.encoding)
        except UnicodeError:
            raise StageError(f'it is not text in {self.encoding}: set "encoding", such as windows-1252') from None

    def _markdown(self, extraction: Extraction, plain: str | None) -> str:
        from lucille_tika.markdown import to_markdown

        if plain is None:
            return "\n\n".join(map(to_markdown, extraction.parts))
        return plain if self.text_content_limit < 0 else plain[: self.text_content_limit]

    def _extract(self, content: bytes, name: str | None, plain: str | None) -> Extraction:
        if not content:
            return Extraction([], {})
        if plain:
            # With the mark, Tika has no encoding to guess.
            return self._client.extract(plain.encode("utf-8-sig"), name, is_text=True)
        truncation = missing_end(content)
        if truncation and not self.allow_partial:
            raise StageError(truncation)
        extraction = self._client.extract(content, name)
        extraction.failure = truncation or extraction.failure
        return extraction

    def _add_metadata(self, doc: Document, metadata: dict[str, list[str]]) -> None:
        for key, values in metadata.items():
            name = re.sub("[ :-]", "_", trim(key).lower())
            if name in self.blacklist or (self.whitelist and name not in self.whitelist):
                continue
            field = f"{self.metadata_prefix}_{name}" if self.metadata_prefix else name
            if not field or field in RESERVED_FIELDS:
                continue
            for value in values:
                doc.set_or_add(field, value)
            if self.field_names_field:
                doc.set_or_add(self.field_names_field, field)


def _name_hint(known: dict[str, list[str]]) -> str | None:
    """A content type is passed as a file name, since the server would let the header overrule the content."""
    if "resourceName" in known:
        return known["resourceName"][0]
    media_type = known.get("Content-Type", [""])[0].partition(";")[0].strip()
    return f"file{extension}" if (extension := mimetypes.guess_extension(media_type)) else None


def _readable(path: str, key: str) -> str:
    if not Path(path).is_file() or not os.access(path, os.R_OK):
        raise StageError(f'"{key}" is {path}, which is not a file that can be read')
    return str(Path(path).resolve())
