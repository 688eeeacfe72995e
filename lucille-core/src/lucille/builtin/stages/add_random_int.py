import random

from lucille import setting
from lucille.builtin.stages.random_values import RandomField, WholeNumber, check_order


class AddRandomInt(RandomField):
    """Sets a field to a random integer.

    Example:
        { class: AddRandomInt, fieldName: stars, rangeStart: 1, rangeEnd: 6 }
    """

    stateless = True

    range_start: WholeNumber = setting(0, ge=-(2**31), lt=2**31)
    """The least value."""
    range_end: WholeNumber = setting(1_000_000, ge=-(2**31), lt=2**31)
    """Values stay below this, unless it equals `rangeStart`."""

    def __post_init__(self) -> None:
        check_order(self.range_start, self.range_end, "rangeStart", "rangeEnd")
        start, end = int(self.range_start), int(self.range_end)
        self._values = range(start, max(end, start + 1))

    def draw(self) -> int:
        return random.choice(self._values)
