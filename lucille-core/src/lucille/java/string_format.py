"""Java's `String.format`, for arguments that are all strings."""

import re
from collections.abc import Sequence

from lucille.java.from_text import FromText

_MAX_WIDTH = 10_000


class StringFormat(FromText):
    """A format such as `%s-%s`, `%2$s`, `%-5s` or `%.3S`. Raises ValueError for one that cannot take strings.

    >>> StringFormat("%2$.3S/%1$s").format(["7", "books"])
    'BOO/7'
    """

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.argument_count = 0
        """How many arguments it needs."""
        self._slots: list[tuple[int, bool, int | None]] = []
        self._next_index = 0
        self._template = re.sub(r"%(?:([0-9]+)\$)?([-#+ 0,(<]*)([0-9]*)(?:\.([0-9]+))?(.?)", self._translate, source)

    def format(self, args: Sequence[str]) -> str:
        """Fills in the format. Raises ValueError if there are too few arguments. Spare ones are ignored."""
        if len(args) < self.argument_count:
            raise ValueError(f'the format "{self}" needs {self.argument_count} values, but gets {len(args)}')
        texts = [args[index][:limit].upper() if upper else args[index][:limit] for index, upper, limit in self._slots]
        return self._template % tuple(texts)

    def _translate(self, specifier: re.Match[str]) -> str:
        """Notes which argument a specifier takes, and gives Python's spelling of its padding."""
        position, flags, width, precision, conversion = specifier.groups("")
        if specifier[0] in ("%%", "%n"):
            return "%%" if conversion == "%" else "\n"
        if "<" in flags:
            index = self._slots[-1][0] if self._slots else -1
        elif position:
            index = int(position) - 1
        else:
            index, self._next_index = self._next_index, self._next_index + 1
        flags_fit = flags.replace("<", "", 1) in (("", "-") if width else ("",))
        if conversion not in ("s", "S") or not flags_fit or index < 0 or int(width or 0) > _MAX_WIDTH:
            raise ValueError(
                f'cannot use "{specifier[0]}" in the format "{self}": its values are strings, '
                "so write %s, or a form such as %2$s, %-5s, %.3s or %S, and %% for a percent sign"
            )
        self._slots.append((index, conversion == "S", int(precision) if precision else None))
        self.argument_count = max(self.argument_count, index + 1)
        return f"%{flags.replace('<', '')}{width}s"
