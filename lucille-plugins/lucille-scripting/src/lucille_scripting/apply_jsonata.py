"""The ApplyJSONata stage."""

import re
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

from jsonata import Jsonata  # type: ignore[import-untyped]
from jsonata.regex_engine import RegexFlags  # type: ignore[import-untyped]

from lucille import ConfigError, Document, Stage, StageError, setting, to_json
from lucille.java import Pattern
from lucille_scripting.json_values import as_json, replace_fields, restore, whole_numbers_as_integers
from lucille_scripting.script_stage import refuse_concurrency, timeout_error

MAX_TEXT_LENGTH = 2**28

_ABSENT: Any = object()


class ApplyJSONata(Stage):
    """Evaluates a JSONata expression on a field, or on the whole document.

    With `source`, the result goes to `destination`, unless it is null or undefined. Without, it must be an object, and
    becomes the document's content; reserved fields such as `id` are carried over and cannot be changed.

    An error in evaluating fails the document. Regex literals are Java's.

    Example:
        { class: ApplyJSONata, source: order, destination: total, expression: "$sum(items.(price * quantity))" }
    """

    stateless = True

    expression: str
    """The JSONata expression."""
    source: str | None = None
    """The field, or a path such as `author.name`, whose value is `$`. The default is the whole document."""
    destination: str | None = None
    """The path to write to. The default is `source`. It is ignored without `source`."""
    ignore_errors: bool = False
    """Leaves a document as it is after an error in evaluating, with a warning and a count in the summary."""
    timeout: timedelta = setting(timedelta(seconds=5), gt=timedelta(0), tuning=True)
    """How long the expression may take for one document."""

    def __post_init__(self) -> None:
        refuse_concurrency(self)
        try:
            self._expression = Jsonata(self.expression, _JavaRegex)
        except Exception as error:  # Some mistakes surface in the parser as plain Python errors.
            raise ConfigError(f"is not valid JSONata: {error}", at="expression") from None

    def fingerprint(self) -> str | None:
        return None if self.ignore_errors else "errors fail"

    def process_document(self, doc: Document) -> None:
        try:
            if self.source is None:
                self._transform_document(doc)
            else:
                self._transform_field(doc, self.source)
        except (StageError, TimeoutError, MemoryError):
            raise
        except Exception as error:
            if not self.ignore_errors:
                raise StageError(f"the expression failed: {error}. To go on without it, set ignoreErrors") from None
            self.context.log.warning('document "%s" is left as it is: %s', doc.id, error)
            self.context.count("JSONata errors")

    def _transform_document(self, doc: Document) -> None:
        if not isinstance(result := self._evaluate(as_json(doc)), dict):
            raise ValueError("without a source, the expression must give an object")
        replace_fields(doc, result)

    def _transform_field(self, doc: Document, source: str) -> None:
        try:
            value = doc[source] if source in doc else doc.get_nested(source, _ABSENT)
        except (ValueError, LookupError):
            return
        if value is _ABSENT or (result := self._evaluate(as_json(value))) is None:
            return
        if self.destination is None and source in doc:
            doc[source] = restore(value, result)
        else:
            doc.set_nested(self.destination or source, restore(value, result))

    def _evaluate(self, value: Any) -> Any:
        deadline = time.monotonic() + self.timeout.total_seconds()

        def check_clock(*_: object) -> None:
            if time.monotonic() > deadline:
                raise timeout_error(self.timeout, "the expression")

        # A frame of its own keeps this document's variables from the next.
        frame = self._expression.create_frame()
        frame.set_evaluate_entry_callback(check_clock)
        frame.set_evaluate_exit_callback(_check_length)
        # $now() and $eval() use the thread's current expression, which would be the one that was parsed last.
        Jsonata.CURRENT.jsonata = self._expression
        try:
            result = whole_numbers_as_integers(self._expression.evaluate(value, frame))
        finally:
            check_clock()  # Some functions catch the error, or wrap it in their own.
        to_json(result)  # Refuses a result that holds a function.
        return result


def _check_length(_expression: object, _input: object, _frame: object, result: object) -> None:
    """Stops a text that doubles itself, which would fill the memory well within the time limit."""
    if isinstance(result, str) and len(result) > MAX_TEXT_LENGTH:
        raise StageError(f"the expression made a text of over {MAX_TEXT_LENGTH:,} characters")


class _JavaRegex:
    """A Java regex, with the methods of `re.Pattern` that the JSONata library calls."""

    def __init__(self, source: str, flags: RegexFlags) -> None:
        self._pattern = Pattern(source, ignore_case=flags.case_insensitive, multiline=flags.multiline)
        self.search = self._pattern.search

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return iter(self._pattern.find_all(text))

    def sub(self, replacement: str | Callable[[re.Match[str]], str], text: str, count: int = 0) -> str:
        pieces: list[str] = []
        start = 0
        for match in islice(self.finditer(text), count or None):
            inserted = match.expand(replacement) if isinstance(replacement, str) else replacement(match)
            pieces += text[start : match.start()], inserted
            start = match.end()
        return "".join(pieces) + text[start:]

    def split(self, text: str, maxsplit: int = 0) -> list[str]:
        matches = list(islice(self.finditer(text), maxsplit or None))
        starts, ends = [0, *(match.end() for match in matches)], [*(match.start() for match in matches), len(text)]
        return [text[start:end] for start, end in zip(starts, ends, strict=True)]
