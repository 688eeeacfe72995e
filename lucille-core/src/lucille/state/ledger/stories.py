"""What the ledger knows about one id or item, as `lucille why` shows it."""

from dataclasses import dataclass

from lucille.state.codec import decode_text, short_key
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import LOOSE_ITEM, Address, DocumentRow, ItemRow, Outcome

LISTED = 20
"""The most documents, or outputs of one, that are told of."""


@dataclass(frozen=True)
class DocumentStory:
    """What became of one document, and which outputs it has in the index."""

    id: str
    item: str | None
    outcome: Outcome
    when: str
    is_shared: bool
    is_outdated: bool
    outputs: list[Address]
    output_count: int


@dataclass(frozen=True)
class ItemStory:
    """What the ledger has for one item, with the first of its documents."""

    key: str
    row: ItemRow
    when: str
    documents: list[DocumentStory]


def document_stories(source: Ledger, doc_id: str) -> list[DocumentStory]:
    """The stories of the documents that were published under this id, or that wrote to it."""
    rows = {row.number: row for row in source.documents.find(short_key(doc_id), LISTED)}
    writers = f"SELECT document FROM lucille_claims WHERE place = ? AND source + 0 = {source.number} LIMIT {LISTED}"
    for (number,) in source.state.query(writers, short_key(doc_id)):
        rows |= {row.number: row for row in source.documents.after(number - 1, 1)}
    return [_story(source, row) for _, row in sorted(rows.items())]


def item_stories(source: Ledger, key: str) -> list[ItemStory]:
    return [
        ItemStory(
            key,
            item,
            _when(source, item.run),
            [_story(source, row) for row in source.documents.after(0, LISTED, f"item = {item.number}")],
        )
        for item in source.items.find(short_key(key))
    ]


def _story(source: Ledger, row: DocumentRow) -> DocumentStory:
    claims = f"lucille_claims WHERE source = {source.number} AND document = {row.number}"
    outputs = source.state.query(f"SELECT place, detail FROM {claims} ORDER BY length(place), place LIMIT {LISTED}")
    ((count,),) = source.state.query(f"SELECT count(*) FROM {claims}")
    (item,) = source.items.after(row.item - 1, 1)
    return DocumentStory(
        id=decode_text(row.key),
        item=None if item.key == LOOSE_ITEM else decode_text(item.key),
        outcome=Outcome(row.outcome),
        when=_when(source, row.run),
        is_shared=bool(row.shared),
        is_outdated=row.run < source.summary.valid_from,
        outputs=[Address.from_columns(*each) for each in outputs],
        output_count=count,
    )


def _when(source: Ledger, run: int) -> str:
    query = f"SELECT run_id, started_at FROM lucille_runs WHERE source = {source.number} AND run = {run}"
    ((run_id, started_at),) = source.state.query(query)
    return f"{started_at} (run {run_id})"
