"""The installed components and their settings, in Java Lucille's shape."""

import functools
import html
from collections.abc import Sequence
from typing import Any

from lucille import Component
from lucille.provisional import JAVA_PACKAGE, SettingDescription, describe, loadable

_SCALARS = {"integer": "NUMBER", "number": "NUMBER", "boolean": "BOOLEAN"}
_JAVA_TYPES = {"NUMBER": "java.lang.Number", "BOOLEAN": "java.lang.Boolean", "STRING": "java.lang.String"}
_CONTAINERS = {"list of ": "java.util.List<{}>", "map to ": "java.util.Map<java.lang.String,{}>"}


@functools.cache
def component_list(kind: type[Component]) -> list[dict[str, Any]]:
    entries = []
    for name, cls in loadable(kind).items():
        description = describe(cls)
        paragraphs = f"{description.summary}\n\n{description.details}".strip().split("\n\n")
        entries.append(
            {
                "class": f"{JAVA_PACKAGE}{kind.__name__.lower()}.{name}",
                "description": description.summary,
                "javadoc": "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs),
                "fields": _fields(description.settings),
            }
        )
    return entries


def _fields(settings: Sequence[SettingDescription], prefix: str = "") -> list[dict[str, Any]]:
    fields = []
    for each in settings:
        if each.key.startswith(prefix) and "." not in (name := each.key.removeprefix(prefix)):
            inner = _fields(settings, f"{each.key}.")
            kind = {"type": "OBJECT", "child": {"fields": inner}} if inner else _type(each.type)
            fields.append(
                {"name": name, "required": each.default == "required", "type": kind, "description": each.text}
            )
    return fields


def _type(written: str) -> dict[str, str]:
    for start, template in _CONTAINERS.items():
        if written.startswith(start):
            element = _type(written.removeprefix(start))
            reference = element.get("typeReference") or _JAVA_TYPES[element["type"]]
            return {"type": "OBJECT", "typeReference": template.format(reference)}
    if written in ("block", "any"):
        return {"type": "OBJECT", "typeReference": "java.lang.Object"}
    return {"type": _SCALARS.get(written, "STRING")}
