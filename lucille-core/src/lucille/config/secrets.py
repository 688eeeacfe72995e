"""Keeping secrets out of what is shown, logged and stored."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, get_args, get_origin
from urllib.parse import unquote

from pydantic import SecretStr

from lucille.components.settings import Settings
from lucille.url_masking import MASK, WORD, credentials_in, is_url, mask_url, mask_urls

_SECRET_KEY = re.compile(
    r"(?:password|passwd|pwd|passphrase|secret|token|credentials?|authorization|cookie|jaas\.config"
    r"|(?:api|access|account|private|secret|s3|sas|keystore)[-_.]?key)$",
    re.IGNORECASE,
)
_SECRET_IN_TEXT = re.compile(
    r"(://[^/\s:@]*:)([^/\s]+)(?=@)"
    r"|(\b(?:password|pwd|accountkey|sharedaccesssignature|sig|api_?key|(?:access_)?token|secret)=)(\"[^\"]*\"|[^;&\s]+)",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 4  # Hiding every "1" or "sa" would garble a message, and give the secret away.


class Scrubber:
    """Masks the secrets of one config, and the user part and query values of every URL.

    `urls` are those of the config. Knowing them, it also finds one that has a space in it, and a password or a long
    key that a server or a library quotes without its URL.
    """

    def __init__(self, secrets: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        self._secrets = frozenset(secrets)
        self._long_secrets = _longest_first(self._secrets)
        urls = _longest_first(urls)
        self._urls_of_several_words = {url: mask_url(url) for url in urls if not WORD.fullmatch(url)}
        credentials = [credential for url in urls for credential in credentials_in(url)]
        self._hidden = _longest_first([*self._secrets, *credentials])

    def __call__(self, text: str) -> str:
        """A message as it is safe to show, to log or to store."""
        for url, masked in self._urls_of_several_words.items():
            text = text.replace(url, masked)
        # A secret may have a space in it, so it is looked for before a URL is cut at that space.
        for secret in self._hidden:
            text = text.replace(secret, MASK)
        return _mask_named_secrets(mask_urls(text), ())

    def mask(self, value: Any, key: str = "") -> Any:
        """A copy of a config that is safe to show."""
        return self._masked_copy(value, key, self)

    def mask_secrets(self, value: Any, key: str = "") -> Any:
        """A copy of a text or a config without its known secrets, in which the rest of each URL stays.

        It is for what must tell two URLs apart, and yet stay the same when a password changes: a fingerprint, or the
        key of a job's state. Stored state depends on its results, so they must never change.
        """
        return self._masked_copy(value, key, lambda text: _mask_named_secrets(text, self._long_secrets))

    def _masked_copy(self, value: Any, key: str, mask_text: Callable[[str], str]) -> Any:
        if isinstance(value, Mapping):
            return {name: self._masked_copy(item, f"{key}.{name}", mask_text) for name, item in value.items()}
        if isinstance(value, list):
            return [self._masked_copy(item, key, mask_text) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if is_secret_key(key) or (value and str(value) in self._secrets):
            return MASK
        return mask_text(value) if isinstance(value, str) else value


def _longest_first(secrets: Iterable[str]) -> list[str]:
    long_enough = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
    return sorted(long_enough, key=len, reverse=True)


def _mask_named_secrets(text: str, secrets: Iterable[str]) -> str:
    text = _SECRET_IN_TEXT.sub(lambda found: (found[1] or found[3]) + MASK, text)
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def is_secret_key(key: str) -> bool:
    return _SECRET_KEY.search(key) is not None


def declared_secrets(annotation: Any, value: Any) -> Iterator[str]:
    """The values that the settings' types say are secret, in a block that may not be valid."""
    if annotation is SecretStr and isinstance(value, str | int | float):
        yield str(value)
    elif isinstance(annotation, type) and issubclass(annotation, Settings) and isinstance(value, Mapping):
        for name, field in annotation.setting_fields().items():
            yield from declared_secrets(field.annotation, value.get(field.alias or name))
    elif get_origin(annotation) in (list, dict) and isinstance(value, list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from declared_secrets(get_args(annotation)[-1], item)
    else:
        for option in get_args(annotation):
            yield from declared_secrets(option, value)


def find_secrets(value: Any, key: str = "") -> Iterator[str]:
    """The secrets in a config or a component: what is typed as one, named like one, or is a password in a URL."""
    if isinstance(value, Settings):
        value = {name: getattr(value, name) for name in value.setting_fields()}
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from find_secrets(item, f"{key}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from find_secrets(item, key)
    elif isinstance(value, SecretStr):
        yield value.get_secret_value()
        yield from find_secrets(value.get_secret_value())
    elif isinstance(value, str):
        if is_secret_key(key):
            yield value
        for found in _SECRET_IN_TEXT.finditer(value):
            yield from {found[2] or found[4], unquote(found[2] or found[4])}


def find_urls(value: Any) -> Iterator[str]:
    """The values of a config that are URLs."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from find_urls(item)
    elif isinstance(value, str) and is_url(value):
        yield value
