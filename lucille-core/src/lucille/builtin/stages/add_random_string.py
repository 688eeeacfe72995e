import random
from collections.abc import Sequence

from lucille import ConfigError, Document, Encoding, FieldName, ReadsFiles, Stage, StageError, UpdateMode, setting
from lucille.builtin.stages.random_values import count_range
from lucille.java import read_lines


class AddRandomString(ReadsFiles, Stage):
    """Adds random terms to a field.

    The terms are lines of a file or, without one, the numbers from 0 up to `rangeSize`. A term may be drawn twice.

    Example:
        { class: AddRandomString, fieldName: tags, rangeSize: 100, minNumOfTerms: 1, maxNumOfTerms: 4 }
    """

    stateless = True

    field_name: FieldName = "data"
    """Field to add to."""
    input_data_path: str | None = None
    """A file with a term on each line."""
    encoding: Encoding = "utf-8"
    """The file's encoding."""
    range_size: int | None = setting(None, ge=1)
    """How many terms there are to draw from. With a file, that many of its lines are picked for the run."""
    min_num_of_terms: int | None = setting(None, ge=0)
    """The least number of terms for a document. Without this and `maxNumOfTerms`, each gets one."""
    max_num_of_terms: int | None = setting(None, ge=0)
    """The greatest number of terms for a document."""
    is_nested: bool = False
    """Whether to set the field to a list of objects, each `{"data": term}`."""
    concatenate: bool = False
    """Whether to join the terms with spaces into one value."""

    def __post_init__(self) -> None:
        if self.input_data_path is None and self.range_size is None:
            raise ConfigError('give "inputDataPath", "rangeSize" or both')
        if self.is_nested and self.concatenate:
            raise ConfigError('cannot be true together with "isNested"', at="concatenate")
        counts = count_range(self.min_num_of_terms, self.max_num_of_terms, "minNumOfTerms", "maxNumOfTerms")
        self._counts = counts or range(1, 2)
        self._pool: Sequence[object] = range(self.range_size or 0)

    def start(self) -> None:
        if (path := self.input_data_path) is None:
            return
        lines = read_lines(self.context.open, path, encoding=self.encoding)
        if len(lines) < (needed := self.range_size or 1):
            raise StageError(f'"{path}" has {len(lines)} lines, but at least {needed} are needed')
        # Seeded with the run's id, every lane picks the same lines.
        self._pool = random.Random(self.context.run_id).sample(lines, needed) if self.range_size else lines

    def process_document(self, doc: Document) -> None:
        terms = [str(term) for term in random.choices(self._pool, k=random.choice(self._counts))]
        if self.is_nested:
            doc[self.field_name] = [{"data": term} for term in terms]
        elif self.concatenate:
            doc.set_or_add(self.field_name, " ".join(terms))
        else:
            doc.update(self.field_name, UpdateMode.APPEND, *terms)

    def fingerprint(self) -> str | None:
        return None if self.input_data_path is None else self.context.hash_files([self.input_data_path])
