import copy
import pickle
from datetime import timedelta
from typing import ClassVar

import pytest
from pydantic import SecretStr

from lucille import ConfigError, Connector, FieldName, Indexer, LucilleError, Settings, Stage, UpdateMode, setting


class Login(Settings):
    user: str = "me"
    phrase: SecretStr | None = None


class Sample(Stage):
    dest_field: FieldName = "out"
    pre_sql: str = setting("", key="preSQL")
    size: int = setting(1, ge=1)
    share: float = 0.5
    strict: bool = False
    tags: list[str] = []
    mapping: dict[str, str] = {}
    mode: UpdateMode = UpdateMode.OVERWRITE
    wait: timedelta = timedelta()
    logins: list[Login] = []

    def __post_init__(self):
        self._doubled = self.size * 2


def problems(build):
    with pytest.raises(ConfigError) as caught:
        build()
    return str(caught.value).splitlines()


def test_a_hand_written_init_is_refused():
    with pytest.raises(TypeError, match=r"must not define __init__.*start\(\)"):

        class Mine(Stage):
            def __init__(self):
                self.seen = 0


def test_an_annotated_private_name_is_refused():
    with pytest.raises(TypeError, match=r"Mine\._seen is annotated.*assign self\._seen"):

        class Mine(Stage):
            _seen: int = 0


@pytest.mark.parametrize("name", ["start", "context", "fingerprint", "from_config"])
def test_a_setting_that_hides_a_method_is_refused(name):
    with pytest.raises(TypeError, match=rf"Mine\.{name} would hide .* setting\(key="):
        type("Mine", (Stage,), {"__annotations__": {name: int}})


def test_a_new_default_needs_its_annotation():
    with pytest.raises(TypeError, match="annotate it"):

        class Forgetful(Sample):
            size = 5

    class Mine(Sample):
        size: int = 5
        _table: ClassVar[dict] = {}

    assert (Mine().size, Sample().size) == (5, 1)


async def coroutine(self, *arguments):
    pass


def generator(self, *arguments):
    yield


async def async_generator(self, *arguments):
    yield


@pytest.mark.parametrize("function", [coroutine, generator, async_generator])
@pytest.mark.parametrize(
    ("base", "method"),
    [
        (Connector, "execute"),
        (Connector, "post_execute"),
        (Stage, "check"),
        (Indexer, "commit"),
    ],
)
def test_a_method_whose_body_would_never_run_is_refused(base, method, function):
    with pytest.raises(TypeError, match=rf"Mine\.{method} (is async|yields)"):
        type("Mine", (base,), {method: function})


def test_each_instance_has_its_own_mutable_default():
    Sample().tags.append("x")
    assert Sample().tags == []


def test_config_keys_are_camel_case_or_as_given():
    stage = Sample.from_config({"destField": "a", "preSQL": "b", "size": None, "unset": None, "empty": {}})
    assert (stage.dest_field, stage.pre_sql, stage.size) == ("a", "b", 1)
    assert problems(lambda: Sample.from_config({"dest_field": "a", "preSql": "b"})) == [
        '"dest_field" is not a setting. Did you mean "destField"?',
        '"preSql" is not a setting. Did you mean "preSQL"?',
    ]


def test_python_callers_are_checked_too():
    assert problems(lambda: Sample(dest_feild="a", size=0)) == [
        '"dest_feild" is not a setting. Did you mean "dest_field"?',
        '"size" must be greater than or equal to 1',
    ]


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("size", "100", 100),
        ("size", 2.9, 2),
        ("share", "0.25", 0.25),
        ("strict", "yes", True),
        ("strict", "off", False),
        ("tags", [1, True], ["1", "true"]),
        ("tags", {"1": "b", "0": "a"}, ["a", "b"]),
        ("mode", "APPEND", UpdateMode.APPEND),
        ("wait", "2 h", timedelta(hours=2)),
        ("wait", 500, timedelta(seconds=0.5)),
    ],
)
def test_values_are_converted_as_in_hocon(key, given, expected):
    assert getattr(Sample.from_config({key: given}), key) == expected


@pytest.mark.parametrize(
    ("key", "given", "message"),
    [
        ("size", True, "must be a number"),
        ("size", "10s", "must be a number"),
        ("strict", 1, "must be true or false"),
        ("strict", "TRUE", "must be true or false"),
        ("tags", "a", "must be a list"),
        ("mapping", {"a": {"b": "c"}}, "put it in quotes"),
        ("mode", "apend", '"overwrite", "append" or "skip"'),
        ("destField", "id", "reserved"),
        ("logins", [{}, {"usr": "x"}], '"logins[1].usr" is not a setting. Did you mean "user"?'),
    ],
)
def test_wrong_values_are_refused(key, given, message):
    [problem] = problems(lambda: Sample.from_config({key: given}))
    assert key in problem
    assert message in problem


@pytest.mark.parametrize("block", [{"phrase": ["hunter2"]}, {"phrse": "hunter2"}, {"phrase": "hunter2", "user": []}])
def test_an_error_never_shows_a_value(block):
    with pytest.raises(ConfigError) as caught:
        Login.from_config(block)
    assert "hunter2" not in f"{caught.value} {caught.value!r} {caught.value.__context__}"


def test_a_repr_hides_secrets():
    assert repr(Login(phrase="hunter2")) == "Login(user='me', phrase=SecretStr('**********'))"


@pytest.mark.parametrize("duplicate", [copy.copy, lambda stage: pickle.loads(pickle.dumps(stage))])
def test_a_copy_has_the_settings_and_none_of_the_resources(duplicate):
    stage = Sample(size=4)
    stage.client = lambda: None
    twin = duplicate(stage)
    assert (twin.size, twin._doubled, hasattr(twin, "client")) == (4, 8, False)


def test_using_the_context_too_early_says_what_to_do():
    with pytest.raises(LucilleError, match=r"no context yet: use it in check\(\) or later"):
        _ = Sample().context


def test_a_block_may_hold_blocks_of_its_own_kind():
    class Folder(Settings):
        depth: int
        folders: list["Folder"] = []

    class Shelf(Settings):
        top: Folder

    assert Shelf.from_config({"top": {"depth": "1", "folders": [{"depth": "2"}]}}).top.folders[0].depth == 2
