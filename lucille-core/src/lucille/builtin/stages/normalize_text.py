import re
from collections.abc import Callable, Iterator
from typing import Literal

from lucille import Document, Fields, FieldStage, PairedFields, UpdateMode
from lucille.builtin.stages.text_values import convert_values


def _capitalizer(initials: str, capitalize: Callable[[str], str]) -> Callable[[str], str]:
    """Lower-cases text but for the characters that `initials` matches. One whose capital is longer, like ß, stays."""
    pattern = re.compile(initials)

    def replace(found: re.Match[str]) -> str:
        return capital if len(capital := capitalize(found[0])) == 1 else found[0]

    return lambda text: pattern.sub(replace, text.lower())


_CONVERSIONS: dict[str, Callable[[str], str]] = {
    "lowercase": str.lower,
    "uppercase": str.upper,
    "title_case": _capitalizer(r"(?<![^ ])[^ ]", str.title),
    "sentence_case": _capitalizer(r"\A.|(?<=[.?!] ).", str.upper),
}


class NormalizeText(PairedFields, FieldStage):
    """Changes the letter case of every value.

    `title_case` puts a capital first and after each space; `sentence_case` first and after `. `, `? ` and `! `. Both
    make all other letters lower case.

    Example:
        { class: NormalizeText, source: [brand], dest: [brand_key], mode: lowercase }
    """

    stateless = True

    mode: Literal["lowercase", "uppercase", "title_case", "sentence_case"]
    """The case to convert to."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        pairs, convert, overwrites = self.pairs, _CONVERSIONS[self.mode], self.update_mode is UpdateMode.OVERWRITE
        for fields in batch:
            for source, dest in pairs:
                if overwrites and type(value := fields.get(source)) is str:
                    fields[dest] = convert(value)
                else:
                    doc = Document.wrap(fields)
                    doc.update(dest, self.update_mode, *convert_values(doc.get_list(source), convert))
