import random
from contextlib import ExitStack
from typing import Any

from lucille import ConfigError, Document, FieldName, Stage, StageError, setting
from lucille.builtin.stages.random_values import count_range
from lucille.java import trim

_SCRATCH_FIELD = "value"


class AddRandomNestedField(Stage):
    """Builds a list of objects from the document's fields and from generated values.

    Each entry names its source: a field, if the document has one of that name, or else a generator, which draws anew
    for every object. A list that is already there is edited in place, and null values are left out.

    Example:
        {
          class: AddRandomNestedField, targetField: reviews, minNumObjects: 1, maxNumObjects: 3
          entries { "author.name": reviewer, stars: rating }
          generators { rating { class: AddRandomInt, rangeStart: 1, rangeEnd: 6 } }
        }
    """

    stateless = True

    target_field: FieldName
    """Field that holds the list."""
    entries: dict[str, str] = setting(min_length=1)
    """Each place in an object, as a quoted key such as `"sizes.0.cm"`, with the name of its source."""
    num_objects: int | None = setting(None, ge=1)
    """How many objects to build. The default is one."""
    min_num_objects: int | None = setting(None, ge=1)
    """The least number of objects, for a number that varies by document."""
    max_num_objects: int | None = setting(None, ge=1)
    """The greatest number of objects."""
    generators: dict[str, dict[str, Any]] = {}
    """Stages by name. Each must have the setting `fieldName`, as the `AddRandom` stages do."""

    def __post_init__(self) -> None:
        counts = count_range(self.min_num_objects, self.max_num_objects, "minNumObjects", "maxNumObjects")
        if counts and self.num_objects:
            raise ConfigError('cannot stand beside "minNumObjects" and "maxNumObjects"', at="numObjects")
        self._counts = counts or [self.num_objects or 1]
        self._sources: dict[tuple[str | int, ...], str] = {}
        for key, source in self.entries.items():
            parts = trim(key).rstrip(".").split(".")
            steps = tuple(int(part) if part.isascii() and part.isdecimal() else part for part in parts)
            if "" in steps:
                raise ConfigError("must have a name before each dot, and must not be empty", at=("entries", key))
            if steps in self._sources:
                raise ConfigError("is the same place as an earlier entry", at=("entries", key))
            self._sources[steps] = trim(source)

    def check(self) -> None:
        self._generators = {
            name: self.context.create(
                Stage, {**block, "name": name, "fieldName": _SCRATCH_FIELD}, at=("generators", name)
            )
            for name, block in self.generators.items()
        }

    def start(self) -> None:
        with ExitStack() as started:
            for generator in self._generators.values():
                generator.start()
                started.callback(generator.stop)
            self._started = started.pop_all()

    def stop(self) -> None:
        self._started.close()

    def process_document(self, doc: Document) -> None:
        for position in range(random.choice(self._counts)):
            for steps, source in self._sources.items():
                if (value := doc[source] if source in doc else self._generate(source)) is None:
                    self.context.log.warning('%s: "%s" is null and is left out', doc.id, source)
                    continue
                try:
                    doc.set_nested((self.target_field, position, *steps), value)
                except (LookupError, TypeError) as error:
                    raise StageError(f'cannot write "{source}" into "{self.target_field}": {error}') from None
        doc.setdefault(self.target_field, [])

    def _generate(self, source: str) -> Any:
        if source not in self._generators:
            raise StageError(f'"{source}" is neither a field of this document nor a generator')
        scratch = Document(source)
        self._generators[source].process_document(scratch)
        return scratch.get(_SCRATCH_FIELD)

    def fingerprint(self) -> str:
        return repr([generator.fingerprint() for generator in self._generators.values()])
