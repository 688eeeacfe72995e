from lucille import ConfigError, Document, FieldName, Stage, setting
from lucille.java import is_blank
from lucille_nlp.lucene.analysis import index_values
from lucille_nlp.lucene.parser import parse_query


class MatchQuery(Stage):
    """Tags documents with the names of the Lucene queries that they match.

    Queries are in the classic syntax: `AND`, `OR`, `NOT`, `+`, `-`, groups, `field:term`, phrases with slop, wildcards,
    fuzzy terms, regular expressions and ranges. Words are split and lower-cased as by Lucene's StandardAnalyzer, with
    no stemming. As in Lucene, a query that only excludes matches nothing: write `*:* -draft`.

    Example:
        {
          class: MatchQuery, fields: [body, title], matchedQueriesField: alerts
          queries: [{ recall: "recall* AND (battery OR charger)" }, { outage: "title:outage -planned" }]
        }
    """

    stateless = True

    fields: list[str] = setting(min_length=1)
    """Fields that queries can search, in all their values. The first is searched where a query names none."""
    queries: list[dict[str, str]] = setting(min_length=1)
    """Objects of the form `{ name: "query" }`. A later query replaces an earlier one of the same name."""
    matched_queries_field: FieldName
    """The list to add the names to."""

    def __post_init__(self) -> None:
        if is_blank(self.matched_queries_field):
            raise ConfigError("must not be blank", at="matchedQueriesField")
        self._queries = {}
        for position, entry in enumerate(self.queries):
            for name, text in entry.items():
                try:
                    self._queries[name] = parse_query(text, default_field=self.fields[0])
                except ValueError as error:
                    raise ConfigError(f"is not a Lucene query: {error}", at=("queries", position, name)) from None

    def process_document(self, doc: Document) -> None:
        index = {name: index_values(doc.get_string_list(name)) for name in self.fields}
        for name, matches in self._queries.items():
            if matches(index):
                doc.add_to_field(self.matched_queries_field, name)
