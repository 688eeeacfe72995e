"""What stages and indexers have in common: each lane has an instance of its own."""

import inspect
from typing import Any

from lucille.components.component import Component


class LaneComponent(Component):
    """A component that says whether a pipeline without `worker.threads` may have more than one lane."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in ("stateless", "gains_from_lanes"):
            if inspect.isfunction(vars(cls).get(name)):
                raise TypeError(f"{cls.__name__}.{name} is a method, which would always count as true: add @property")
        if "stateless" not in vars(cls):
            cls.stateless = vars(LaneComponent)["stateless"]  # type: ignore[method-assign]

    @property
    def stateless(self) -> bool:
        """Whether it keeps nothing between documents, so that its results are the same with any number of lanes.

        Write `stateless = True` in the class, or a property where it depends on the settings. A cache or a loaded model
        is no state in this sense, but a counter, a set of what was seen and a file that it writes are.

        It is not inherited, as a subclass may add state.
        """
        return False

    @property
    def gains_from_lanes(self) -> bool:
        """False where more lanes would only cost: it uses all cores itself, or calls a service that others share."""
        return True


def declares_stateless(component: type[LaneComponent]) -> bool:
    """Whether the class itself says if it is stateless, be it yes or no."""
    return vars(component)["stateless"] is not vars(LaneComponent)["stateless"]
