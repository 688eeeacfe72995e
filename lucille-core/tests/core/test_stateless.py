"""How a stage declares that it keeps nothing between documents."""

import pytest

from lucille import Stage
from lucille.components.stage import declares_stateless


class Pure(Stage):
    stateless = True


class Seeded(Stage):
    seed: int | None = None

    @property
    def stateless(self):
        return self.seed is None


def test_a_stage_is_not_stateless_until_it_says_so():
    class Silent(Stage):
        pass

    class Counts(Stage):
        stateless = False

    assert (Silent().stateless, declares_stateless(Silent)) == (False, False)
    assert (Counts().stateless, declares_stateless(Counts)) == (False, True)
    assert (Pure().stateless, declares_stateless(Pure)) == (True, True)


def test_the_claim_may_depend_on_the_settings():
    assert Seeded().stateless is True
    assert Seeded(seed=1).stateless is False


@pytest.mark.parametrize("base", [Pure, Seeded])
def test_a_subclass_does_not_inherit_the_claim(base):
    class Silent(base):
        pass

    class Repeats(Silent):
        stateless = True

    assert (Silent().stateless, declares_stateless(Silent)) == (False, False)
    assert Repeats().stateless is True


def test_a_method_is_refused():
    with pytest.raises(TypeError, match="add @property"):

        class Forgot(Stage):
            def stateless(self):
                return False
