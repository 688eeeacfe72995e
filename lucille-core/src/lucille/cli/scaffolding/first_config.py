"""A commented config for a website, or for whatever a survey found."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lucille.cli.scaffolding.document_sources import DOCUMENTS, document_kinds, document_source, site_source
from lucille.cli.scaffolding.hocon_text import block, comment, quoted
from lucille.cli.scaffolding.record_sources import TABLES, group_by_layout, record_source, table_source
from lucille.cli.scaffolding.selection import Selection
from lucille.cli.scaffolding.source import Names, Source, Wishes, is_installed
from lucille.cli.scaffolding.survey import File, Kind, Survey, name_files
from lucille.cli.terminal import plural
from lucille.plugins.catalog import PLUGIN_OF, install_hint

_MOST_PROBLEMS_NAMED = 10
_MOST_FILES_NAMED = 20
_READERS = {Kind.PARQUET: "ParquetFileHandler", Kind.VIDEO: "VideoFileHandler"}
_NEEDS_PLUGIN = f"PDF, Office, HTML and mail need a plugin, and then `init --force`. {install_hint('documents')}"
_ADVICE = {
    Kind.DOCUMENT: _NEEDS_PLUGIN,
    Kind.WORKBOOK: _NEEDS_PLUGIN,
    **{kind: f"See {name}, in the plugin {PLUGIN_OF[name]}." for kind, name in _READERS.items()},
    Kind.IMAGE: "With the plugin lucille-ocr, ReadDocument reads the text in images: add their extensions to includes.",
    Kind.ARCHIVE: "Unpack archives first, or see handleArchivedFiles in `lucille components FileConnector`.",
    Kind.OTHER: "Neither text nor a known format.",
}
_HEADER = """\
# Connectors read documents, a pipeline's stages change them, and the indexer writes them.
# Paths are relative to the folder in which you run the command.
#
#   lucille preview      shows what each stage does to the first documents
#   lucille run          brings the index up to date: under sync, it reads what changed and deletes what is gone
#   lucille components   lists the stages; `lucille components ChunkMarkdown` explains one
"""


@dataclass(frozen=True)
class FirstConfig:
    """The connectors and pipelines of a config, and notes on the files that they will not index."""

    sources: list[Source]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def for_site(cls, url: str, wishes: Wishes) -> "FirstConfig":
        return cls([site_source(url, wishes)])

    @classmethod
    def for_survey(cls, found: Survey, wishes: Wishes) -> "FirstConfig":
        """The config for the files that a survey found.

        Files of records get a connector for each layout. Two more take the rest, and whatever comes later.
        """
        rest = _Rest(found)
        names, groups = Names(DOCUMENTS, TABLES), group_by_layout(found)
        sources = [record_source(files, rest.take_group(files), names, wishes, len(groups) > 1) for files in groups]
        if found.root.is_dir():
            # It is not known which column of a later table holds its text, but passages of whole rows can be embedded.
            as_passages = [Kind.CSV] if wishes.semantic and is_installed("ReadDocument") else []
            sources.insert(0, document_source(*rest.take_kinds([*document_kinds(), *as_passages]), wishes))
            has_handler = is_installed("ExcelFileHandler")
            tables, selection = rest.take_kinds([Kind.CSV, *([Kind.WORKBOOK] if has_handler else [])])
            if selection.extensions:
                sources.append(table_source(tables, selection, wishes))
        elif rest.files and not found.problems:
            kind = rest.files[0].kind
            if kind is Kind.WORKBOOK and is_installed("ExcelFileHandler"):
                sources.append(table_source(*rest.take_kinds([kind]), wishes))
            elif kind in document_kinds():
                sources.append(document_source(*rest.take_kinds([kind]), wishes))
        notes = list(_notes(rest.files, found.problems))
        if found.root.is_dir() and Kind.DOCUMENT not in document_kinds() and _NEEDS_PLUGIN not in "".join(notes):
            notes.append(_NEEDS_PLUGIN)
        return cls(sources, notes)

    def text(self, index: Path) -> str:
        connectors = [line for source in self.sources for line in ("", *_connector(source))]
        pipelines = [line for source in self.sources for line in ("", *_pipeline(source))]
        lines = [
            _HEADER,
            *block("connectors: [", connectors[1:], "]"),
            *(line for note in self.notes for line in comment(note)),
            "",
            *block("pipelines: [", pipelines[1:], "]"),
            "",
            *comment("The embedded index: one file, and no server. Plugins add OpenSearch, Solr and others."),
            "indexer.type: SQLite",
            f"sqlite.path: {quoted(index.as_posix())}",
        ]
        return "\n".join(lines) + "\n"


class _Rest:
    """The files that no connector has taken yet. Each file, now or later, is selected by one connector at most."""

    def __init__(self, found: Survey) -> None:
        self._found = found
        self.files = list(found.files)
        self._taken_names: list[str] = []
        self._taken_extensions: set[str] = set()

    def take_group(self, files: list[File]) -> Selection:
        """Takes the files of one layout, and returns the selection that finds them.

        A later CSV file may have other columns, so a few are taken by name. Others are taken by their extensions.
        """
        chosen = set(files)
        extensions = sorted({file.extension for file in files})
        self.files = [file for file in self.files if file not in chosen]
        has_rivals = any(file.extension in extensions and file not in chosen for file in self._found.files)
        if has_rivals or (files[0].kind is Kind.CSV and len(files) <= _MOST_FILES_NAMED):
            names = sorted({file.path.name for file in files})
            self._taken_names += names
            return Selection(self._found, names=names)
        self._taken_extensions.update(extensions)
        return Selection(self._found, extensions=extensions)

    def take_kinds(self, kinds: list[Kind]) -> tuple[list[File], Selection]:
        files = [file for file in self.files if file.kind in kinds]
        usual = [extension for kind in kinds for extension in kind.extensions]
        every = dict.fromkeys([*usual, *sorted({file.extension for file in files})])
        extensions = [extension for extension in every if extension not in self._taken_extensions]
        self._taken_extensions.update(extensions)
        self.files = [file for file in self.files if file.extension not in extensions]
        return files, Selection(self._found, extensions=extensions, excluded_names=self._taken_names)


def _notes(left_out: list[File], problems: dict[Path, str]) -> Iterator[str]:
    for advice in dict.fromkeys(_ADVICE.values()):
        if files := [file for file in left_out if _ADVICE.get(file.kind) == advice]:
            yield f"Left out: {name_files(files)}. {advice}"
    for path, reason in list(problems.items())[:_MOST_PROBLEMS_NAMED]:
        yield reason if str(path) in reason else f"{path}: {reason}"
    if (more := len(problems) - _MOST_PROBLEMS_NAMED) > 0:
        yield f"{plural(more, 'more file')} cannot be read."


def _connector(source: Source) -> list[str]:
    name = quoted(source.name)
    head = [f"name: {name}", f"class: {source.connector_class}", f"pipeline: {name}", "sync {}"]
    notes = [line for note in (f"{source.name}: {source.summary}.", *source.warnings) for line in comment(note)]
    return [*notes, *block("{", [*head, *source.settings])]


def _pipeline(source: Source) -> list[str]:
    stages = source.stages or ["# { name: stamp, class: Timestamp, destField: indexed_at }"]
    return block("{", [f"name: {quoted(source.name)}", *block("stages: [", stages, "]")])
