"""The ParseJson stage."""

import json
import math
from typing import Any, NoReturn

from lucille import RESERVED_FIELDS, ConfigError, Document, FieldName, Stage, StageError, UpdateMode, copy_value
from lucille_scripting.json_path import JsonPath


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON value")


def _finite(number: str) -> float:
    if math.isinf(value := float(number)):
        raise ValueError(f"the number {number[:30]} is too large")
    return value


_decode = json.JSONDecoder(parse_constant=_refuse, parse_float=_finite).decode


class ParseJson(Stage):
    """Parses the JSON that a field holds, and copies all of it or chosen parts into fields.

    Without `jsonFieldPaths` the JSON must be an object, and each member becomes a field, except reserved ones such as
    `id`. Values keep their type and shape. JSON that is malformed, or followed by other text, fails the document.

    Example:
        { class: ParseJson, src: raw, jsonFieldPaths { city: "$.address.city", cheap: "$.items[?(@.price < 10)].sku" } }
    """

    stateless = True

    src: str
    """Field whose first value is the JSON. It is kept."""
    source_is_base64: bool = False
    """Whether the field holds UTF-8 as bytes or base64, and not text."""
    json_field_paths: dict[FieldName, str] | None = None
    """The fields to write, each with a JsonPath in Jayway's dialect. One that finds null or nothing writes nothing."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do with a field that is already there."""

    def __post_init__(self) -> None:
        self._paths = {}
        for field, path in (self.json_field_paths or {}).items():
            try:
                self._paths[field] = JsonPath(path)
            except ValueError as error:
                raise ConfigError(str(error), at=("jsonFieldPaths", field)) from None

    def fingerprint(self) -> str:
        return "whole JSON"

    def process_document(self, doc: Document) -> None:
        if doc.get_first(self.src) is None:
            return
        try:
            fields = self._extract(self._parse(doc))
        except RecursionError:
            raise StageError(f'the JSON in "{self.src}" is nested too deeply') from None
        for name, value in fields.items():
            if name not in doc or self.update_mode is UpdateMode.OVERWRITE:
                doc[name] = value
            elif self.update_mode is UpdateMode.APPEND:
                doc.merge_field(name, value)

    def _parse(self, doc: Document) -> Any:
        if isinstance(doc.get_first(self.src), dict):
            raise StageError(f'"{self.src}" is an object already, not JSON text')
        try:
            if not self.source_is_base64:
                text = str(doc.get_string(self.src))
            elif (content := doc.get_bytes(self.src)) is not None:
                text = content.decode()
            else:
                raise StageError(f'"{self.src}" holds neither bytes nor base64, though sourceIsBase64 is set')
            return _decode(text.removeprefix("\ufeff"))
        except ValueError as error:
            forgot = isinstance(doc.get_first(self.src), bytes) and not self.source_is_base64
            reason = "it holds bytes, so set sourceIsBase64" if forgot else error
            raise StageError(f'"{self.src}" is not valid JSON: {reason}') from None

    def _extract(self, parsed: Any) -> dict[str, Any]:
        if self._paths:
            found = {field: path.read(parsed) for field, path in self._paths.items()}
            return {field: copy_value(value) for field, value in found.items() if value is not None}
        if not isinstance(parsed, dict):
            raise StageError(f'the JSON in "{self.src}" is not an object; pick its parts with jsonFieldPaths')
        if RESERVED_FIELDS & parsed.keys():
            self.context.count("JSON members left out, as their names are reserved")
        return {name: value for name, value in parsed.items() if name not in RESERVED_FIELDS}
