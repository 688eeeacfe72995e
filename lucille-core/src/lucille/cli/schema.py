"""JSON Schema of a config, for editors. It takes the spellings that HOCON converts, such as "100" for a number."""

import re
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from lucille.components.component import Component, ReadsFiles
from lucille.components.connector import Connector
from lucille.components.description import describe
from lucille.components.indexer import Indexer
from lucille.components.indexing_options import IndexingOptions
from lucille.components.settings import Settings
from lucille.components.stage import Stage
from lucille.components.storage import Storage
from lucille.config.blocks import LogOptions, PublisherOptions, RunnerOptions, WorkerOptions
from lucille.plugins.registry import JAVA_PACKAGE, installed, loadable

Schema = dict[str, Any]

_DIALECT = {"$schema": GenerateJsonSchema.schema_dialect}
BLOCKS = {
    "indexer": IndexingOptions,
    "worker": WorkerOptions,
    "runner": RunnerOptions,
    "publisher": PublisherOptions,
    "log": LogOptions,
}


def component_schema(cls: type[Component]) -> Schema:
    return _DIALECT | _schema_of(cls)


def config_schema() -> Schema:
    """The schema of a whole config, with every installed component. Any other class may have any settings."""
    blocks = BLOCKS | {cls.config_key: cls for cls in loadable(Indexer).values() if cls.config_key}
    definitions: Schema = {}

    def refer(name: str, cls: type[Settings]) -> Schema:
        definitions[name] = _schema_of(cls, f"#/$defs/{name}/")
        return {"$ref": f"#/$defs/{name}"}

    def list_of(kind: type[Component]) -> Schema:
        classes = loadable(kind)
        choices = [
            {"if": _names_class(name), "then": refer(f"{kind.__name__}.{name}", cls)} for name, cls in classes.items()
        ]
        named = {"class": {"type": "string", "examples": list(classes)}}
        return {"type": "array", "items": {"properties": named, "required": ["class"], "allOf": choices}}

    pipeline = {"properties": {"name": {}, "threads": {}, "stages": list_of(Stage)}, "required": ["name", "stages"]}
    properties = {
        "connectors": list_of(Connector),
        "pipelines": {"type": "array", "items": pipeline},
        **{key: refer(key, cls) for key, cls in blocks.items()},
    }
    return _DIALECT | {"title": "Lucille config", "type": "object", "properties": properties, "$defs": definitions}


def _names_class(name: str) -> Schema:
    pattern = rf"^({re.escape(JAVA_PACKAGE)}(.+\.)?)?{name}$"
    return {"properties": {"class": {"pattern": pattern}}, "required": ["class"]}


def _schema_of(cls: type[Settings], place: str = "#/") -> Schema:
    cls.setting_fields()  # Builds its validator.
    schema = TypeAdapter(cls).json_schema(schema_generator=_Generator, ref_template=place + "$defs/{model}")
    if issubclass(cls, Stage | Connector):
        schema["properties"]["class"] = {"type": "string"}
    return schema


class _Generator(GenerateJsonSchema):
    """pydantic's schema generator, taught the spellings that HOCON converts. Its methods take core schemas."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def dataclass_schema(self, schema: Any) -> Schema:
        block, cls = super().dataclass_schema(schema), schema["cls"]
        description = describe(cls)
        properties = block["properties"]
        if issubclass(cls, ReadsFiles):
            del properties["storages"]
            properties |= {point.name: {"type": "object"} for point in installed(Storage.entry_point_group)}
        for each in description.settings:
            if each.key in properties and each.text:
                properties[each.key]["description"] = each.text
        return block | {"description": description.summary, "additionalProperties": False}

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> Schema:
        return self.float_schema(schema)

    def float_schema(self, schema: Any) -> Schema:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": "^[-+.0-9eE]+$"}

    def bool_schema(self, schema: Any) -> Schema:
        return {"type": ["boolean", "string"], "pattern": "^(true|false|yes|no|on|off)$"}

    def timedelta_schema(self, schema: Any) -> Schema:
        return {"type": ["string", "number"]}

    def literal_schema(self, schema: Any) -> Schema:
        return _in_any_case(schema["expected"])

    def enum_schema(self, schema: Any) -> Schema:
        return _in_any_case([member.value for member in schema["members"]])

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _in_any_case(choices: list[Any]) -> Schema:
    # JSON Schema's patterns have no flags.
    def either_case(character: str) -> str:
        return f"[{character.lower()}{character.upper()}]" if character.isalpha() else re.escape(character)

    pattern = "|".join("".join(map(either_case, str(choice))) for choice in choices)
    pattern = pattern.replace("_", "_?")  # Java spells external_gte as ExternalGte.
    return {"anyOf": [{"enum": choices}, {"type": "string", "pattern": f"^({pattern})$"}]}
