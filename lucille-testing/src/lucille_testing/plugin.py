"""The pytest plugin: fixtures, options and `*.test.conf` files, for every project with lucille-testing installed."""

import os
import pkgutil
import uuid
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from lucille_testing.outcomes import OutcomeRecorder, read_passed
from lucille_testing.pipeline_items import PipelineFile
from lucille_testing.servers._install import NO_SERVERS_VARIABLE

# Clients would otherwise report to their makers, or ask a cloud's metadata service for credentials.
QUIET_CLIENTS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_GCE_CHECK": "true",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lucille")
    group.addoption("--slow", action="store_true", help="also run the tests marked slow")
    group.addoption("--no-servers", action="store_true", help="skip the tests that need a server or another program")
    group.addoption("--write-outcomes", type=Path, metavar="FILE", help="record what passed and what was left out")
    group.addoption("--skip-passed", type=Path, metavar="FILE", help="deselect what passed in that record")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: left out unless --slow is given")
    os.environ.update(QUIET_CLIENTS)
    if config.getoption("--no-servers"):
        os.environ[NO_SERVERS_VARIABLE] = "1"
    # A worker of pytest-xdist sees only some of the tests, and reports them to the main process.
    if (path := config.getoption("--write-outcomes")) and not hasattr(config, "workerinput"):
        config.pluginmanager.register(OutcomeRecorder(path))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return PipelineFile.from_parent(parent, path=file_path) if file_path.name.endswith(".test.conf") else None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    record = config.getoption("--skip-passed")
    passed = read_passed(record) if record else set()
    selected, deselected = [], []
    for item in items:
        is_too_slow = item.get_closest_marker("slow") and not config.getoption("--slow")
        if is_too_slow or item.nodeid in passed:
            deselected.append(item)
        else:
            selected.append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected


@pytest.fixture(autouse=True)
def _own_lucille_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps the results that one test caches from the next test, and out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LUCILLE_CACHE", str(tmp_path_factory.getbasetemp() / "lucille-cache" / uuid.uuid4().hex))
        yield


def _server_fixture(name: str) -> object:
    """The fixture for the module `servers/<name>.py`, which is imported only when a test asks for it."""

    def running_server() -> Iterator[Any]:
        members = vars(import_module(f"lucille_testing.servers.{name}"))
        [server_class] = [member for key, member in members.items() if key.lower() == name and isinstance(member, type)]
        with server_class() as server:
            yield server

    running_server.__doc__ = f"A real server on loopback for the whole session: see lucille_testing.servers.{name}."
    return pytest.fixture(running_server, scope="session", name=f"{name}_server")


for _module in pkgutil.iter_modules([str(Path(__file__).with_name("servers"))]):
    if not _module.name.startswith("_"):
        globals()[f"{_module.name}_server"] = _server_fixture(_module.name)
