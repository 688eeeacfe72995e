from collections.abc import Iterator
from operator import itemgetter

from lucille import FieldName, Fields, FieldStage, setting
from lucille.builtin.stages.text_values import convert_field


class TruncateField(FieldStage):
    """Cuts every value to a greatest length.

    The cut may fall inside a word; CreateStaticTeaser cuts between words. Numbers and booleans become text.

    Example:
        { class: TruncateField, source: body, maxSize: 10000 }
    """

    stateless = True

    source: str
    """Field to read."""
    max_size: int = setting(ge=0)
    """How many characters to keep."""
    destination: FieldName | None = None
    """Field to set. The default is `source`."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        convert_field(batch, self.source, self.destination or self.source, itemgetter(slice(self.max_size)))
