"""Merges a config's statements and fills in its substitutions.

Each key keeps the stack of its definitions, and is worked out from the top, only as far down and as far in as is
needed. So a definition that is overridden can do no harm, an unset `${?NAME}` uncovers the one before it, and a key
that refers to itself sees the stack below.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from lucille.config.hocon.limits import MAX_CHAIN, MAX_DEPTH, MAX_RESOLVED_TEXT, MAX_VALUES
from lucille.config.hocon.overrides import outside_value
from lucille.config.hocon.syntax import (
    Append,
    Array,
    Block,
    Concatenation,
    Field,
    Node,
    Scalar,
    Substitution,
    refusal,
)
from lucille.config.hocon.values import FAILED, UNSET, Definition, Object, Result, Scope, Stack, Value
from lucille.errors import ConfigError, KeyPath, Origin, Problem

_TOO_LONG_A_CHAIN = f"more than {MAX_CHAIN} substitutions depend on one another in a row. Refer to the value directly"


def resolve(
    layers: Sequence[Node], outside: Callable[[str], str | None] = outside_value
) -> tuple[dict[str, Any], dict[KeyPath, Origin]]:
    """The values and origins of blocks laid over one another. The last wins, and `outside` gives what none sets."""
    root = Stack((), [Definition(layer, Scope((), {}), None) for layer in layers])
    resolver = _Resolver(root, outside)
    try:
        values = resolver.to_python(resolver.result(root), ())
    except RecursionError:
        raise refusal(_TOO_LONG_A_CHAIN, resolver.origin) from None
    if resolver.problems:
        raise ConfigError(resolver.problems)
    return values, resolver.origins


class _CycleError(Exception):
    """A value was asked for while it was being worked out."""


class _Resolver:
    def __init__(self, root: Stack, outside: Callable[[str], str | None]) -> None:
        self.root = root
        self._outside = outside
        self.origins: dict[KeyPath, Origin] = {}
        self.problems: dict[Problem, None] = {}  # In order, and each once.
        self.origin: Origin | None = None
        """The definition last worked on, which is blamed when a limit is reached."""
        self._chain = 0
        self._values_made = 0
        self._text_made = 0

    def to_python(self, result: Result, path: KeyPath) -> Any:
        value, origin = result
        if origin:
            self.origins[path] = self.origin = origin
        if len(path) > MAX_DEPTH:
            raise refusal(f"this value contains itself, or nests more than {MAX_DEPTH} levels deep", self.origin)
        self._spend(values=1, text=len(value.text) if isinstance(value, Scalar) else 0)
        if isinstance(value, Object):
            results = ((key, self.result(stack)) for key, stack in value.fields.items())
            return {key: self.to_python(each, (*path, key)) for key, each in results if each.value is not None}
        if isinstance(value, list):
            items = enumerate(self._present(value))
            return [self.to_python(self.result(item), (*path, index)) for index, item in items]
        return value.value if value else None

    def result(self, stack: Stack, count: int | None = None) -> Result:
        """The value that the first `count` definitions of a key come to; by default, all."""
        count = len(stack.definitions) if count is None else count
        if count not in stack.results:
            if count in stack.in_progress:
                raise _CycleError
            stack.in_progress.add(count)
            try:
                stack.results[count] = self._work_out(stack, count)
            finally:
                stack.in_progress.remove(count)
        return stack.results[count]

    def _work_out(self, stack: Stack, count: int) -> Result:
        # `a: ${a} [...]` many times over would recurse once for each, so such a run is taken from its start.
        first = count
        while first and first - 1 not in stack.results and _extends_itself(stack, first - 1):
            first -= 1
        for shorter in range(first + 1, count):
            self.result(stack, shorter)

        objects: list[Object] = []
        origin = None
        for below in self._from_top(stack, count):
            if isinstance(below.value, Object):
                objects.append(below.value)
                origin = below.origin or (None if objects[0].is_override else origin)
                if below.value.sealed:
                    break
            elif not objects:
                return below
            elif isinstance(below.value, list) and len(objects) == 1 and _addresses_elements(objects[0]):
                return Result(self._override_elements(below.value, objects[0], stack.path), below.origin)
            else:
                objects.append(Object({}, sealed=True, literal=True))
                break
        return Result(self._merge(objects[::-1], stack.path), origin) if objects else UNSET

    def _from_top(self, stack: Stack, count: int) -> Iterator[Result]:
        """Yields the result of each definition that sets something, newest first."""
        for index in reversed(range(count)):
            definition = stack.definitions[index]
            if known := stack.results.get(index + 1):
                result = Result(self._copy(known.value, stack.path), known.origin)
            elif isinstance(definition, Stack):
                original = self.result(definition)
                result = Result(self._copy(original.value, stack.path), original.origin)
            else:
                node, scope, origin = definition
                self.origin = origin or self.origin
                if isinstance(node, Append):
                    result = Result(self._append(stack, index, origin), origin)
                else:
                    scope = scope.inside(stack, index) if isinstance(node, Substitution | Concatenation) else scope
                    result = Result(self._evaluate(node, scope, stack.path, origin), origin)
            if result.value is not None:
                yield result
            if known:
                return

    def _evaluate(self, node: Node, scope: Scope, path: KeyPath, origin: Origin | None) -> Value | None:
        match node:
            case Scalar():
                return node
            case Block():
                fields: dict[str, Stack] = {}
                self._collect(node, scope, path, fields)
                return Object(fields, literal=True, is_override=node.is_override)
            case Array():
                self._spend(values=len(node.items))
                return [Stack((*path, i), [Definition(item, scope, at)]) for i, (item, at) in enumerate(node.items)]
            case Substitution():
                return self._copy(self._substitute(node, scope), path)
            case Concatenation():
                parts = [self._evaluate(part, scope, path, origin) for part in node.parts]
                return self._concatenate([part for part in parts if part is not None], path, origin)
        raise AssertionError(node)

    def _collect(self, block: Block, scope: Scope, path: KeyPath, fields: dict[str, Stack]) -> None:
        self._spend(values=len(block.statements))
        for statement in block.statements:
            if isinstance(statement, Field):
                if statement.key not in fields:
                    fields[statement.key] = Stack((*path, statement.key), [])
                fields[statement.key].definitions.append(Definition(statement.value, scope, statement.origin))
            else:
                for included in statement.contents:
                    self._collect(included, Scope(path, scope.earlier), path, fields)

    def _merge(self, objects: Sequence[Object], path: KeyPath) -> Object:
        runs = [self._overlay(list(run), path) for _, run in groupby(objects, lambda each: each.literal or each)]
        return runs[0] if len(runs) == 1 else self._overlay([_set_apart(run) for run in runs], path)

    def _overlay(self, objects: Sequence[Object], path: KeyPath) -> Object:
        if len(objects) == 1:
            return objects[0]
        merged = Object({}, literal=objects[0].literal)
        for each in objects:
            if each.sealed:
                merged.fields, merged.sealed = {}, True
            for key, stack in each.fields.items():
                self._spend(values=len(stack.definitions))
                if key not in merged.fields:
                    merged.fields[key] = Stack((*path, key), [])
                merged.fields[key].definitions += stack.definitions
        return merged

    def _copy(self, value: Value | None, path: KeyPath) -> Value | None:
        """A value for use at `path`. An object's keys are still worked out where they were written."""
        if not isinstance(value, Object):
            return value
        self._spend(values=len(value.fields))
        return Object({key: Stack((*path, key), [stack]) for key, stack in value.fields.items()}, value.sealed)

    def _append(self, stack: Stack, index: int, origin: Origin | None) -> Value:
        """The list that a key holds after a whole run of `+=`, which is taken at once."""
        added = []
        scope = Scope((), {})
        while index >= 0 and isinstance(last := stack.definitions[index], Definition) and isinstance(last.node, Append):
            scope = last.scope.inside(stack, index)
            added.append(Stack((*stack.path, index), [Definition(last.node.item, scope, last.origin)]))
            index -= 1
        before = (self._find(stack.path, scope) or UNSET).value
        if before is not None and before is not FAILED and _as_list(before) is None:
            return self._report("+= adds to a list, but this key holds something else. Put its value in [ ]", origin)
        return self._concatenate([before or [], added[::-1]], stack.path, origin) or []

    def _concatenate(self, parts: list[Value], path: KeyPath, origin: Origin | None) -> Value | None:
        if len(parts) < 2:
            return parts[0] if parts else None
        scalars = [part for part in parts if isinstance(part, Scalar)]
        failed = any(scalar is FAILED for scalar in scalars)
        if len(scalars) == len(parts):
            self._spend(text=sum(len(scalar.text) for scalar in scalars))
            text = "".join(scalar.text for scalar in scalars)
            return FAILED if failed else Scalar(text, text)

        # Java ignores unquoted text after a list or an object, and configs rely on it: `[a, b];`
        starts_with_text = isinstance(parts[0], Scalar) and parts[0].text.strip()
        if failed or (all(scalar.bare for scalar in scalars) and not starts_with_text):
            containers = [part for part in parts if not isinstance(part, Scalar)]
            objects = [part for part in containers if isinstance(part, Object)]
            if len(objects) == len(containers):
                return self._merge(objects, path)
            lists = [items for part in containers if (items := _as_list(part)) is not None]
            if len(lists) == len(containers):
                self._spend(values=sum(map(len, lists)))
                return [item for items in lists for item in items]
        kinds = {"a list" if isinstance(p, list) else "an object" if isinstance(p, Object) else "text" for p in parts}
        return self._report(f"cannot join {' and '.join(sorted(kinds))} into one value. Is a comma missing?", origin)

    def _override_elements(self, items: list[Stack], override: Object, path: KeyPath) -> list[Stack]:
        items = self._present(items)
        for key in sorted(override.fields, key=int):
            index, stack = int(key), override.fields[key]
            if index > len(items):
                message = f"the list has no element {index}. Elements count from 0, and {len(items)} adds one"
                self._report(message, self.result(stack).origin)
            else:
                items[index : index + 1] = [Stack((*path, index), [*items[index : index + 1], *stack.definitions])]
        return items

    def _present(self, items: Iterable[Stack]) -> list[Stack]:
        return [item for item in items if self.result(item).value is not None]

    def _substitute(self, node: Substitution, scope: Scope) -> Value | None:
        name = ".".join(node.path)
        self._chain += 1
        try:
            if self._chain > MAX_CHAIN:
                raise refusal(_TOO_LONG_A_CHAIN, node.origin)
            found = self._find((*scope.include_point, *node.path), scope)
            if found is None and scope.include_point:
                found = self._find(node.path, scope)
        except _CycleError:
            return self._report(f"${{{name}}} is part of a circle of substitutions. Set one of them", node.origin)
        finally:
            self._chain -= 1

        if found is None and (text := self._outside(name)) is not None:
            return Scalar(text, text)
        if found and found.value is not None:
            return found.value
        if node.optional:
            return None
        if any(node.path[:length] in scope.earlier for length in range(1, len(node.path) + 1)):
            fix = "is inside the key that it names, and nothing sets it earlier. Set it first, or name another key"
        else:
            fix = f"is not set. Set it in the config, the environment or with -D, or write ${{?{name}}} if optional"
        return self._report(f"${{{name}}} {fix}", node.origin)

    def _find(self, path: KeyPath, scope: Scope) -> Result | None:
        """Looks up a key of the config. Only if that gives None is the environment asked."""
        around = [scope.earlier[path[:length]] for length in range(len(path), 0, -1) if path[:length] in scope.earlier]
        if not around:
            return self._descend(self.result(self.root), path)
        for stack, count in around:
            if count:
                return self._descend(self.result(stack, count), path[len(stack.path) :])
        return UNSET if path in scope.earlier else None

    def _descend(self, result: Result, path: KeyPath) -> Result | None:
        for step in path:
            if result.value is FAILED:
                break
            if not (isinstance(result.value, Object) and isinstance(step, str) and step in result.value.fields):
                return None
            result = self.result(result.value.fields[step])
        return result

    def _report(self, message: str, origin: Origin | None) -> Scalar:
        self.problems[Problem(message, origin=origin)] = None
        return FAILED

    def _spend(self, *, values: int = 0, text: int = 0) -> None:
        self._values_made += values
        self._text_made += text
        if self._values_made > MAX_VALUES or self._text_made > MAX_RESOLVED_TEXT:
            size = f"{MAX_VALUES:,} values" if self._values_made > MAX_VALUES else f"{MAX_RESOLVED_TEXT:,} characters"
            raise refusal(
                f"the config grows past {size}. Look for substitutions or includes that multiply", self.origin
            )


def _set_apart(value: Object) -> Object:
    """Hides other objects from a key that is defined just once, as Java does.

    In `a: ${base} { list += x }` the list is `[x]`, whatever `base` holds.
    """
    fields = dict(value.fields)
    for key, stack in value.fields.items():
        match stack.definitions:
            case [Definition(node=Block(is_override=True))]:
                pass  # It has to meet the list that it may address.
            case [_]:
                fields[key] = Stack(stack.path, [stack])
    return Object(fields, value.sealed)


def _extends_itself(stack: Stack, index: int) -> bool:
    definition = stack.definitions[index]
    if isinstance(definition, Stack) or not isinstance(definition.node, Concatenation):
        return False
    names = (part.path for part in definition.node.parts if isinstance(part, Substitution))
    return any((*definition.scope.include_point, *name) == stack.path for name in names)


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) < 10


def _addresses_elements(value: Object) -> bool:
    return value.is_override and all(map(_is_index, value.fields))


def _as_list(value: Value) -> list[Stack] | None:
    """Reads an object with numbers for keys as a list, which is how `.properties` files spell one."""
    if isinstance(value, Object):
        return [value.fields[key] for key in sorted(filter(_is_index, value.fields), key=int)] or None
    return value if isinstance(value, list) else None
