"""A `*.test.conf` file: documents for a pipeline, and what must become of each."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lucille import ConfigError, Document, Settings, setting, to_json
from lucille.provisional import IterableConnector, did_you_mean, hocon, validate
from lucille_testing.history import History
from lucille_testing.runs import NO_INDEXER, record


class Case(Settings):
    """One input document. Unless it is to be dropped or to fail, it must reach the indexer."""

    name: str
    input: dict[str, Any]
    expect: dict[str, Any] = {}
    absent: list[str] = []
    children: list[dict[str, Any]] | None = None
    dropped: bool = False
    fails: str | None = None

    def __post_init__(self) -> None:
        if self.fails is not None and (self.expect or self.absent or self.dropped):
            raise ConfigError("cannot stand beside expect, absent or dropped", at="fails")
        try:
            self.document = Document.from_dict({**self.input, "id": str(self.input.get("id", "1"))})
        except (TypeError, ValueError) as error:
            raise ConfigError(str(error), at="input") from None

    def differences(self, history: History) -> Iterator[str]:
        """How a run of the document departs from what is expected."""
        if history.result.error is not None:
            yield f"the run failed: {history.result.error}"
            return
        failures = [f'"{each.id}" failed in {each.step}: {each.reason}' for each in history.failed]
        if self.fails is None:
            yield from failures
        elif not any(self.fails in each.reason for each in history.failed):
            yield f"expected a failure that says {_spell(self.fails)}, but {'; '.join(failures) or 'nothing failed'}"
        # A parent follows its children, one of which may have its id.
        doc = next((doc for doc in reversed(history.indexed + history.dropped) if doc.id == self.document.id), None)
        if doc is not None and self.fails is None:
            if doc.dropped != self.dropped:
                yield "the document was dropped" if doc.dropped else "the document was not dropped"
            yield from _field_differences(self.expect, doc)
            yield from (f"{name}: expected none, got {_spell(doc[name])}" for name in self.absent if name in doc)
        if self.children is not None:
            yield from _child_differences(self.children, [each for each in history.indexed if each is not doc])


class _Contents(Settings):
    config: str
    pipeline: str | None = None
    overrides: dict[str, str] = {}
    tests: list[Case] = setting(min_length=1)


@dataclass(frozen=True)
class CaseFile:
    cases: list[Case]
    _source: hocon.Source
    _config: hocon.Source
    _config_path: Path
    _pipeline: str

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a test file and its config. Raises ConfigError, with files and lines."""
        source = hocon.load(path)
        try:
            contents = _Contents.from_config(source.values)
            config_path = (path.parent / contents.config).resolve()
            config = hocon.load(config_path, contents.overrides)
            pipeline = _choose_pipeline(contents.pipeline, config.values.get("pipelines"))
        except ConfigError as error:
            located = (replace(each, origin=each.origin or source.origin(each.path)) for each in error.problems)
            raise ConfigError(located) from None
        return cls(contents.tests, source, config, config_path, pipeline)

    def line_of(self, position: int) -> int:
        origin = self._source.origin(("tests", position))
        return origin.line if origin and origin.line else 1

    def run(self, case: Case) -> History:
        """Takes the case's document through the pipeline. Raises ConfigError if a pipeline is not valid."""
        connector = IterableConnector(name="test", pipeline=self._pipeline, documents=lambda: [case.document])
        values = {"connectors": [connector], "pipelines": self._config.values["pipelines"], **NO_INDEXER}
        return record(validate(replace(self._config, values=values), self._config_path), keep_state=False)


def _choose_pipeline(wanted: str | None, pipelines: object) -> str:
    blocks = pipelines if isinstance(pipelines, list) else []
    names = [str(block["name"]) for block in blocks if isinstance(block, dict) and "name" in block]
    if not names:
        raise ConfigError("must name a config that has pipelines", at="config")
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is None or wanted not in names:
        raise ConfigError(f"must be one of the config's: {', '.join(names)}", at="pipeline")
    return wanted


def _child_differences(expected: list[dict[str, Any]], children: list[Document]) -> Iterator[str]:
    if len(children) != len(expected):
        yield f"children: expected {len(expected)}, got {len(children)}: {_spell([child.id for child in children])}"
    for position, (fields, child) in enumerate(zip(expected, children, strict=False)):
        yield from (f"children[{position}].{line}" for line in _field_differences(fields, child))


def _field_differences(expected: Mapping[str, Any], doc: Document) -> Iterator[str]:
    for name, value in expected.items():
        if name not in doc:
            advice = did_you_mean(name, doc) or f" There are: {', '.join(doc)}."
            yield f"{name}: expected {_spell(value)}, but there is no such field.{advice}"
        elif _spell(value) != _spell(doc[name]):
            yield f"{name}:\n  expected  {_spell(value)}\n  got       {_spell(doc[name])}"


def _spell(value: object) -> str:
    """A value as JSON, for comparing. 1.0 and 1 give the same text, but true and "1" do not."""

    def number(text: str) -> float:
        return int(parsed) if (parsed := float(text)).is_integer() else parsed

    try:
        return json.dumps(json.loads(to_json(value), parse_float=number), ensure_ascii=False, sort_keys=True)
    except ValueError:
        return repr(value)
