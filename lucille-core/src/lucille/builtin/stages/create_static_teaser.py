from lucille import Document, PairedFields, Stage, setting
from lucille.builtin.stages.text_values import convert_values
from lucille.java import trim

_BREAKS = " .?!,"


class CreateStaticTeaser(PairedFields, Stage):
    """Cuts the first value of a field to a teaser.

    Longer text ends before the last space, comma or end of a sentence that fits. No ellipsis is added.

    Example:
        { class: CreateStaticTeaser, source: [body], dest: [teaser], maxLength: 160 }
    """

    stateless = True

    max_length: int = setting(ge=1)
    """The greatest length of a teaser, in characters."""

    def process_document(self, doc: Document) -> None:
        for source, dest in self.pairs:
            if (value := doc.get_first(source)) is not None:
                doc.update(dest, self.update_mode, *convert_values([value], self._teaser))

    def _teaser(self, text: str) -> str:
        if len(text) <= self.max_length:
            return trim(text)
        end = max(text.rfind(character, 1, self.max_length) for character in _BREAKS)
        return trim(text[:end]) if end > 0 else text[: self.max_length]
