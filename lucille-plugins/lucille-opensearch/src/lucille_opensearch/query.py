"""The stage that runs a search template for each document."""

import json
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from lucille import ConfigError, Document, FieldName, IndexerError, Stage, ask_index, setting, to_json
from lucille_bulk import Client, check_complete, describe_refusal, index_path
from lucille_opensearch.cluster import OpenSearchCluster


class QueryOpensearch(Stage):
    """Runs a search template with parameters from the document, and stores the answer or a part of it.

    The searches of a batch go in one request. A search that the server refuses fails its document. An outage,
    or an answer that lacks some shards, is retried and then ends the run.

    Example:
        {
          class: QueryOpensearch
          opensearch { url: "http://localhost:9200", index: authors }
          searchTemplate: \"""{"source": {"query": {"match": {"name": "{{author}}"}}}}\"""
          requiredParamNames: [author]
          opensearchResponsePath: "/hits/hits/0/_source/country"
          destinationField: country
        }
    """

    stateless = True
    gains_from_lanes = False

    opensearch: OpenSearchCluster
    """The index to search, and how to reach it."""
    template_name: str | None = None
    """The id of a stored template. Give this or `searchTemplate`."""
    search_template: str | None = None
    """A template request as JSON, usually `{"source": ...}` with Mustache placeholders."""
    required_param_names: list[str] = []
    """Fields to pass as parameters. A document that lacks one is not searched for, and gets `queryOpensearchError`."""
    optional_param_names: list[str] = []
    """Fields to pass as parameters where the document has them."""
    opensearch_response_path: str = ""
    """A JSON Pointer to the part of the answer to store. One that finds nothing stores null."""
    destination_field: FieldName = "response"
    """The field to overwrite."""
    concurrency: int = setting(4, ge=1, le=1024, tuning=True)
    """How many requests each lane keeps in flight."""
    max_retries: int = setting(5, ge=0, tuning=True)
    """Further attempts while the index is busy or away. After them the run ends."""
    retry_wait: timedelta = setting(timedelta(seconds=1), ge=timedelta(0), tuning=True)
    """The wait before the first of them. Each later one is twice as long."""

    def __post_init__(self) -> None:
        if (self.template_name is None) == (self.search_template is None):
            raise ConfigError("set exactly one of templateName and searchTemplate")
        try:
            self._template = (
                {"id": self.template_name} if self.search_template is None else json.loads(self.search_template)
            )
        except ValueError as error:
            raise ConfigError(f"is not JSON: {error}", at="searchTemplate") from None
        if not isinstance(self._template, dict):
            raise ConfigError('must be a JSON object, such as {"source": ...}', at="searchTemplate")
        root, *steps = self.opensearch_response_path.split("/")
        if root:
            raise ConfigError('must start with "/", as in /hits/hits/0/_source/name', at="opensearchResponsePath")
        self._steps = [step.replace("~1", "/").replace("~0", "~") for step in steps]

    def create_client(self) -> Client:
        return self.opensearch.create_client(self.concurrency)

    def start(self) -> None:
        self._client = self.create_client()

    def stop(self) -> None:
        self._client.close()

    def process_batch(self, docs: Sequence[Document]) -> None:
        requests = [self._request(doc) for doc in docs]
        searches = [request for request in requests if request]
        wait = self.retry_wait.total_seconds()
        answers = iter(ask_index(lambda: self._search(searches), retries=self.max_retries, first_wait=wait))
        for doc, request in zip(docs, requests, strict=True):
            if request:
                doc[self.destination_field] = _follow(self._steps, next(answers))
            else:
                doc["queryOpensearchError"] = "A requiredField was missing."

    def _request(self, doc: Document) -> dict[str, Any] | None:
        if not all(name in doc for name in self.required_param_names):
            return None
        names = self.required_param_names + self.optional_param_names
        return {**self._template, "params": {name: doc[name] for name in names if name in doc}}

    def _search(self, requests: list[dict[str, Any]]) -> list[Any]:
        path = index_path(self.opensearch.index)
        if len(requests) < 2:
            answers = [self._client.call("POST", f"{path}/_search/template", request) for request in requests]
        else:
            lines = (line for request in requests for line in (b"{}", to_json(request)))
            answers = self._client.post_lines(f"{path}/_msearch/template", lines)["responses"]
        for answer in answers:
            if "error" in answer:
                raise IndexerError(describe_refusal(answer["error"]), status=answer.get("status"))
            check_complete(answer)
        return answers


def _follow(steps: list[str], value: Any) -> Any:
    for step in steps:
        if isinstance(value, list) and re.fullmatch("0|[1-9][0-9]*", step) and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
