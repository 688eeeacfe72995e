"""Makes documents of the texts of JSON records."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from lucille import Document, LucilleError, Rejected
from lucille.builtin.file_handlers.json_limits import MAX_DEPTH, MAX_VALUES, TOO_DEEP, check_depth, check_values
from lucille.builtin.file_handlers.json_values import ValueSplitter
from lucille.builtin.file_handlers.text import too_long
from lucille.java import as_text
from lucille.tables import IdRule

Count = Callable[[str], None]
"""Adds one to a counter of the run."""

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<half>\\ud[89a-f]..)", re.IGNORECASE)


class RecordParser:
    """Parses records as a handler's settings say. It holds no stream, and can be pickled."""

    def __init__(self, ids: IdRule, whitelist: Sequence[str], blacklist: Sequence[str]) -> None:
        self._ids = ids
        self._kept = frozenset(whitelist)
        self._blacklist = blacklist
        self._removed = ["run_id", *blacklist]
        self._takes_records_whole = not (ids.fields or whitelist or blacklist or ids.prefix)

    def parse(
        self, texts: Iterable[tuple[int, str | None]], source: str, count: Count
    ) -> Iterator[Document | Rejected]:
        """Yields a document or a rejection for each record in the texts.

        Each text comes with its first line, and is None if it is too long.
        """
        to_document = self._to_document
        last_line = failures_on_line = 0
        for line, text in texts:
            try:
                doc = to_document(text, count)
            except (ValueError, RecursionError):
                for piece, outcome in self._read_apart(text, count):
                    if isinstance(outcome, Document):
                        yield outcome
                        continue
                    failures_on_line = failures_on_line + 1 if line == last_line else 1
                    last_line = line
                    place = f"{source}:{line}" if failures_on_line == 1 else f"{source}:{line}#{failures_on_line}"
                    yield Rejected(place, f"{source}, line {line}: {outcome}", piece)
            else:
                yield doc

    def _read_apart(self, text: str | None, count: Count) -> Iterator[tuple[str | None, Document | str]]:
        """Reads what is not one good record: a blank line, several records on a line, or a bad one.

        It yields each record's text with its document, or else with what is wrong with it.
        """
        pieces = [text]
        if text is not None:
            if not (text := text.strip()):
                return
            if text.startswith("{") and "\n" not in text and len(text) <= MAX_VALUES:
                with suppress(LucilleError):
                    pieces = [piece for _, piece in ValueSplitter([text])]
        for piece in pieces:
            try:
                outcome: Document | str = self._to_document(piece, count)
            except RecursionError:
                outcome = TOO_DEEP
            except ValueError as error:
                outcome = str(error)
            yield piece, outcome

    def _to_document(self, text: str | None, count: Count) -> Document:
        if text is None:
            raise ValueError(too_long())
        if len(text) > MAX_VALUES:
            check_values(text)
        for_id = None
        try:
            fields = _decode(text)
        except msgspec.DecodeError:
            numbered, text = _without_half_pairs(text, numbered=True), _without_half_pairs(text)
            fields, for_id = _decode_or_explain(text), _decode(numbered)
        if type(fields) is not dict:
            raise ValueError("it is not a JSON object")
        if len(text) > 2 * MAX_DEPTH and text.count("{") + text.count("[") > MAX_DEPTH:
            check_depth(fields)
        if _may_repeat_keys(text, fields):
            fields = json.loads(text, object_pairs_hook=_gather_values)
            for_id = for_id and json.loads(numbered, object_pairs_hook=_gather_values)
        doc_id = fields.get("id")
        if for_id or not (self._takes_records_whole and type(doc_id) is str and doc_id and "run_id" not in fields):
            fields = self._shape(fields, self._id_of(for_id or fields), count)
        doc = Document.wrap(fields)
        if "___children" in fields:
            doc.children  # noqa: B018 - raises ValueError unless they are documents
        return doc

    def _id_of(self, fields: dict[str, Any]) -> str:
        if self._ids.fields:
            values = [fields.get(name) for name in self._ids.fields]
            if any(isinstance(value, dict | list) for value in values):
                raise ValueError(f"an id cannot be made of an object or a list, as in {', '.join(self._ids.fields)}")
            if not (doc_id := self._ids.make(["" if value is None else as_text(value) for value in values])):
                raise ValueError(self._ids.explain_empty())
            return doc_id
        if type(own_id := fields.get("id")) in (str, int, float) and own_id != "":
            return self._ids.prefix + as_text(own_id)
        raise ValueError('it needs an "id" that is a number or a non-empty string; or set idField to another key')

    def _shape(self, fields: dict[str, Any], doc_id: str, count: Count) -> dict[str, Any]:
        if self._kept:
            fields = {name: value for name, value in fields.items() if name in self._kept}
        if "run_id" in fields and "run_id" not in self._blacklist and "run_id" not in self._ids.fields:
            count('JSON records whose own "run_id" is replaced')
        for name in self._removed:
            fields.pop(name, None)
        fields["id"] = doc_id
        return fields


def _may_repeat_keys(text: str, fields: dict[str, Any]) -> bool:
    """Whether the quick parser, which keeps only a key's last value, may have left something out.

    Each member has a colon, so one that was left out shows as a colon that the result lacks.
    """
    colons = text.count(":")
    return colons > len(fields) and (colons != _encode(fields).count(b":") or "\\u003" in text)


def _gather_values(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which a key that comes with different values has the list of them."""
    if len(fields := dict(members)) == len(members):
        return fields
    by_key = defaultdict(list)
    for key, value in members:
        by_key[key].append(value)
    for key, values in by_key.items():
        if len(set(map(_encode, values))) > 1:
            fields[key] = [item for value in values for item in (value if type(value) is list else [value])]
    return fields


def _without_half_pairs(text: str, *, numbered: bool = False) -> str:
    """JSON with U+FFFD for each half of a surrogate pair, as in an emoji that was cut.

    With `numbered`, the half's number follows, so that two ids that differ only there stay two ids.
    """

    def mend(escape: re.Match[str]) -> str:
        if not escape["half"]:
            return escape[0]
        return "\ufffd" + (escape["half"][2:].lower() if numbered else "")

    return _ESCAPE.sub(mend, text)


def _decode_or_explain(text: str) -> Any:
    try:
        return _decode(text)
    except msgspec.DecodeError as error:
        problem = str(error).removeprefix("JSON is malformed: ")
    if place := re.search(r" \(byte (\d+)\)$", problem):
        found = text.encode()[int(place[1]) :][:12].decode(errors="ignore")
        problem = f"{problem[: place.start()]} at {found!r}{place[0]}"
    raise ValueError(f"it is not valid JSON: {problem}")
