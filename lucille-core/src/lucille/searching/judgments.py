"""Readers of a test collection's queries and relevance judgments, in BEIR's and TREC's layouts."""

import csv
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from lucille.errors import LucilleError

Grades = dict[str, int]
"""How relevant each judged document is to one query. Above 0 is relevant."""

_ID_KEYS = ("_id", "id", "qid", "query_id")
_TEXT_KEYS = ("text", "query", "title")
_TOPIC_START = re.compile(r"<top>|<topic\b", re.IGNORECASE)
_TOPIC_NUMBER = re.compile(r"""<num>\s*(?:Number:)?\s*([^\s<]+)|^[^>]*number=["']([^"']+)""", re.IGNORECASE)
_TOPIC_TITLE = re.compile(r"<(?:title|query)>\s*(?:Topic:)?([^<]*)", re.IGNORECASE)
_COLUMN_NAMES = [
    re.compile(names, re.IGNORECASE)
    for names in (
        r"(q|query|topic)[-_ ]?(id)?",
        r"(corpus|doc|document|p)[-_ ]?(id|no)?",
        "score|grade|rel|relevance|label",
    )
]
_MOST_TITLE_LINES = 10
_GRADE = re.compile(r"-?\d{1,9}(?:\.0*)?")


def read_queries(path: Path) -> dict[str, str]:
    """The queries by id, from lines of JSON, from TREC's topics, or from lines with an id and the text."""
    content = _read(path)
    _, first_line = next(_lines(content), (0, ""))
    if first_line.lstrip().startswith(("{", "[")):
        entries = _json_queries(path, content)
    elif first_line.lstrip().startswith("<"):
        entries = _topics(path, content)
    else:
        entries = _plain_queries(path, content)
    queries: dict[str, str] = {}
    for query_id, text in entries:
        if queries.setdefault(query_id, text) != text:
            raise LucilleError(f'{path} has two different queries with the id "{query_id}"')
    if not queries:
        raise LucilleError(f"{path} has no queries")
    return queries


def read_qrels(path: Path) -> dict[str, Grades]:
    """The judgments by query, from lines of `query document grade`, or TREC's `query 0 document grade`."""
    judged: dict[str, Grades] = {}
    for number, cells in _judgment_rows(list(_lines(_read(path)))):
        if len(cells) not in (3, 4) or not all(cells) or not _GRADE.fullmatch(cells[-1]):
            raise LucilleError(f"{path}, line {number}: expected a query's id, a document's id and a whole number")
        query_id, doc_id, grade = cells[0], cells[-2], int(float(cells[-1]))
        if judged.setdefault(query_id, {}).setdefault(doc_id, grade) != grade:
            raise LucilleError(f'{path}, line {number}: "{doc_id}" has another grade for this query already')
    if not judged:
        raise LucilleError(f"{path} has no judgments")
    return judged


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise LucilleError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise LucilleError(f"{path} is not UTF-8 text; unpack it, or save it as UTF-8") from None


def _lines(content: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers."""
    for number, line in enumerate(content.split("\n"), 1):
        if line.strip(" \t,;") and not line.startswith(("# ", "//")):
            yield number, line


def _judgment_rows(lines: list[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    """The cells of each line. A header that names the columns decides their order. Lines above it are left out."""
    for (at, (_, header)), separator in itertools.product(enumerate(lines[:_MOST_TITLE_LINES]), "\t,; "):
        names = _split(header, separator)
        columns = [next((n for n, name in enumerate(names) if each.fullmatch(name)), -1) for each in _COLUMN_NAMES]
        if -1 not in columns:
            for number, line in lines[at + 1 :]:
                cells = _split(line, separator)
                yield number, [cells[column] if column < len(cells) else "" for column in columns]
            return
    has_other_header = lines and not any(character.isdigit() for character in lines[0][1])
    yield from ((number, _cells(line)) for number, line in (lines[1:] if has_other_header else lines))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=separator))]


def _cells(line: str) -> list[str]:
    """A line of judgments, split at the first separator that gives enough cells, or else at white space."""
    for separator in "\t,;":
        cells = [cell for cell in _split(line, separator) if cell]
        if len(cells) in (3, 4) and (separator == "\t" or len(cells[0].split()) == 1):
            return cells
    return line.split()


def _json_queries(path: Path, content: str) -> Iterator[tuple[str, str]]:
    for number, line in _lines(content):
        try:
            record = json.loads(line)
            query_id = next(record[key] for key in _ID_KEYS if isinstance(record.get(key), str | int))
            text = next(record[key] for key in _TEXT_KEYS if isinstance(record.get(key), str))
        except (ValueError, RecursionError, AttributeError, StopIteration):
            raise LucilleError(
                f'{path}, line {number}: expected JSON such as {{"_id": "1", "text": "tides"}} on each line'
            ) from None
        yield str(query_id), text


def _topics(path: Path, content: str) -> Iterator[tuple[str, str]]:
    for position, topic in enumerate(_TOPIC_START.split(content)[1:], 1):
        number, title = _TOPIC_NUMBER.search(topic), _TOPIC_TITLE.search(topic)
        if not number or not title:
            raise LucilleError(f"{path}: topic {position} needs a <num> and a <title>")
        yield number[1] or number[2], " ".join(title[1].split())


def _plain_queries(path: Path, content: str) -> Iterator[tuple[str, str]]:
    for number, line in _lines(content):
        cells = re.split("\t" if "\t" in line else "[,;: ]", line.strip(), maxsplit=1)
        if len(cells) < 2:
            raise LucilleError(f"{path}, line {number}: expected an id, a tab and the query")
        yield _unquoted(cells[0]), _unquoted(cells[1])


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
