import re
from collections.abc import Iterator

from lucille import Document, FieldName, Fields, FieldStage, UpdateMode
from lucille.builtin.stages.text_values import require_text
from lucille.java import as_text

_PLACEHOLDER = re.compile(r"(\$?)\{([^}]+)\}")


class Concatenate(FieldStage):
    """Fills a template from fields.

    `{name}` stands for the first value of that field. Where there is none, the field's entry in `defaultInputs` is
    used, then the text after `:-` in `{name:-text}`; failing both, the placeholder stays. `${name}` gives `{name}`.
    Values are inserted as they are, whatever braces they hold. An object fails the document.

    Example:
        { class: Concatenate, dest: label, formatString: "{title} by {author}", defaultInputs { author: staff } }
    """

    stateless = True

    dest: FieldName
    """Field to write."""
    format_string: str
    """The template."""
    default_inputs: dict[str, str | None] = {}
    """The text to use for each field that has no value."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where `dest` is already there."""

    def __post_init__(self) -> None:
        self._slots: list[tuple[str, str, str]] = []
        literal, *rest = _PLACEHOLDER.split(self.format_string)
        for escape, inside, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            if escape:
                literal += f"{{{inside}}}{after}"
            else:
                self._slots.append((literal, *self._field_and_fallback(inside)))
                literal = after
        self._ending = literal

    def _field_and_fallback(self, placeholder: str) -> tuple[str, str]:
        name, has_default, inline_default = placeholder.partition(":-")
        if (default := self.default_inputs.get(name)) is not None:
            return name, default
        return name, inline_default if has_default else f"{{{placeholder}}}"

    def fingerprint(self) -> str:
        return "objects fail"

    def process_fields(self, batch: Iterator[Fields]) -> None:
        slots, ending, dest, overwrites = self._slots, self._ending, self.dest, self.update_mode is UpdateMode.OVERWRITE
        for fields in batch:
            text = ""
            for literal, name, fallback in slots:
                value = fields.get(name)
                if type(value) is not str:
                    value = _first_text(Document.wrap(fields), name, fallback)
                text = f"{text}{literal}{value}"
            if overwrites:
                fields[dest] = text + ending
            else:
                Document.wrap(fields).update(dest, self.update_mode, text + ending)


def _first_text(doc: Document, name: str, fallback: str) -> str:
    if (value := doc.get_first(name)) is None:
        return fallback
    return as_text(value) if isinstance(value, bytes) else require_text(value, name)
