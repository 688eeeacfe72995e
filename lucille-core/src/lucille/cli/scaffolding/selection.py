"""The settings under which each FileConnector reads just the files that are meant for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lucille.cli.scaffolding.hocon_text import array, block, comment
from lucille.cli.scaffolding.survey import TOOL_FOLDERS, Survey
from lucille.system import IS_POSIX

_HIDDEN = (r"[.].*", r"~[$].*")


@dataclass(frozen=True)
class Selection:
    """The files of a survey that have one of some names, or one of some extensions and none of some other names."""

    found: Survey
    names: Sequence[str] = ()
    extensions: Sequence[str] = ()
    excluded_names: Sequence[str] = ()

    def settings(self, file_options: Sequence[str] = ()) -> list[str]:
        lines = array("paths", [_as_setting(self.found.root)])
        if self.found.root.is_dir():
            lines += block("filterOptions {", self._filters())
            if IS_POSIX:
                lines.append("fileOptions.readPermissions: true  # Notes who may read each file, in `readers`.")
        return [*lines, *(f"fileOptions.{option}" for option in file_options)]

    def _filters(self) -> list[str]:
        if self.names:
            lines = array("includes", map(_literal, self.names))
        else:
            includes = _ending_in(self.extensions)
            unwanted = {*self.excluded_names, *(path.name for path in self.found.own_files)}
            excludes = [_literal(name) for name in sorted(unwanted) if re.fullmatch(includes, name)]
            lines = [
                *comment("Regular expressions, each for a file's whole name. Hidden files and lock files stay out."),
                *array("includes", [includes]),
                *array("excludes", [*_HIDDEN, *excludes]),
            ]
        return [*lines, *array("excludeFolders", [r"[.].*", *TOOL_FOLDERS])]


def _as_setting(path: Path) -> str:
    """The path as it was typed or, if its name is not text, as a URI."""
    return path.as_posix() if path.as_posix().isprintable() else path.absolute().as_uri()


def _ending_in(extensions: Sequence[str]) -> str:
    named = "|".join(_literal(extension) for extension in extensions if extension)
    return "(?i)" + "|".join([*([f".*[.]({named})"] if named else []), *(["[^.]+"] if "" in extensions else [])])


def _literal(text: str) -> str:
    return re.sub(r"[\\^$|?*+()\[\]{}]", r"\\\g<0>", text).replace(".", "[.]")
