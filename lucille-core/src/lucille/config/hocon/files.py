"""Reads a config's file, and the files that it includes."""

import re
from pathlib import Path

from lucille.components.classpath import find_resource
from lucille.config.hocon.limits import MAX_INCLUDE_DEPTH, MAX_TEXT
from lucille.config.hocon.parser import parse
from lucille.config.hocon.properties import parse_properties
from lucille.config.hocon.syntax import Block, Include, refusal
from lucille.errors import Origin
from lucille.system import path_from_uri_path

_NOT_TEXT = "the file is not UTF-8 text. Save it with the UTF-8 encoding"
_SUFFIXES = (".properties", ".json", ".conf")
"""What an include without one of these tries. All that exist are merged, and the last wins."""


class Reader:
    """Reads the files of one config, each once."""

    def __init__(self, config_folder: Path | None) -> None:
        self._config_folder = config_folder
        self._done: dict[Path, Block] = {}
        self._reading: dict[Path, str] = {}
        self._text_left = MAX_TEXT

    def read(self, path: Path, included_at: Origin | None = None) -> Block:
        try:
            identity = path.parent.resolve() / path.name  # A linked file's includes are beside the link.
            if identity in self._done:
                return self._done[identity]
            with path.open(encoding="utf-8-sig", newline="") as file:
                text = file.read(self._text_left + 1)
        except UnicodeDecodeError:
            raise refusal(_NOT_TEXT, Origin(str(path))) from None
        except (OSError, ValueError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise refusal(f"cannot read the config file {path}: {reason}", included_at) from None
        if "\0" in text:
            raise refusal(_NOT_TEXT, Origin(str(path)))
        if identity in self._reading:
            circle = " -> ".join([*self._reading.values(), str(path)])
            raise refusal(f"the includes go in a circle: {circle}. Remove one", included_at)
        if len(self._reading) > MAX_INCLUDE_DEPTH:
            raise refusal(f"includes nest more than {MAX_INCLUDE_DEPTH} deep", included_at)
        self._reading[identity] = str(path)
        block = self.parse(text, str(path), path.parent, properties=path.suffix.lower() == ".properties")
        del self._reading[identity]
        self._done[identity] = block
        return block

    def parse(self, text: str, name: str, folder: Path, *, properties: bool = False) -> Block:
        """Parses one text, and reads its includes. JSON needs no parser of its own, as it is HOCON."""
        self._text_left -= len(text)
        if self._text_left < 0:
            message = f"the config and its includes exceed {MAX_TEXT:,} characters. Keep data in a file of its own"
            raise refusal(message, Origin(name))
        if properties:
            return parse_properties(text, name)
        block, includes = parse(text, name)
        for include in includes:
            include.contents = [self.read(path, include.origin) for path in self._find_all(include, folder)]
        return block

    def _find_all(self, include: Include, folder: Path) -> list[Path]:
        kind, name = include.kind, include.name
        if kind == "url" or (not kind and re.match(r"(?i)(file|https?|ftp|jar):", name)):
            kind, name = "url", _path_of_url(include)
        exact = kind == "url" or name.lower().endswith(_SUFFIXES)
        try:
            names = [name] if exact else [name + suffix for suffix in _SUFFIXES]
            found = [path for each in names if (path := self._find(kind, each, folder))]
            misnamed = None if found else self._find(kind, name, folder)
        except OSError as error:
            raise refusal(f'cannot look for the include "{name}": {error.strerror}', include.origin) from None
        if misnamed and misnamed.is_file():  # Java skips such a file without a word.
            raise refusal(
                f"an included file must end in .conf, .json or .properties. Rename {misnamed}", include.origin
            )
        if include.required and not found:
            place = {"": "beside this file", "classpath": "on the class path"}.get(kind, "from the working directory")
            raise refusal(f'the required include "{name}" is not found {place}', include.origin)
        return found

    def _find(self, kind: str, name: str, folder: Path) -> Path | None:
        path = Path(name) if kind else folder / name
        if kind != "classpath" and path.exists():
            return path
        if kind == "classpath" or not (kind or Path(name).is_absolute()):
            return find_resource(name, self._config_folder)
        return None


def _path_of_url(include: Include) -> str:
    if not (local := re.fullmatch(r"(?i)file:(?://(?:localhost)?(?=/))?(?!//)(.+)", include.name)):
        raise refusal("only file: URLs can be included. Download the file, and include it by name", include.origin)

    return path_from_uri_path(local[1])
