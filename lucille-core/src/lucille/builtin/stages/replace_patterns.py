from lucille import ConfigError, Document, PairedFields, Stage
from lucille.builtin.stages.regex_flags import RegexFlags
from lucille.builtin.stages.text_values import convert_values
from lucille.java import Replacement


class ReplacePatterns(RegexFlags, PairedFields, Stage):
    r"""Replaces every match of one or more regexes.

    Each regex works on the result of the one before. Every value is written, as text, whether it changed or not.
    Objects stay as they are. A regex that runs for more than a few seconds on a value fails that document.

    Example:
        { class: ReplacePatterns, source: [name], dest: [name], regex: ["(\\w+), (\\w+)"], replacement: "$2 $1" }
    """

    regex: list[str]
    """Java regexes, applied in order."""
    replacement: str | None = None
    r"""What to put for a match. `$1` and `${name}` are its groups, and `\$` is a dollar sign."""
    replacement_field: str | None = None
    """A field whose first value, if it has one, is inserted as it is in place of `replacement`."""

    def __post_init__(self) -> None:
        if self.replacement is None and self.replacement_field is None:
            raise ConfigError('needs "replacement" or "replacementField"; to remove the matches, set replacement: ""')
        patterns = [self.compile(regex, at=("regex", index)) for index, regex in enumerate(self.regex)]
        try:
            self._rules = [(pattern, Replacement(self.replacement or "", pattern)) for pattern in patterns]
        except ValueError as error:
            raise ConfigError(str(error), at="replacement") from None

    def process_document(self, doc: Document) -> None:
        from_field = None if self.replacement_field is None else doc.get_string(self.replacement_field)
        if from_field is None and self.replacement is None:
            return
        for source, dest in self.pairs:
            values = [value for value in doc.get_list(source) if value is not None]
            doc.update(dest, self.update_mode, *convert_values(values, lambda text: self._replace(text, from_field)))

    def fingerprint(self) -> str:
        return "keeps objects"

    def _replace(self, text: str, from_field: str | None) -> str:
        for pattern, replacement in self._rules:
            text = pattern.replace_all(text, replacement if from_field is None else from_field)
        return text
