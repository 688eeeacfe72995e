"""Documents that have an id, or an output, in common. Which of them wins depends on their order, so none is skipped.

Where several share something they are all flagged. So a newcomer need find only one, however many there are.
"""

from collections.abc import Iterable

from lucille.state.codec import decode_text
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import DocumentUpdate, Outcome
from lucille.state.statements import Sql, execute_for_rows, execute_for_values

Flags = set[tuple[int, int]]
"""Pairs of a source's number and a document's."""


def sharing_ids(sql: Sql, source: Ledger, entries: Iterable[DocumentUpdate]) -> Flags:
    """Finds the documents that share an id with one of the new `entries`, those entries included.

    Call it before the entries have rows.
    """
    holders = f"lucille_documents WHERE key = wanted.key AND source + 0 = {source.number}"
    return _sharing(sql, source, ((each.key, each.number) for each in entries if each.is_new), "number", holders)


def sharing_places(sql: Sql, source: Ledger, claims: Iterable[tuple[int, bytes, int]]) -> Flags:
    """Finds the documents that share a place in the index through one of the `claims`.

    Call it before the claims have rows.
    """
    holders = _other_claims(source, "wanted.key", "wanted.own")
    return _sharing(sql, source, ((place, document) for document, place, _ in claims), "document", holders)


def flag_shared(sql: Sql, flags: Flags) -> None:
    for source in {source for source, _ in flags}:
        statement = f"UPDATE lucille_documents SET shared = 1 WHERE number IN ($rows) AND source = {source}"
        execute_for_values(sql, statement, (number for each, number in flags if each == source))


def review_shared(source: Ledger) -> tuple[int, str]:
    """Unflags the shared documents that this run confirmed and that now share nothing.

    Returns how many documents still share something, and the id of one.
    """
    still_shared = f"""
        SELECT number FROM lucille_documents doc WHERE number IN ($rows) AND source = {source.number} AND (
            EXISTS (SELECT 1 FROM lucille_documents WHERE key = doc.key AND source + 0 = doc.source
                    AND number <> doc.number)
            OR EXISTS (SELECT 1 FROM lucille_claims own WHERE source = doc.source AND document = doc.number
                       AND EXISTS (SELECT 1 FROM {_other_claims(source, "own.place", "own.document")})))"""
    unflag = f"UPDATE lucille_documents SET shared = 0 WHERE number IN ($rows) AND source = {source.number}"
    count, example = 0, ""
    for page in source.documents.pages("shared = 1"):
        with source.state.transaction() as sql:
            still = {number for (number,) in execute_for_values(sql, still_shared, (row.number for row in page))}
            confirmed = {
                row.number for row in page if (row.run, row.outcome) == (source.summary.run, Outcome.CONFIRMED)
            }
            execute_for_values(sql, unflag, confirmed - still)
        count += len(still)
        example = example or next((decode_text(row.key) for row in page if row.number in still), "")
    return count, example


def _other_claims(source: Ledger, place: str, document: str) -> str:
    return (
        f"lucille_claims WHERE place = {place} AND source + 0 IN ({source.all_numbers})"
        f" AND (source <> {source.number} OR document <> {document})"
    )


def _sharing(sql: Sql, source: Ledger, keys: Iterable[tuple[bytes, int]], column: str, holders: str) -> Flags:
    flags: Flags = set()
    first: dict[bytes, int] = {}
    for key, number in keys:
        if (earlier := first.setdefault(key, number)) != number:
            flags.update([(source.number, earlier), (source.number, number)])
    statement = (
        "WITH wanted (key, own) AS (VALUES $rows)"
        f" SELECT own, (SELECT source || ' ' || {column} FROM {holders} LIMIT 1)"
        f" FROM wanted WHERE EXISTS (SELECT 1 FROM {holders})"
    )
    for own, holder in execute_for_rows(sql, statement, "(?, ?)", first.items()):
        other_source, other = map(int, holder.split())
        flags.update([(source.number, own), (other_source, other)])
    return flags
