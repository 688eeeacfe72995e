"""Measures texts in a model's tokens."""

import re

from tokenizers import Encoding, Tokenizer, normalizers

from lucille import Document, StageError
from lucille_embeddings import libraries
from lucille_embeddings.files import DEFAULT_MODEL, Description, fetch_description

_HALF_OF_A_PAIR = re.compile("[\ud800-\udfff]")
_CHARACTERS_A_TOKEN = 6  # A first guess, on the high side.


def texts_in(doc: Document, field: str) -> list[str]:
    """A field's values. Bytes are refused, since the vector of their base64 would mean nothing."""
    if any(isinstance(value, bytes) for value in doc.get_list(field)):
        raise StageError(f'"{field}" holds bytes: make text of them with DecodeText or TextExtractor')
    return doc.get_string_list(field)


def readable(text: str) -> str:
    """The text with every character in its place, and none that a tokenizer refuses."""
    return text if text.isascii() else _HALF_OF_A_PAIR.sub("\ufffd", text)


def load_tokenizer(description: Description) -> Tokenizer:
    """The model's tokenizer, which neither pads nor truncates, whatever its file says."""
    folder = description.tokenizer_folder
    try:
        if (file := folder / "tokenizer.json").exists():
            tokenizer: Tokenizer = Tokenizer.from_file(str(file))
        else:
            tokenizer = libraries.load("transformers").AutoTokenizer.from_pretrained(folder).backend_tokenizer
    except Exception as error:  # The library raises nothing more specific.
        raise StageError(f'cannot load the tokenizer of "{description.name}": {error}') from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if description.lower_case:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])])
    return tokenizer


class Ruler:
    """A counter of tokens as the model sees them. Texts must be `readable`, except for `count`."""

    def __init__(self, description: Description, prefix: str) -> None:
        self._tokenizer = load_tokenizer(description)
        self._prefix = prefix
        self.limit = description.max_tokens

    def count(self, text: str) -> int:
        """The tokens of a whole input, with its prefix and the model's own marks."""
        return len(self._tokenizer.encode(self._prefix + readable(text)))

    def head(self, text: str) -> tuple[str, int]:
        """The text, less any end that is far past the model's limit, and the `count` of that."""
        if len(text) > self.limit * _CHARACTERS_A_TOKEN:
            text = self.window(text, 0, 2 * self.limit)[0]
        return text, self.count(text)

    def window(self, text: str, start: int, tokens: int) -> tuple[str, Encoding]:
        """A stretch from `start` that has more than so many tokens, or else all the rest; and its bare tokens."""
        size = (tokens + 1) * _CHARACTERS_A_TOKEN
        while True:
            stretch = text[start : start + size]
            encoding = self._tokenizer.encode(stretch, add_special_tokens=False)
            if len(encoding) > tokens or start + size >= len(text):
                return stretch, encoding
            size *= 2


def token_counter(model: str | None) -> Ruler:
    """The ruler for a model's documents, by default Embed's. It loads no weights, and threads may share it."""
    description = Description(fetch_description(model or DEFAULT_MODEL))
    return Ruler(description, description.document_prefix(None))


def tokenizer_digest(model: str | None) -> str:
    """A digest of the files that decide what `token_counter` counts, for a fingerprint."""
    return fetch_description(model or DEFAULT_MODEL).digest()
