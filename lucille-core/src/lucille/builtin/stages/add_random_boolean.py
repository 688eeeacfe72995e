import random

from lucille import setting
from lucille.builtin.stages.random_values import RandomField, WholeNumber


class AddRandomBoolean(RandomField):
    """Sets a field to true or false at random.

    Example:
        { class: AddRandomBoolean, fieldName: in_stock, percentTrue: 80 }
    """

    stateless = True

    percent_true: WholeNumber = setting(50, ge=0, le=100)
    """The chance of true, in percent."""

    def draw(self) -> bool:
        return random.randrange(100) < self.percent_true
