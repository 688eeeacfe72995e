import math
import random

from lucille import setting
from lucille.builtin.stages.random_values import RandomField, check_order


class AddRandomDouble(RandomField):
    """Sets a field to a random floating-point number.

    Example:
        { class: AddRandomDouble, fieldName: price, rangeStart: 0.5, rangeEnd: 100 }
    """

    stateless = True

    range_start: float = setting(0.0, allow_inf_nan=False)
    """The least value."""
    range_end: float = setting(1_000_000.0, allow_inf_nan=False)
    """Values stay below this, unless it equals `rangeStart`."""

    def __post_init__(self) -> None:
        check_order(self.range_start, self.range_end, "rangeStart", "rangeEnd")
        self._greatest = math.nextafter(self.range_end, self.range_start)

    def draw(self) -> float:
        return min(random.uniform(self.range_start, self.range_end), self._greatest)
