import shutil
from functools import partial
from pathlib import Path

from lucille import Connector, ConnectorError, FileHandler, LucilleError, Publisher, publish_file, setting
from lucille.builtin.file_handlers.csv.handler import CSVFileHandler, CSVOptions
from lucille.builtin.file_uris import to_path


class CSVConnector(Connector, CSVOptions):
    """Publishes the rows of one CSV file.

    A bad row fails alone, and a file that cannot be read fails the run. FileConnector with a `csv` handler does the
    same for many files.

    Example:
        { class: CSVConnector, path: "data/books.csv", idField: isbn }
    """

    path: str
    """The file: a path, a `file:` URI or a `classpath:` name."""
    move_to_after_processing: str | None = setting(None, writes=True)
    """Local folder to move the file to, once all its rows are indexed."""
    move_to_error_folder: str | None = setting(None, writes=True)
    """Local folder to move the file to if it, or any of its rows, fails."""

    def check(self) -> None:
        shared = {field.alias or name: getattr(self, name) for name, field in CSVOptions.setting_fields().items()}
        settings = {"class": CSVFileHandler, "docIdPrefix": self.doc_id_prefix, **shared}
        self._handler = self.context.create(FileHandler, settings)

    def local_sources(self) -> list[Path]:
        return [Path(to_path(self.path))]

    def execute(self, publisher: Publisher) -> None:
        folders = [self.move_to_after_processing, self.move_to_error_folder]
        for folder in filter(None, folders):
            Path(folder).mkdir(parents=True, exist_ok=True)
        to_done, to_errors = (partial(self._move, folder) if folder else None for folder in folders)
        try:
            self._claim_ids()
            publish_file(
                publisher,
                self._handler,
                self.path,
                on_confirmed=to_done,
                on_failed=to_errors,
                leaves_source=bool(to_done),
            )
        except ConnectorError:
            if to_errors:
                to_errors()
            raise
        if not any(folders):
            publisher.listing_complete()

    def _claim_ids(self) -> None:
        """Claims the ids that the file's rows get from its name.

        Under sync the handler never sees an unchanged file, whose ids another connector's file must not take.
        """
        try:
            self._handler.claim_ids(self.path)
        except LucilleError as error:
            raise ConnectorError(f"cannot read {self.path}: {error}") from None

    def _move(self, folder: str) -> None:
        try:
            shutil.move(to_path(self.path), folder)  # It refuses to replace a file in that folder.
        except OSError as error:
            self.context.log.warning("%s stays where it is, as it cannot be moved to %s: %s", self.path, folder, error)
