"""Finds documents in the index that no connector claims, as after a lost ledger or a restored backup."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager

from lucille.components.connector import Connector
from lucille.runtime.indexing.target import Target
from lucille.runtime.sync.base import SyncRun
from lucille.state.ledger.comparison import Comparison
from lucille.state.ledger.read import Ledger


def is_shared(connectors: Sequence[Connector]) -> bool:
    """Whether a config says that its index holds more than its ledger knows."""
    return any(each.sync is None or each.sync.shared_index for each in connectors if each.pipeline is not None)


def may_hold_documents(target: Target) -> bool:
    """Whether the index lists any id. It is False for an index that is empty, and for one that cannot be asked."""
    try:
        return target.can_list and next(target.list_ids(), None) is not None
    except PermissionError:
        return False


@contextmanager
def compare_with_index(ledgers: Collection[Ledger], target: Target) -> Iterator[Comparison]:
    """Gives a comparison of some ledgers with the ids in their index.

    Raises PermissionError where the user may not read the index.
    """
    with closing(Comparison(ledgers)) as comparison:
        for index in comparison.targets:
            comparison.add_held(target.list_ids(index))
        comparison.finish()
        yield comparison


def check_for_unclaimed(run: SyncRun, connectors: Sequence[Connector]) -> None:
    """Reports a problem if the index has documents that no connector claims.

    It comes at the end of a run whose ledger is new to its index. `connectors` are those that the run ran.
    """
    set_up_only = {each.name for each in run.config.connectors if each.pipeline is None}
    names = [name for name in run.config.connector_names if name not in set_up_only]
    ledgers = [Ledger(run.state, name, run.config.connector_names) for name in names]
    unchecked = [ledger for ledger in ledgers if ledger.summary.unchecked]
    # What a connector that has never synced wrote is not known yet.
    if not unchecked or is_shared(connectors) or not all(ledger.summary.is_synced for ledger in ledgers):
        return
    try:
        with compare_with_index(ledgers, run.target) as comparison:
            count = sum(1 for _ in comparison.unclaimed())
    except PermissionError:
        return
    if count:
        conf = shlex.quote(str(run.config.path)) if run.config.path else "CONF"
        run.result.problems.append(
            f"No connector claims {count:,} of the index's documents, so they may be stale. `lucille verify {conf}`"
            " lists them, and with `--repair --allow-deletes` deletes them. If another loader owns them, set"
            " `sync.sharedIndex: true`."
        )
    else:
        for ledger in unchecked:
            ledger.update_summary(unchecked=0)
