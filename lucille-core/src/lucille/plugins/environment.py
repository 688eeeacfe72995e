"""What all components of one run have in common, in one process."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from lucille.components.cache import CacheOptions
from lucille.components.counters import batch_counters
from lucille.components.indexing_options import IndexingOptions

T = TypeVar("T")

_MOST_WARNINGS = 100


@dataclass(kw_only=True)
class Environment:
    """The facts behind every component's context. A copy in another process starts with nothing shared or counted."""

    run_id: str = ""
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    config_folder: Path | None = None
    indexing: IndexingOptions = field(default_factory=IndexingOptions)
    cache: CacheOptions = field(default_factory=CacheOptions)
    lanes: int = 1
    appending: bool = False
    own_files: tuple[Path, ...] = ()
    user_code: dict[object, str | None] = field(default_factory=dict, repr=False)
    """The source of classes as it was first read. A file that is edited later is not the code that runs."""

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._loading: dict[Hashable, threading.Lock] = {}
        self._shared: dict[Hashable, Any] = {}
        self._counters: Counter[str] = Counter()
        self._warnings: list[str] | None = None
        self.map_in_lanes: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]] = map
        """The run of a connector puts in its own, which uses its lanes."""

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"user_code": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def shared(self, key: Hashable, load: Callable[[], T]) -> T:
        with self._loading.setdefault(key, threading.Lock()):
            if key not in self._shared:
                self._shared[key] = load()
            value: T = self._shared[key]
            return value

    def count(self, name: str, amount: int) -> None:
        in_hand = batch_counters.get()
        with self._lock:
            (self._counters if in_hand is None else in_hand)[name] += amount

    def warn(self, text: str) -> bool:
        """Adds a warning to those being collected, and says whether it was taken.

        None is, unless somebody collects them.
        """
        with self._lock:
            if self._warnings is None or len(self._warnings) >= _MOST_WARNINGS:
                return False
            self._warnings.append(text)
            return True

    def collect_warnings(self, into: list[str]) -> None:
        with self._lock:
            self._warnings = into

    def take_counters(self) -> Counter[str]:
        """What was counted since the last call."""
        with self._lock:
            counters, self._counters = self._counters, Counter()
        return counters
