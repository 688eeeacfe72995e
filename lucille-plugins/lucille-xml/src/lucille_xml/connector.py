"""The XMLConnector."""

from pathlib import Path
from urllib.parse import urlsplit

from lucille import ConfigError, Connector, FieldName, FileHandler, Publisher, publish_file
from lucille.system import path_from_uri_path
from lucille_xml.handler import XMLFileHandler, XMLOptions


class XMLConnector(Connector, XMLOptions):
    """Publishes the records of some XML files, each with its source text in one field.

    A file that is missing or malformed fails the run. FileConnector with an `xml` handler does the same for whole
    folders, archives and cloud storage.

    Example:
        {
          class: XMLConnector
          filePaths: ["data/catalog.xml"]
          xmlRootPath: "/catalog/book"
          xmlIdPath: "/catalog/book/isbn"
          outputField: xml
        }
    """

    output_field: FieldName
    """The field for the record's text."""
    file_paths: list[str] | None = None
    """The files, in order: paths, `file:` URIs or `classpath:` names."""
    url_files: list[str] | None = None
    """Files to read in place of `filePaths`. What follows `file://` is a plain path, and may be relative."""

    def __post_init__(self) -> None:
        if self.url_files is not None:
            key, self._files = "urlFiles", [url.removeprefix("file://") for url in self.url_files]
        elif self.file_paths is not None:
            key, self._files = "filePaths", self.file_paths
        else:
            raise ConfigError('needs "filePaths", a list of the files to read')
        for position, file in enumerate(self._files):
            if file.lower().startswith(("http://", "https://")):
                raise ConfigError("cannot be a web address; download the file, and give its path", at=(key, position))

    def check(self) -> None:
        settings = {field.alias or name: getattr(self, name) for name, field in XMLFileHandler.setting_fields().items()}
        self._handler = self.context.create(FileHandler, {"class": XMLFileHandler, **settings})

    def local_sources(self) -> list[Path]:
        return [
            Path(path_from_uri_path(urlsplit(file).path) if file.startswith("file:") else file) for file in self._files
        ]

    def execute(self, publisher: Publisher) -> None:
        for file in self._files:
            publish_file(publisher, self._handler, file)
        publisher.listing_complete()
