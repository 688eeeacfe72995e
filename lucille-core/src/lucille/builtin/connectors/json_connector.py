from pathlib import Path

from lucille import Connector, Encoding, FileHandler, Publisher, publish_file
from lucille.builtin.file_handlers.json_handler import JsonFileHandler
from lucille.builtin.file_uris import to_path


class JSONConnector(Connector):
    """Publishes the objects of one JSON or JSON Lines file.

    Each needs an `id`. A bad record fails alone, and a file that cannot be read fails the run. FileConnector with
    a `json` handler does the same for many files, and has more settings.

    Example:
        { class: JSONConnector, jsonPath: "data/books.jsonl" }
    """

    json_path: str
    """The file: a path, a `file:` URI or a `classpath:` name."""
    encoding: Encoding = "utf-8"
    """The file's text encoding, unless it has a byte-order mark."""

    def check(self) -> None:
        settings = {"class": JsonFileHandler, "docIdPrefix": self.doc_id_prefix, "encoding": self.encoding}
        self._handler = self.context.create(FileHandler, settings)

    def local_sources(self) -> list[Path]:
        return [Path(to_path(self.json_path))]

    def execute(self, publisher: Publisher) -> None:
        publish_file(publisher, self._handler, self.json_path)
        publisher.listing_complete()
