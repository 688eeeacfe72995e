"""Building a component from its block, and the context that it is given."""

import copy
import errno
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Generic, Self, TypeVar, cast

from lucille.components.cache import Cache, CacheFile, cache_scope
from lucille.components.classpath import find_resource
from lucille.components.coercion import plain
from lucille.components.component import Component, ReadsFiles
from lucille.components.context import Context
from lucille.components.files import Fetcher
from lucille.components.problems import beneath
from lucille.components.settings import Settings
from lucille.components.storage import Storage
from lucille.document import Document
from lucille.errors import ConfigError, KeyPath, describe_error
from lucille.log_masking import masked_logger
from lucille.plugins.catalog import STORAGE_BLOCK_OF_SCHEME
from lucille.plugins.environment import Environment
from lucille.plugins.registry import find_class, installed
from lucille.plugins.user_code import user_code

T = TypeVar("T")
C = TypeVar("C", bound=Component)
S = TypeVar("S", bound=Settings)

# Not `report:v2.txt`, nor `C:/data`: those are local paths.
_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/")


@dataclass(frozen=True)
class Blueprint(Generic[C]):
    """How to make a component, as many times as there are lanes, and in other processes."""

    cls: type[C]
    block: Mapping[str, Any] = field(default_factory=dict, repr=False)
    instance: C | None = None
    """A component that the caller constructed, in place of a block."""

    @classmethod
    def parse(cls, kind: type[C], block: Any, environment: Environment) -> Self:
        """The blueprint for a block with a `class`, or for a component."""
        if isinstance(block, kind):
            return cls(type(block), instance=block)
        if not isinstance(block, Mapping):
            raise ConfigError(f"must be a block, such as {{ class: Some{kind.__name__} }}")
        settings = dict(block)
        name = settings.pop("class", None)
        if isinstance(name, type) and issubclass(name, kind):
            return cls(name, settings)
        if not isinstance(name, str):
            raise ConfigError("is required" if name is None else "must be a string", at="class")
        try:
            return cls(find_class(kind, name, environment.config_folder), settings)
        except ConfigError as error:
            raise ConfigError(beneath(("class",), error)) from error.__cause__

    def build(self, environment: Environment, *, lane: int = 1, name: str = "") -> C:
        """A checked component with its context. A given instance serves the first lane, and the others get copies."""
        try:
            if self.instance is None:
                component = self.cls.from_config(self._gather_storage_blocks())
            else:
                component = self.instance if lane == 1 else copy.copy(self.instance)
            component.context = context = ComponentContext(component, self.block, environment, name)
            context.lane = lane
            context.check()
        except ConfigError:
            raise
        except Exception as error:
            raise ConfigError(describe_error(error)) from error
        return component

    def writing_keys(self) -> list[str]:
        """The keys of the given settings under which the component writes somewhere as it reads or processes."""
        return [key for key in self.cls.keys_marked("writes") if self.block.get(key)]

    def read_only(self) -> Self:
        """A copy without the settings that make the component write.

        It is for a preview or a plan, which also call neither `pre_execute` nor `post_execute`, and confirm no item.
        """
        writing = self.writing_keys()
        return replace(self, block={key: value for key, value in self.block.items() if key not in writing})

    def _gather_storage_blocks(self) -> Mapping[str, Any]:
        if not issubclass(self.cls, ReadsFiles):
            return self.block
        own_keys = {setting.alias for setting in self.cls.setting_fields().values()}
        if own_keys.issuperset(self.block):
            return self.block
        names = {*STORAGE_BLOCK_OF_SCHEME.values(), *(point.name for point in installed(Storage.entry_point_group))}
        storages = {key: value for key, value in self.block.items() if key in names - own_keys}
        rest = {key: value for key, value in self.block.items() if key not in storages}
        return {**rest, "storages": {key: value for key, value in storages.items() if value is not None}}


def release(component: Component) -> None:
    """Stops the storages and the fetcher that a component's context started."""
    cast(ComponentContext, component.context).resources.close()


class ComponentContext(Context):
    def __init__(self, component: Component, block: Mapping[str, Any], environment: Environment, name: str) -> None:
        self.run_id = environment.run_id
        self.log = masked_logger(f"lucille.{name or getattr(component, 'name', '') or type(component).__name__}")
        self.config = environment.config
        self.indexing = environment.indexing
        self.lanes = environment.lanes
        self.appending = environment.appending
        self.own_files = environment.own_files
        self.resources = ExitStack()
        cache_file = CacheFile(environment.cache, self.log)
        self.resources.callback(cache_file.close)
        self.cache = Cache(cache_file, lambda: cache_scope(component))
        self._component = component
        self._block = block
        self._environment = environment
        self._checking = False
        self._lock = threading.Lock()
        self._storages: dict[str, Storage] = {}
        self._fetcher: Fetcher | None = None
        self._started: list[Storage | Fetcher] = []

    def check(self) -> None:
        if isinstance(self._component, ReadsFiles):
            self._prepare_files(self._component)
        self._checking = True
        try:
            self._component.check()
        finally:
            self._checking = False

    def open(self, uri: str, doc: Document | None = None) -> BinaryIO:
        if self._fetcher is not None:
            self._start(self._fetcher)
            return self._fetcher.open(uri, doc)
        if uri.startswith("classpath:"):
            if path := find_resource(uri.removeprefix("classpath:"), self._environment.config_folder):
                return path.open("rb")
            where = "Not beside the config file, in the working directory or in LUCILLE_CLASSPATH"
            raise FileNotFoundError(errno.ENOENT, where, uri)
        if _SCHEME.match(uri):
            return self.storage(uri).open(uri)
        return open(uri, "rb")  # noqa: PTH123 - Path would take "" for the working directory.

    def fingerprint_code(self, code: object) -> str | None:
        known = self._environment.user_code
        if code not in known:
            known[code] = user_code(code)
        return known[code]

    def storage(self, uri: str) -> Storage:
        scheme = found[1].lower() if (found := _SCHEME.match(uri)) else "file"
        if scheme not in self._storages:
            self._add_missing_storage(scheme)
        if not self._checking:
            self._start(self._storages[scheme])
        return self._storages[scheme]

    def shared(self, key: Hashable, load: Callable[[], T]) -> T:
        return self._environment.shared(key, load)

    def map_in_lanes(self, function: Callable[[Any], T], arguments: Iterable[Any]) -> Iterator[T]:
        return self._environment.map_in_lanes(function, arguments)

    def create(self, kind: Callable[..., S], settings: Mapping[str, Any], *, at: KeyPath = ()) -> S:
        try:
            nested = Blueprint.parse(cast(type[Component], kind), settings, self._environment).build(self._environment)
        except ConfigError as error:
            raise ConfigError(beneath(at, error)) from error.__cause__
        self.resources.callback(release, nested)
        return cast(S, nested)

    def warn(self, text: str) -> None:
        if not self._environment.warn(text):
            self.log.warning("%s", text)

    def count(self, name: str, amount: int = 1) -> None:
        self._environment.count(name, amount)

    def _prepare_files(self, component: ReadsFiles) -> None:
        available = {point.name for point in installed(Storage.entry_point_group)} if component.storages else set()
        for name, block in component.storages.items():
            # Java's configs often hold a block of unset variables, for a cloud that they do not use.
            if block or name in available:
                self._add_storage(name, block)
        if component.fetcher_class is not None:
            try:
                fetcher = find_class(Fetcher, component.fetcher_class, self._environment.config_folder)
            except ConfigError as error:
                raise ConfigError(beneath(("fetcherClass",), error)) from error.__cause__
            self._fetcher = fetcher(plain(dict(self._block)))

    def _add_storage(self, name: str, block: Mapping[str, Any]) -> None:
        try:
            storage: Storage = Blueprint(find_class(Storage, name), block).build(self._environment)
        except ConfigError as error:
            raise ConfigError(beneath((name,), error)) from error.__cause__
        for scheme in storage.schemes:
            self._storages.setdefault(scheme, storage)

    def _add_missing_storage(self, scheme: str) -> None:
        if scheme == "file":
            self._add_storage("file", {})
            return
        name = STORAGE_BLOCK_OF_SCHEME.get(scheme, scheme)
        if scheme in STORAGE_BLOCK_OF_SCHEME or any(point.name == name for point in installed("lucille.storage")):
            advice = f"{scheme}:// locations need a block `{name} {{ ... }}` beside the other settings"
            if scheme == "https":
                raise ConfigError(f"{advice}, as they stand for Azure. For web pages, use the FetchUri stage")
            find_class(Storage, name)
            raise ConfigError(advice)
        raise ConfigError(f"no storage serves {scheme}:// locations")

    def _start(self, resource: Storage | Fetcher) -> None:
        with self._lock:
            if resource not in self._started:
                resource.start()
                self._started.append(resource)
                self.resources.callback(self._started.remove, resource)
                self.resources.callback(resource.stop)
