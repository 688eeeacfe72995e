"""Reads splits, and keeps their records until a batch asks for them."""

import threading
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from lucille.components.component import Component, ReadsFiles
from lucille.components.context import Context
from lucille.components.counters import batch_counters
from lucille.components.records import Rejected, SplitContents, read_split
from lucille.document import ID
from lucille.errors import SourceChanged
from lucille.log_masking import muting_logs
from lucille.plugins.context import Blueprint, release
from lucille.plugins.environment import Environment
from lucille.runtime.protocol.survey import FromSplit, Source, Survey, Surveyed
from lucille.state.content_hash import HASH_BYTES, content_hash

Records = list[dict[str, Any] | Rejected]

_MOST_HELD = 6
_MOST_HELD_BYTES = 32 * 2**20


class _Opener(ReadsFiles, Component):
    """Stands in for a connector, as the owner of the context that its splits are read with."""


@dataclass
class _Held:
    """A split's records. Stages change them, so each is given out once, and None is left in its place."""

    records: list[Any]
    size: int
    left: int


class SplitReader:
    """Surveys splits and gives out their records. Any thread may call it.

    What it holds only saves time. A record that it never had, has dropped or has given out already is read again.
    """

    def __init__(self, environment: Environment, lanes: int = 1) -> None:
        self._environment = environment
        self._lanes = lanes
        self._lock = threading.Lock()
        self._rereading: WeakValueDictionary[int, threading.Lock] = WeakValueDictionary()
        self._held: dict[int, _Held] = {}
        self._openers: dict[str, _Opener] = {}

    def survey(self, order: Survey) -> Surveyed:
        contents, counters = self._read(order)
        surveyed = summarize(order, contents, counters)
        self._hold(order, contents.records)
        return surveyed

    def take(self, batch: FromSplit, positions: list[int]) -> Records:
        """The records at these positions. If the split no longer has them, they are rejected."""
        with self._lock:
            rereading = self._rereading.setdefault(batch.survey.number, threading.Lock())
        with rereading:  # Another lane may be reading the same split.
            records = self.take_held(batch, positions)
            return self._read_again(batch, positions) if records is None else records

    def _read_again(self, batch: FromSplit, positions: list[int]) -> Records:
        order = batch.survey
        with self._lock:  # Batches come in order, so what is left of much earlier splits has gone to other processes.
            self._held = {number: held for number, held in self._held.items() if number >= order.number - 1}
        with muting_logs():
            contents, _ = self._read(order)  # The survey has logged and counted already.
        found: list[Any] = contents.records[: batch.count]
        if contents.has_changed or len(found) < batch.count or _checksum(_ids_of(found)) != batch.checksum:
            changed = str(SourceChanged.while_reading(order.split.name))
            return [Rejected("", contents.failure.reason if contents.failure else changed)] * len(positions)
        records = [found[at] for at in positions]
        for at in positions:
            found[at] = None
        self._hold(order, found)
        return records

    def take_held(self, batch: FromSplit, positions: list[int]) -> Records | None:
        """The records at these positions if they are all still held, or else None. It never reads the split."""
        number = batch.survey.number
        with self._lock:
            if (held := self._held.get(number)) is None:
                return None
            if len(positions) == held.left == len(held.records):
                return self._held.pop(number).records
            records = [held.records[at] for at in positions]
            if not all(records):
                return None
            for at in positions:
                held.records[at] = None
            held.left -= len(positions)
            if not held.left:
                del self._held[number]
            return records

    def close(self) -> None:
        with self._lock:
            self._held.clear()
            while self._openers:
                release(self._openers.popitem()[1])

    def _read(self, order: Survey) -> tuple[SplitContents, Counter[str]]:
        self._make_room(order)
        counters: Counter[str] = Counter()
        token = batch_counters.set(counters)
        try:
            return read_split(order.split, self._context(order.source)), counters
        finally:
            batch_counters.reset(token)

    def _context(self, source: Source) -> Context:
        with self._lock:
            if source.connector not in self._openers:
                blueprint = Blueprint(_Opener, {"storages": source.storages})
                self._openers[source.connector] = blueprint.build(self._environment, name=source.connector)
            return self._openers[source.connector].context

    def _make_room(self, order: Survey) -> None:
        """Drops the oldest splits, which are those that sync found unchanged, or that other lanes have finished."""
        most = _MOST_HELD * self._lanes + order.split.concurrent_reads
        room = _MOST_HELD_BYTES * self._lanes - order.split.size
        with self._lock:
            held = self._held
            while held and (len(held) >= most or sum(each.size for each in held.values()) > room):
                del held[min(held)]

    def _hold(self, order: Survey, records: list[Any]) -> None:
        if left := sum(map(bool, records)):
            with self._lock:
                self._held[order.number] = _Held(records, order.split.size, left)


def summarize(order: Survey, contents: SplitContents, counters: Counter[str]) -> Surveyed:
    """The answer to a survey that found these contents."""
    records: list[Any] = contents.records
    rejected = {}
    if Rejected in set(map(type, records)):
        rejected = {at: each for at, each in enumerate(records) if isinstance(each, Rejected)}
    ids = _ids_of(records) if rejected else [fields[ID] for fields in records]
    hashes = b"" if order.unhashed_fields is None else _hashes_of(records, order.unhashed_fields)
    ending = contents.failure, contents.has_changed, contents.is_too_long
    counted = Counter[str]() if contents.is_too_long else counters  # It is counted when it is read again.
    bounds = min(ids, default=""), max(ids, default="")
    return Surveyed(order.number, ids, bounds, _checksum(ids), hashes, rejected, *ending, counted)


def _ids_of(records: Records) -> list[str]:
    return [str(each.id) if isinstance(each, Rejected) else each[ID] for each in records]


def _hashes_of(records: Records, ignored: frozenset[str]) -> bytes:
    blank = bytes(HASH_BYTES)
    return b"".join([blank if isinstance(each, Rejected) else content_hash(each, ignored) for each in records])


def _checksum(ids: list[str]) -> int:
    return zlib.crc32("\0".join(ids).encode(errors="surrogatepass"))
