import pytest

from lucille import IndexerError, SearchQuery
from lucille_bulk import reading


class Server:
    """Refuses a query of more than three words with `refusal`."""

    def __init__(self, refusal):
        self.refusal = refusal
        self.asked = []

    def call(self, method, path, body=None, allow=()):
        if path.endswith("_mapping"):
            return {"books": {"mappings": {"properties": {"text": {"type": "text"}}}}}
        self.asked.append(body["query"]["bool"]["must"]["multi_match"]["query"])
        if len(self.asked[-1].split()) > 3:
            raise IndexerError(self.refusal, status=400)
        return {"hits": {"hits": [{"_id": "moon", "_score": 1.0}]}}


QUERY = SearchQuery(text="moon tides ebb flow neap spring surge")


def test_a_query_with_too_many_clauses_is_cut_to_its_first_words():
    server = Server("failed to create query (too_many_clauses: maxClauseCount is set to 1024)")
    assert [hit.id for hit in reading.search(server, "books", QUERY, None)] == ["moon"]
    assert server.asked == [QUERY.text, "moon tides ebb"]


def test_any_other_refusal_of_a_query_is_raised():
    server = Server("all shards failed")
    with pytest.raises(IndexerError, match="shards"):
        reading.search(server, "books", QUERY, None)
    assert server.asked == [QUERY.text]
