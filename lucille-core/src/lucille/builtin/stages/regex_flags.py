"""The settings that stages with a `regex` share."""

from lucille import ConfigError, Settings
from lucille.java import Pattern


class RegexFlags(Settings):
    """A mixin with the flags of a Java regex."""

    ignore_case: bool = False
    """Ignores the case of ASCII letters. Start the regex with `(?u)` to have that for all letters."""
    multiline: bool = False
    """Lets `^` and `$` match at the start and end of each line."""
    dotall: bool = False
    """Lets `.` match line ends."""
    literal: bool = False
    """Takes the regex as plain text."""

    def compile(self, regex: str, *, at: tuple[str | int, ...]) -> Pattern:
        """Compiles a regex with these flags. `at` is the setting to blame for a bad regex."""
        try:
            return Pattern(
                regex, ignore_case=self.ignore_case, multiline=self.multiline, dotall=self.dotall, literal=self.literal
            )
        except ValueError as error:
            raise ConfigError(str(error), at=at) from None
