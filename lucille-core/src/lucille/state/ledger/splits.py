"""The splits of items, by which a run passes over the unchanged parts of a changed file without reading them.

A row here only says which documents a split gave, and in which run. Each use checks those documents' own rows, so
nothing else that writes to the ledger need keep it up to date.
"""

import json
from collections.abc import Iterable

from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import ItemUpdate, SplitRow
from lucille.state.statements import Sql, execute_for_rows, execute_for_values


def find_confirmed_split(ledger: Ledger, item: int, version: bytes) -> SplitRow | None:
    """The split, if its documents are all confirmed, are the item's own, and have not been written since."""
    own = f"source = {ledger.number}"
    query = f"SELECT documents, run FROM lucille_splits WHERE {own} AND item = ? AND version = ?"
    count = f"SELECT count(*) FROM lucille_documents WHERE {ledger.confirmed_in_range()} AND run <= ?"
    for ranges, run in ledger.state.query(query, item, version):
        documents = [range(*each) for each in json.loads(ranges)]
        if all(ledger.state.query(count, each.start, each.stop, item, run)[0][0] == len(each) for each in documents):
            return SplitRow(version, documents)
    return None


def replace_splits(sql: Sql, ledger: Ledger, ended: Iterable[ItemUpdate]) -> None:
    """Replaces the recorded splits of items that have ended.

    Call it once the items' documents are all settled. Until then a row may still hold an earlier version.
    """
    visits = {visit.number: visit.splits for visit in ended if visit.splits}
    execute_for_values(sql, f"DELETE FROM lucille_splits WHERE item IN ($rows) AND source = {ledger.number}", visits)
    execute_for_rows(
        sql,
        "INSERT INTO lucille_splits VALUES $rows ON CONFLICT DO NOTHING",
        f"({ledger.number}, ?, ?, ?, {ledger.summary.run})",
        [
            (item, split.version, json.dumps([[each.start, each.stop] for each in split.documents]))
            for item, splits in visits.items()
            for split in splits
        ],
    )
