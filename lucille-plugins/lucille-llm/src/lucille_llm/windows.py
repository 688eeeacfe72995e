"""Splits a text that is longer than a model reads into windows, and merges their vectors."""

import functools
import logging
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import tiktoken

_ESTIMATED_TOKEN = re.compile(r"\s?[A-Za-z]{1,4}|\s?\S|\s{1,4}")


class Window(NamedTuple):
    """A part of a text, and its weight among the parts."""

    text: str
    tokens: int


class Tokenizer:
    """Finds where a text's tokens start: exactly for OpenAI's models, and by a generous estimate for any other."""

    def __init__(self, model: str, log: logging.Logger) -> None:
        self.is_exact = model in tiktoken.model.MODEL_TO_ENCODING
        self._model = model
        self._log = log

    def windows(self, text: str, limit: int | None) -> list[Window]:
        """Consecutive parts of at most `limit` tokens, which together are the whole text."""
        # A token has at least one byte, so most runs never need the vocabulary, which is a download.
        if limit is None or len(text.encode()) <= limit:
            return [Window(text, 1)]
        starts = [*self._token_starts(text), len(text)]
        count, first, windows = len(starts) - 1, 0, []
        while first < count:
            end = min(first + limit, count)
            while first + 1 < end < count and starts[end] == starts[end - 1]:
                end -= 1  # A character of several tokens goes whole into the next window.
            windows.append(Window(text[starts[first] : starts[end]], end - first))
            first = end
        return [window for window in windows if window.text.strip()]

    def _token_starts(self, text: str) -> list[int]:
        if not self.is_exact:
            return [match.start() for match in _ESTIMATED_TOKEN.finditer(text)]
        if self._encoding is None:
            return [at for at, character in enumerate(text) for _ in character.encode()]
        return self._encoding.decode_with_offsets(self._encoding.encode_ordinary(text))[1]

    @functools.cached_property
    def _encoding(self) -> tiktoken.Encoding | None:
        try:
            return tiktoken.encoding_for_model(self._model)
        except (OSError, ValueError) as error:
            self._log.warning(
                "Counting each byte as a token, as tiktoken cannot get its vocabulary (%s). "
                "On a machine that is offline, set TIKTOKEN_CACHE_DIR to a folder that has it",
                type(error).__name__,
            )
            return None


def halves(text: str) -> list[Window]:
    """The two halves of a text, parted at a space if there is one near the middle."""
    middle = text.rfind(" ", len(text) // 3, len(text) // 2) + 1 or len(text) // 2
    return [Window(part, len(part)) for part in (text[:middle], text[middle:]) if part.strip()]


def weighted_mean(windows: Sequence[Window], vectors: Sequence[list[float]]) -> list[float]:
    """One vector for all the windows. It is as long as theirs are, so unit vectors give a unit vector."""
    if len(vectors) == 1:
        return vectors[0].copy()
    total = sum(window.tokens for window in windows)
    shares = [window.tokens / total for window in windows]
    mean = [math.fsum(map(float.__mul__, shares, column)) for column in zip(*vectors, strict=True)]
    length = math.fsum(share * math.hypot(*vector) for share, vector in zip(shares, vectors, strict=True))
    scale = length / (math.hypot(*mean) or 1)
    return [value * scale for value in mean]
