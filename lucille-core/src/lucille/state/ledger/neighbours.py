"""Finds the other connectors, of any config in the store, that write to the same index."""

import re
import socket
from dataclasses import dataclass

from lucille.state.store import JobState

OUTDATED = "outdated"
"""A mark that no index holds. It makes a source's next run do everything again."""
_SAMPLE_SIZE = 200
_UUID_BEFORE_SETTINGS = re.compile(r"\('([0-9a-f-]{36})', ")


@dataclass(frozen=True)
class Neighbours:
    """The connectors that write to one index, as the numbers of their rows in `lucille_sources`."""

    present: frozenset[int]
    """Those whose claims count, with the source that asked."""
    departed: frozenset[int]
    """Those whose connector or config was renamed, removed or copied. Their claims would never be given up."""


def find_neighbours(
    state: JobState, own: int, siblings: set[int], identity: str | None, reading: str | None
) -> Neighbours:
    """Finds the sources that write to the same index as `own`.

    `siblings` are the sources of the config's connectors, `identity` is the index's, and `reading` is `own`'s.
    """
    present, departed = set(siblings), set[int]()
    originals = _originals_of_copy(state, own, reading)
    query = "SELECT source, job, config, host, target, index_identity FROM lucille_sources"
    for source, job, config, host, target, its_identity in state.query(query):
        if identity and its_identity:
            is_same_index = _without_settings(identity) == _without_settings(its_identity)
        else:
            is_same_index = target == state.target
        if source in siblings or not is_same_index:
            continue
        if job is None:
            (departed if _seems_renamed(state, source, own) else present).add(source)
        elif config and (job == state.job or source in originals or not state.store.has_file(config, host)):
            departed.add(source)
        else:
            present.add(source)
    return Neighbours(frozenset(present), frozenset(departed))


def outdate(state: JobState, sources: frozenset[int]) -> None:
    """Makes the next run of these sources do everything again, as the index is being changed without them."""
    listed = ",".join(map(str, sources))
    condition = f"source IN ({listed}) AND run > 0 AND (mark IS NULL OR mark <> '{OUTDATED}')"
    if sources and state.query(f"SELECT 1 FROM lucille_sources WHERE {condition}"):
        with state.transaction() as sql:
            sql.execute(f"UPDATE lucille_sources SET mark = '{OUTDATED}', next_mark = NULL WHERE {condition}")


def _without_settings(identity: str) -> str:
    """The part of an identity that names the index. The embedded index's also has the settings of the asking config."""
    found = _UUID_BEFORE_SETTINGS.match(identity)
    return found[1] if found else identity


def _originals_of_copy(state: JobState, own: int, reading: str | None) -> set[int]:
    """The sources that read just what this one reads, and have not run since it began, which outdated them."""
    is_first_run = f"NOT EXISTS (SELECT 1 FROM lucille_runs WHERE source = {own})"
    query = (
        f"SELECT source FROM lucille_sources WHERE reading = ? AND host = ? AND (mark = '{OUTDATED}' OR {is_first_run})"
    )
    return {source for (source,) in state.query(query, reading, socket.gethostname())}


def _seems_renamed(state: JobState, source: int, own: int) -> bool:
    """Whether a source from format 1, which did not record whose it is, seems to be `own` under an earlier name.

    Then it has not run since the first run of `own`, and `own` has most of its documents.
    """
    last = f"SELECT max(started_at) FROM lucille_runs WHERE source = {source}"
    first = f"SELECT min(started_at) FROM lucille_runs WHERE source = {own}"
    if state.query(f"SELECT 1 WHERE ({last}) >= ({first})"):
        return False
    sample = f"SELECT key FROM lucille_documents WHERE source = {source} ORDER BY number LIMIT {_SAMPLE_SIZE}"
    is_own = f"EXISTS (SELECT 1 FROM lucille_documents AS ours WHERE ours.key = theirs.key AND ours.source + 0 = {own})"
    shared = [bool(found) for (found,) in state.query(f"SELECT {is_own} FROM ({sample}) AS theirs")]
    return 2 * sum(shared) > len(shared)
