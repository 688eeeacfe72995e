from collections.abc import Iterator

from lucille import Document, Fields, FieldStage, PairedFields
from lucille.builtin.stages.regex_flags import RegexFlags


class ApplyRegex(RegexFlags, PairedFields, FieldStage):
    r"""Copies the matches of a regex into a field.

    Every match in every value counts. If the regex has groups, the first group is copied in place of the whole
    match. Where nothing matches, the destination stays as it is. A regex that runs for more than a few seconds on a
    value fails that document.

    Example:
        { class: ApplyRegex, source: [body], dest: [tickets], regex: "#(\\d+)" }
    """

    stateless = True

    regex: str
    """A Java regex."""

    def __post_init__(self) -> None:
        self._extract = self.compile(self.regex, at=("regex",)).extract

    def process_fields(self, batch: Iterator[Fields]) -> None:
        pairs, extract = self.pairs, self._extract
        for fields in batch:
            for source, dest in pairs:
                if type(value := fields.get(source)) is str:
                    found = extract(value)
                else:
                    found = [match for text in Document.wrap(fields).get_string_list(source) for match in extract(text)]
                if len(found) == 1 and dest not in fields:
                    fields[dest] = found[0]
                elif found:
                    Document.wrap(fields).update(dest, self.update_mode, *found)
