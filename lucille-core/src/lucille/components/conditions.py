"""Conditions: which documents a stage applies to."""

import decimal
from collections.abc import Callable, Collection
from typing import Any, Literal

from lucille.components.context import Context
from lucille.components.settings import Settings
from lucille.errors import ConfigError, StageError, describe_error
from lucille.java import as_text, trim

FieldTest = Callable[[dict[str, Any]], bool]


class Condition(Settings):
    """A test of a document's fields."""

    fields: list[str]
    """The fields to look at. Without values, `must` needs all of them present, and `must_not` none."""
    values: list[Any] | None = None
    """`must` needs some value of some field to be one of these, and `must_not` none. They compare as text."""
    values_path: str | None = None
    """A file that gives the values, one a line."""
    operator: Literal["must", "must_not"] = "must"
    """Whether the fields must match, or must not."""

    def __post_init__(self) -> None:
        if self.values is not None and self.values_path is not None:
            raise ConfigError('cannot stand beside "values"; keep one of them', at="valuesPath")
        if any(isinstance(value, dict | list) for value in self.values or ()):
            raise ConfigError("must hold only strings, numbers, booleans and null", at="values")

    def compile(self, context: Context) -> FieldTest:
        """The condition as a function of a document's fields. This reads `valuesPath`."""
        names, must = frozenset(self.fields), self.operator == "must"
        if not names:
            return lambda fields: True
        if self.values_path is not None:
            return _value_test(names, self._read_values(self.values_path, context), must)
        if self.values is not None:
            return _value_test(names, self.values, must)
        return (lambda fields: fields.keys() >= names) if must else (lambda fields: fields.keys().isdisjoint(names))

    @staticmethod
    def _read_values(path: str, context: Context) -> list[str]:
        try:
            return [value for line in context.read_text(path).split("\n") if (value := trim(line))]
        except (OSError, UnicodeError) as error:
            raise StageError(f'cannot read valuesPath "{path}" as UTF-8: {describe_error(error)}') from error


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool)


def _value_test(names: Collection[str], values: list[Any], must: bool) -> FieldTest:
    texts = {None if value is None else as_text(value) for value in values}
    numbers = set(filter(_is_number, values))

    def matches(value: Any) -> bool:
        return (None if value is None else as_text(value)) in texts or (_is_number(value) and value in numbers)

    def test(fields: dict[str, Any]) -> bool:
        for name in names:
            value = fields.get(name)
            if type(value) is str:
                if value in texts:
                    return must
            elif name in fields and any(map(matches, value if isinstance(value, list) else [value])):
                return must
        return not must

    if len(names) > 1:
        return test
    (only,) = names

    def test_one_field(fields: dict[str, Any]) -> bool:
        value = fields.get(only)
        return (value in texts) is must if type(value) is str else test(fields)

    return test_one_field


def compile_conditions(conditions: list[Condition], policy: str, context: Context) -> FieldTest | None:
    """One test for all of a stage's conditions, or None where it has none."""
    tests = [condition.compile(context) for condition in conditions]
    if len(tests) < 2:
        return tests[0] if tests else None
    combine = any if policy.lower() == "any" else all
    return lambda fields: combine(test(fields) for test in tests)
