from collections.abc import Callable, Iterator

from lucille import ConfigError, Document, Fields, FieldStage, PairedFields, UpdateMode
from lucille.builtin.stages.regex_flags import RegexFlags
from lucille.builtin.stages.text_values import convert_values
from lucille.java import Replacement


class ReplacePatterns(RegexFlags, PairedFields, FieldStage):
    r"""Replaces every match of one or more regexes.

    Each regex works on the result of the one before. Every value is written, as text, whether it changed or not.
    Objects stay as they are. A regex that runs for more than a few seconds on a value fails that document.

    Example:
        { class: ReplacePatterns, source: [name], dest: [name], regex: ["(\\w+), (\\w+)"], replacement: "$2 $1" }
    """

    stateless = True

    regex: list[str]
    """Java regexes, applied in order."""
    replacement: str | None = None
    r"""What to put for a match. `$1` and `${name}` are its groups, and `\$` is a dollar sign."""
    replacement_field: str | None = None
    """A field whose first value, if it has one, is inserted as it is in place of `replacement`."""

    def __post_init__(self) -> None:
        if self.replacement is None and self.replacement_field is None:
            raise ConfigError('needs "replacement" or "replacementField"; to remove the matches, set replacement: ""')
        self._patterns = [self.compile(regex, at=("regex", index)) for index, regex in enumerate(self.regex)]
        try:
            self._replacers = [each.replacer(Replacement(self.replacement or "", each)) for each in self._patterns]
        except ValueError as error:
            raise ConfigError(str(error), at="replacement") from None

    def process_fields(self, batch: Iterator[Fields]) -> None:
        pairs, replacers = self.pairs, self._replacers
        is_plain = self.update_mode is UpdateMode.OVERWRITE and self.replacement_field is None
        for fields in batch:
            if not is_plain:
                self._replace_in_document(Document.wrap(fields))
                continue
            for source, dest in pairs:
                if type(text := fields.get(source)) is str:
                    for replace in replacers:
                        text = replace(text)
                    fields[dest] = text
                else:
                    self._replace_in_values(Document.wrap(fields), source, dest, replacers)

    def fingerprint(self) -> str:
        return "keeps objects"

    def _replace_in_document(self, doc: Document) -> None:
        if self.replacement_field is not None and (from_field := doc.get_string(self.replacement_field)) is not None:
            replacers = [pattern.replacer(from_field) for pattern in self._patterns]
        elif self.replacement is not None:
            replacers = self._replacers
        else:
            return
        for source, dest in self.pairs:
            self._replace_in_values(doc, source, dest, replacers)

    def _replace_in_values(self, doc: Document, source: str, dest: str, replacers: list[Callable[[str], str]]) -> None:
        def replace_all(text: str) -> str:
            for replace in replacers:
                text = replace(text)
            return text

        values = [value for value in doc.get_list(source) if value is not None]
        doc.update(dest, self.update_mode, *convert_values(values, replace_all))
