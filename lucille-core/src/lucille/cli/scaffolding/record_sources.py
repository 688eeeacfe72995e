"""Connectors for files of records: CSV, JSON and workbooks."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from lucille.cli.scaffolding.document_sources import embed_stage
from lucille.cli.scaffolding.hocon_text import array, block, comment, quoted, slug
from lucille.cli.scaffolding.profile import Profile, profile
from lucille.cli.scaffolding.records import HANDLERS, read_records
from lucille.cli.scaffolding.selection import Selection
from lucille.cli.scaffolding.source import Names, Source, Wishes
from lucille.cli.scaffolding.survey import READ_ERRORS, File, Kind, Survey, name_files
from lucille.cli.terminal import plural
from lucille.document import RESERVED_FIELDS
from lucille.errors import LucilleError, describe_error

TABLES = "tables"
_FIRST_RECORDS = 20
_MOST_LAYOUTS = 20


def group_by_layout(found: Survey) -> list[list[File]]:
    """Puts together the files that one handler's settings suit, and notes in the survey those without a record.

    In a folder, a JSON file that is one object without an id is hardly a record, and is in no group. Nor are files
    whose name does not tell their layout, or the CSV files of a folder that has very many layouts.
    """
    groups: dict[Hashable, list[File]] = defaultdict(list)
    for file in found.files:
        if file.kind in HANDLERS and (layout := _layout(file, found)) is not None:
            groups[file.kind, layout].append(file)
    files_named = Counter(file.path.name for file in found.files)
    has_few_layouts = len(groups) <= _MOST_LAYOUTS
    kept = []
    for files in groups.values():
        members_named = Counter(file.path.name for file in files)
        files = [file for file in files if members_named[file.path.name] == files_named[file.path.name]]
        if files and (has_few_layouts or files[0].kind is Kind.JSON):
            kept.append(files)
    return kept


def _layout(file: File, found: Survey) -> frozenset[str] | None:
    start = Profile()
    try:
        for record in islice(read_records(file, found.encoding), _FIRST_RECORDS):
            start.add(record)
    except (LucilleError, *READ_ERRORS) as error:
        start.first_problem = describe_error(error)
    if not start.fields:
        found.problems[file.path] = start.first_problem or "it has no records"
        return None
    if file.kind is Kind.CSV:
        return frozenset(start.fields)
    if file.extension == "json" and len(start.rows) == 1 and not start.named_id() and found.root.is_dir():
        return None
    return frozenset(start.id_like_fields()[:1] or start.fields)


def record_source(files: list[File], selection: Selection, names: Names, wishes: Wishes, with_prefix: bool) -> Source:
    """The connector for files of one layout."""
    first, seen = files[0], profile(files, wishes.encoding)
    stem = first.path.name.partition(".")[0] if len(files) == 1 else first.path.resolve().parent.name
    amount = plural(len(seen.rows), "row" if first.kind is Kind.CSV else "record")
    contents = f"{amount if seen.is_complete else f'over {amount}'} with {plural(len(seen.fields), 'field')}"
    source = Source(names.take(slug(stem) or first.format), f"{name_files(files)}, {contents}", len(files))
    handler = [*_id_settings(seen, source, first.kind), *wishes.encoding_setting]
    if with_prefix:
        prefix = f"docIdPrefix: {quoted(f'{source.name}-')}"
        handler += [*comment("Keeps these ids apart from those of the other connectors."), prefix]
    if first.kind is Kind.CSV and seen.has_empty_values:
        handler += [*comment("An empty cell gives no field."), 'ignoredTerms: [""]']
    source.settings = [*selection.settings(_file_options(files)), *comment(f"Fields: {_listed(list(seen.fields))}.")]
    for extension in sorted({file.format for file in files}):
        named = [] if extension in ("csv", "json", "jsonl") else [f"class: {HANDLERS[first.kind]}"]
        source.settings += block(f"fileHandlers.{extension} {{", [*named, *handler])
    source.stages = [*(_embedding(seen) if wishes.semantic else ()), *_stages(seen)]
    source.warnings += _warnings(seen)
    texts = [seen.first.get(name) for name in (*seen.title_like_fields(), *seen.fields) if name != "id"]
    source.sample_text = " ".join(text[:200] for text in texts if isinstance(text, str))
    return source


def table_source(files: Sequence[File], selection: Selection, wishes: Wishes) -> Source:
    """The connector for tables of any layout, whose rows are told apart by their file and their number."""
    summary = f"{name_files(files) if files else 'tables that come later'}, a document for each row"
    source = Source(TABLES, summary, len(files), selection.settings(_file_options(files)))
    for extension in dict.fromkeys(each.removesuffix(".gz") for each in selection.extensions):
        handler = ["idsByPath: true"]
        if extension in Kind.CSV.extensions:
            handler = [f"class: {HANDLERS[Kind.CSV]}", *handler, *wishes.encoding_setting]
        source.settings.append(f"fileHandlers.{extension} {{ {', '.join(handler)} }}")
    if wishes.semantic:
        source.warnings.append("These rows get no embeddings, as it is not known which column holds their text.")
    return source


def _file_options(files: Sequence[File]) -> list[str]:
    return ["handleCompressedFiles: true"] if any(file.is_compressed for file in files) else []


def _embedding(seen: Profile) -> list[str]:
    if (text_field := seen.longest_text_field()) is None:
        return []
    titles = [name for name in seen.title_like_fields()[:1] if name != text_field]
    return embed_stage(text_field, *(array("contextFields", titles) if titles else ()))


def _id_settings(seen: Profile, source: Source, kind: Kind) -> Iterator[str]:
    extent = "all" if seen.is_complete else "the first"
    checked = f"{extent} {len(seen.rows):,} records" if len(seen.rows) > 1 else "the one record"
    risk = "A record replaces any earlier one with the same id."
    if name := seen.named_id():
        source.summary += f", id from {quoted(name)}"
        yield from comment(f"It is filled in and unique in {checked}. {risk}")
        yield f"idField: {quoted(name)}"
        return
    for name in seen.id_like_fields()[:1]:
        source.warnings.append(f"{quoted(name)} cannot be the id, as some values repeat or are missing.")
    if kind is Kind.CSV:
        source.summary += ", id from the row's number"
        yield from comment("An id is the file's path and the row's number. A column with a unique key is steadier.")
        yield "idsByPath: true"
        yield "# idField: sku"
    else:
        names = seen.telling_fields()
        source.summary += f", id from {_listed(names)}"
        yield from comment(f"No field is plainly an id. These tell apart {checked}, but for exact copies. {risk}")
        yield from array("idFields", names)
        if not seen.is_complete:
            source.warnings.append(f"Only {checked} were read. Make sure that idFields tell the later ones apart too.")


def _stages(seen: Profile) -> Iterator[str]:
    if padded := [name for name in seen.padded if name and name not in RESERVED_FIELDS | seen.not_text]:
        yield from comment("Some values have spaces at their ends.")
        yield from block("{", ["name: trim", "class: TrimWhitespace", *array("fields", padded)])
    if not seen.fields.keys() & {"title", "name"}:
        for name in seen.title_like_fields()[:1]:
            yield from comment('A hit is shown by its "title", where a match also counts more.')
            yield f"{{ name: title, class: RenameFields, fieldMapping {{ {quoted(name)}: title }} }}"


def _warnings(seen: Profile) -> Iterator[str]:
    if seen.bad_records:
        yield f"{plural(seen.bad_records, 'record')} will fail. The first: {seen.first_problem}"
    for name, value in seen.first.items() if len(seen.rows) == 1 else ():
        if isinstance(value, list) and len(value) > 1 and all(isinstance(each, dict) for each in value):
            yield (
                f"The file is one object, and so one document. If the {len(value):,} objects in {quoted(name)} are "
                "the documents, save that array as a file of its own."
            )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:40])) + (f" and {len(names) - 40:,} more" if len(names) > 40 else "")
