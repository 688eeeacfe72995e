import regex

from lucille import Document, FieldName, Stage, setting
from lucille.java import lower_each


class Contains(Stage):
    """Tags documents that contain any of some words or phrases.

    A term counts where no letter touches it: `sale` is found in `sale2024`, but not in `wholesale`. For thousands of
    terms, or text without spaces, use ExtractEntities.

    Example:
        { class: Contains, contains: [sale, "half price"], fields: [title, body], output: offer, value: "yes" }
    """

    stateless = True

    contains: list[str] = setting(min_length=1)
    """The terms, as literal text."""
    fields: list[str]
    """Fields to search, in all their values."""
    output: FieldName
    """Field to set on a hit."""
    value: str
    """What to set it to."""
    ignore_case: bool = True
    """Whether letter case is ignored. Accents always count."""

    def __post_init__(self) -> None:
        terms = {term for term in self.contains if term}
        if self.ignore_case:
            terms = {lower(term) for term in terms for lower in (str.lower, lower_each)}
        any_term = "|".join(map(regex.escape, sorted(terms))) or "(?!)"
        self._search = regex.compile(rf"(?<!\p{{Alphabetic}})(?:{any_term})(?!\p{{Alphabetic}})").search

    def process_document(self, doc: Document) -> None:
        for name in self.fields:
            for text in doc.get_string_list(name):
                if self._search(lower_each(text) if self.ignore_case else text):
                    doc[self.output] = self.value
                    return
