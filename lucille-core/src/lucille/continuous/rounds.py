"""Decides when the next run is due, and whether it lists everything or only what has changed."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from lucille.components.connector import Connector
from lucille.config.run_config import RunConfig
from lucille.errors import ConfigError
from lucille.results import RunResult
from lucille.runtime.run import run_config
from lucille.runtime.scheduling.kept_lanes import KeptLanes
from lucille.runtime.session import RunOptions, Session
from lucille.state.locks import hold_on_this_machine

log = logging.getLogger("lucille")

WATCH_LISTING_SECONDS = 600
"""How often a watch lists everything, in case it has missed an event, unless `--every` says."""
_POLL_SECONDS = 0.2
_FIRST_RETRY_SECONDS = 2
_LONGEST_RETRY_SECONDS = 300


Sources = dict[str, Sequence[Path]]
"""The local files and folders of each connector."""


class Events(Protocol):
    """What a watch has noticed."""

    def take_settled(self) -> list[Path]: ...

    def take_missed(self) -> bool: ...


class _NoEvents:
    def take_settled(self) -> list[Path]:
        return []

    def take_missed(self) -> bool:
        return False


def run_in_rounds(
    config: RunConfig, options: RunOptions, *, watch: bool, every: float | None
) -> Generator[RunResult, None, None]:
    """Yields the result of each run, until a stop is requested. Raises ConfigError for a config that cannot stay up."""
    connectors = [
        each.blueprint.build(config.environment, name=each.name) for each in config.connectors if each.pipeline
    ]
    sources = {connector.name: connector.local_sources() for connector in connectors}
    _check(connectors, sources, watch=watch)
    with ExitStack() as stack:
        hold_on_this_machine(
            f"{config.path and config.path.resolve()} {[each.name for each in connectors]}",
            "a run that stays up",
            stack,
        )
        kept = stack.enter_context(closing(KeptLanes()))
        events: Events = _NoEvents()
        if watch:
            from lucille.continuous.file_events import FileEvents

            own_files = Session(config, options).environment.own_files
            paths = [path for own in sources.values() for path in own]
            events = stack.enter_context(closing(FileEvents(paths, lambda path: _is_among(path, own_files))))
            events.start()
        yield from _rounds(config, replace(options, kept=kept), sources, events, every or WATCH_LISTING_SECONDS)


def _check(connectors: Sequence[Connector], sources: Sources, *, watch: bool) -> None:
    for connector in connectors:
        if connector.sync is None:
            raise ConfigError(
                f'--watch and --every need `sync {{}}`, and connector "{connector.name}" has none. Add it.'
            )
    if watch and not any(sources.values()):
        raise ConfigError("--watch follows local files and folders, and this config reads none. Use --every 10m.")


def _rounds(
    config: RunConfig, options: RunOptions, sources: Sources, events: Events, interval: float
) -> Iterator[RunResult]:
    listing_is_due = time.monotonic()
    retry_wait = 0.0
    while not options.stop_requested.is_set():
        now = time.monotonic()
        changed: list[Path] | None = None
        # After a run that failed, nothing but the retry is tried, and that lists everything.
        if now >= listing_is_due or (not retry_wait and events.take_missed()):
            listing_is_due = now + interval
        elif retry_wait or not (changed := events.take_settled()):
            options.stop_requested.wait(_POLL_SECONDS)
            continue
        result = run_config(_concerned_by(changed, config, sources), replace(options, changed_paths=changed))
        if result.error is None:
            retry_wait = 0
            # These were asked for one run. For ever, the one would waste each run, and the other lift the guard.
            options = replace(options, full=False, allow_deletes=False)
        elif not options.stop_requested.is_set():
            retry_wait = min(2 * retry_wait or _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS, interval)
            listing_is_due = time.monotonic() + retry_wait
            log.warning("The run failed, and is tried again in %g s: %s", retry_wait, result.error)
        options = replace(options, run_id=RunOptions().run_id)
        config = replace(config, notes=[])  # The first run has logged them.
        yield result


def _concerned_by(changed: list[Path] | None, config: RunConfig, sources: Sources) -> RunConfig:
    """Leaves out the connectors that read none of the changed paths, as even their `post_execute` must not run."""
    if changed is None:
        return config
    names = {
        name for name, own in sources.items() if any(path.is_relative_to(each) for path in changed for each in own)
    }
    return replace(config, connectors=[each for each in config.connectors if each.name in names])


def _is_among(path: Path, own_files: Sequence[Path]) -> bool:
    return any(map((path.parent.resolve() / path.name).is_relative_to, own_files))
