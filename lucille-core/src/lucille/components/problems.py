"""Turns what pydantic found into messages for people. None repeats a value, as it may be a secret."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lucille.errors import ConfigError, KeyPath, Problem

_MESSAGES = {
    "missing": "is required",
    "string_type": "must be a string",
    "list_type": "must be a list, such as [a, b]",
    "tuple_type": "must be a list, such as [a, b]",
    "set_type": "must be a list, such as [a, b]",
    "frozen_set_type": "must be a list, such as [a, b]",
    "dict_type": "must be a block, such as { key: value }",
    "dataclass_type": "must be a block, such as { key: value }",
}


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or "" if none is near."""
    import difflib  # A config without mistakes needs none of it.

    by_plain_form = {_plain_form(candidate): candidate for candidate in known}
    nearest = difflib.get_close_matches(_plain_form(word), by_plain_form, n=1, cutoff=0.7)
    return f' Did you mean "{by_plain_form[nearest[0]]}"?' if nearest else ""


def _plain_form(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def unknown_key(key: str, known: Iterable[str]) -> Problem:
    known = sorted(known)
    advice = did_you_mean(str(key), known) or (f" Known here: {', '.join(known)}." if known else "")
    return Problem(f"is not a setting.{advice}", (key,))


def beneath(prefix: KeyPath, error: ConfigError) -> Iterator[Problem]:
    """The problems of a nested block, as seen from the block around it."""
    return (replace(problem, path=prefix + problem.path) for problem in error.problems)


def explain(error: ValidationError) -> Iterator[Problem]:
    seen = set()
    for details in error.errors(include_url=False):
        path = tuple(step for step in details["loc"] if not _is_label(step))
        if isinstance(cause := details.get("ctx", {}).get("error"), ConfigError):
            yield from beneath(path, cause)
        elif path not in seen:  # A union complains once for each of its options.
            seen.add(path)
            yield Problem(_message(details), path)


def _is_label(step: str | int) -> bool:
    """Whether pydantic put this step in the path, to name an option of a union or a dict's key."""
    return isinstance(step, str) and (step in ("str", "int", "float", "bool", "constrained-str") or step.endswith("]"))


def _message(details: ErrorDetails) -> str:
    context = details.get("ctx", {})
    if "error" in context and details["type"] in ("value_error", "assertion_error"):
        return str(context["error"])
    if details["type"] in ("too_short", "string_too_short") and context["min_length"] == 1:
        return "must not be empty"
    if details["type"] == "list_type" and isinstance(details["input"], str) and details["input"].startswith("["):
        return "must be a list, not text. With -D, give each element by its number, as in -D key.0=a -D key.1=b"
    if details["type"] == "string_type" and isinstance(details["input"], dict):
        return 'must be a string, not a block. If the key has a dot in it, put it in quotes: "a.b"'
    return _MESSAGES.get(details["type"]) or details["msg"].replace("Input should", "must").replace("'", '"')
