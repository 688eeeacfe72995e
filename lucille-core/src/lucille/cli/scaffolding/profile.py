"""What a sample of records says about their fields: which can be the id, which the title, which need cleaning."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from lucille.cli.scaffolding.records import read_records
from lucille.cli.scaffolding.survey import READ_ERRORS, File
from lucille.components.records import Rejected
from lucille.errors import LucilleError, describe_error
from lucille.java import as_text, trim

_MOST_VALUES = 1_000_000
"""Bounds the time and the memory that a sample takes."""
_LONGEST_ID = 200
_ID_WORDS = ("id", "uuid", "guid", "sku", "isbn", "asin", "ean", "upc", "doi", "key", "slug", "url", "uri", "code")
_TITLE_WORDS = ("title", "headline", "subject", "heading", "name", "titel", "titre", "question")


@dataclass
class Profile:
    """What a sample of records has shown so far."""

    rows: list[dict[str, str | int]] = field(default_factory=list)
    """The values that are not empty: as text if they could be part of an id, or else as a hash."""
    fields: dict[str, None] = field(default_factory=dict)
    is_complete: bool = True
    padded: dict[str, None] = field(default_factory=dict)
    """The fields with space at the ends of a value."""
    not_text: set[str] = field(default_factory=set)
    has_empty_values: bool = False
    bad_records: int = 0
    first_problem: str | None = None
    first: dict[str, Any] = field(default_factory=dict)

    def add(self, record: dict[str, Any] | Rejected) -> None:
        if isinstance(record, Rejected):
            self.bad_records += 1
            self.first_problem = self.first_problem or record.reason
            return
        self.first = self.first or record
        self.fields.update(dict.fromkeys(record))
        row: dict[str, str | int] = {}
        for name, value in record.items():
            if value is None or value == "":
                self.has_empty_values = True
                continue
            if not isinstance(value, str):
                self.not_text.add(name)
            elif value != trim(value):
                self.padded[name] = None
            text = repr(value) if isinstance(value, list | dict) else as_text(value)
            row[name] = hash(text) if len(text) > _LONGEST_ID or isinstance(value, list | dict) else text
        self.rows.append(row)

    def distinct(self, names: Sequence[str]) -> int:
        return len({tuple(map(row.get, names)) for row in self.rows})

    def can_be_id(self, name: str) -> bool:
        return all(isinstance(row.get(name), str) for row in self.rows) and self.distinct([name]) == len(self.rows)

    def named_id(self) -> str | None:
        """A field that is named like an id, and is one."""
        return next(filter(self.can_be_id, named_like(_ID_WORDS, self.fields)), None)

    def id_like_fields(self) -> list[str]:
        return named_like(_ID_WORDS, self.fields)

    def telling_fields(self) -> list[str]:
        """Few fields that together tell apart all records that differ. Short and id-like ones are preferred."""
        long = {name for row in self.rows for name, value in row.items() if isinstance(value, int)}
        present = Counter(name for row in self.rows for name in row)
        ranked = sorted(present, key=lambda name: (name in long, -present[name]))
        wanted = len({frozenset(row.items()) for row in self.rows})
        chosen: list[str] = []
        reached = 0
        for name in dict.fromkeys([*self.id_like_fields(), *self.title_like_fields(), *ranked]):
            if reached == wanted and all(any(each in row for each in chosen) for row in self.rows if row):
                break
            if name in present and (count := self.distinct([*chosen, name])) >= min(reached + 1, wanted):
                chosen, reached = [*chosen, name], count
        return chosen

    def longest_text_field(self) -> str | None:
        lengths = {name: len(value) for name, value in self.first.items() if isinstance(value, str) and name != "id"}
        return max(lengths, key=lengths.__getitem__, default=None)

    def title_like_fields(self) -> list[str]:
        return [name for name in named_like(_TITLE_WORDS, self.fields) if name not in self.not_text]


def profile(files: Sequence[File], encoding: str | None) -> Profile:
    """Profiles a sample of the files' records. Each file gets an equal share of what is left of the sample."""
    found, values = Profile(), 0
    for position, file in enumerate(files):
        limit = values + (_MOST_VALUES - values) // (len(files) - position)
        try:
            for record in (records := read_records(file, encoding)):
                found.add(record)
                values += 1 if isinstance(record, Rejected) else len(record) + 1
                if values > limit:
                    found.is_complete &= not list(islice(records, 1))
                    break
        except (LucilleError, *READ_ERRORS) as error:
            found.add(Rejected("", f"{file.path}: {describe_error(error)}"))
    return found


def named_like(words: Sequence[str], names: Iterable[str]) -> list[str]:
    """The names that end in one of the words, as `Product ID` and `productId` do. Those that are just it go first."""
    ranked = []
    for name in names:
        parts = [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
        if parts and parts[-1] in words:
            ranked.append(((len(parts) > 1, words.index(parts[-1])), name))
    return [name for _, name in sorted(ranked, key=lambda pair: pair[0])]
