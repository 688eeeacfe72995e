import hashlib
import io
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from lucille import Document, FileHandler, LucilleError, ReadsFiles, Rejected, Stage, StageError, setting
from lucille.builtin.file_handlers.by_extension import HandlersByExtension


class ApplyFileHandlers(ReadsFiles, Stage):
    """Emits the records of a CSV, JSON or other file as child documents.

    The extension of the path picks the handler. The bytes come from the content field or, without one, from the
    path. A bad record fails alone, and a file that cannot be read fails the parent.

    Example:
        { class: ApplyFileHandlers, fileHandlers { csv { idField: sku } } }
    """

    stateless = False  # Of two files whose records would get the same ids, the first is read.

    file_handlers: dict[str, dict[str, Any]] = setting(min_length=1)
    """A handler's settings for each extension. `csv`, `json`, `jsonl`, `xml` and workbooks need no `class`."""
    file_path_field: str = "file_path"
    """Field that holds the file's path or URI."""
    file_content_field: str = "file_content"
    """Field that may hold the file's bytes."""

    def check(self) -> None:
        self._handlers = HandlersByExtension(self.file_handlers, self.context)
        self._claims = Path(tempfile.gettempdir(), f"lucille-ids-{_digest(self.context.run_id)}")

    def stop(self) -> None:
        shutil.rmtree(self._claims, ignore_errors=True)

    def process_document(self, doc: Document) -> Iterator[Document | Rejected]:
        path = doc.get_string(self.file_path_field)
        if path is None or (handler := self._handlers.find(path)) is None:
            return
        try:
            self._claim_ids(handler, path)
            with self._open(doc, path) as stream:
                yield from filter(None, handler.read(stream, path))
        except (OSError, LucilleError) as error:
            raise StageError(f'cannot read "{path}": {getattr(error, "strerror", None) or error}') from error

    def fingerprint(self) -> str:
        return repr(self._handlers.fingerprints())

    def _claim_ids(self, handler: FileHandler, path: str) -> None:
        """Claims the ids that a file's records get from its name, across all lanes.

        A handler knows only the files of its own process, so the lanes note their claims in a folder.
        """
        if self.context.lanes > 1 and (stem := handler.id_stem(path)) is not None:
            from filelock import FileLock

            self._claims.mkdir(mode=0o700, exist_ok=True)
            with FileLock(self._claims / "lock"):
                if not (claim := self._claims / _digest(stem)).exists():
                    claim.write_text(path, "utf-8", "surrogatepass")
                handler.claim_ids(claim.read_text("utf-8", "surrogatepass"))
        handler.claim_ids(path)

    def _open(self, doc: Document, path: str) -> BinaryIO:
        if doc.get_first(self.file_content_field) is None:
            return self.context.open(path, doc)
        if (content := doc.get_bytes(self.file_content_field)) is None:
            raise StageError(f'the field "{self.file_content_field}" holds neither bytes nor base64')
        return io.BytesIO(content)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
