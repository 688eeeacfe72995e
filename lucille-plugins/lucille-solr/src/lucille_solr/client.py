"""Requests to Solr, with its refusals as IndexerError."""

import re
from typing import Any
from urllib.parse import urlencode

import httpx

from lucille import ConfigError, Context, IndexerError, connection_failure
from lucille_solr.settings import SolrSettings

ZOOKEEPER_SECONDS = 15
# What Solr answers for a collection that it does not know: the second is for a POST.
NOT_FOUND = (404, 405)
_ADVICE = {401: ". Check the credentials", **dict.fromkeys(NOT_FOUND, ". Check that the collection exists")}


class SolrClient:
    """Talks to one node, and moves on to the next when that fails. Any node passes an update to its shard's leader."""

    def __init__(self, settings: SolrSettings, context: Context) -> None:
        if not settings.nodes and not settings.zookeeper:
            raise ConfigError("the solr block needs url, or else zkHosts with useCloudClient: true")
        self._settings = settings
        self._nodes: list[str] = []
        stores = settings.key_stores(context.config)
        self._has_tls_files = any((settings.ca_file, settings.client_cert, stores.key_store, stores.trust_store))
        tls = settings.tls_context(stores.trusted_certificates())
        stores.load_key(tls)
        self._http = httpx.Client(verify=tls, timeout=settings.timeout.total_seconds(), trust_env=False)
        if settings.api_key:
            self._http.headers["Authorization"] = f"Bearer {settings.api_key.get_secret_value()}"
        elif settings.user_name and settings.password:
            self._http.auth = (settings.user_name, settings.password.get_secret_value())
        elif settings.user_name or settings.password:
            context.log.warning("Solr gets no login, as it takes both solr.userName and solr.password")

    def close(self) -> None:
        self._http.close()

    def update(self, collection: str, body: bytes, content_type: str = "application/json", **params: Any) -> Any:
        return self.call("POST", f"{collection_path(collection)}/update", body, content_type, **params)

    def select(self, collection: str, **params: Any) -> Any:
        """A query, with the handler's own defaults overruled where they would change its meaning."""
        fixed = {"defType": "lucene", "expandMacros": "false", "shards.tolerant": "false"}
        form = urlencode(fixed | params, doseq=True, errors="replace").encode()
        answer = self.call("POST", f"{collection_path(collection)}/select", form, "application/x-www-form-urlencoded")
        if answer.get("responseHeader", {}).get("partialResults"):
            raise IndexerError(f"Solr searched only part of {collection}", status=503)
        return answer

    def admin(self, action: str, **params: Any) -> Any:
        """A call to the Collections API."""
        answer = self.call("GET", "/admin/collections", action=action, **params)
        if "failure" in answer:
            raise IndexerError(f"Solr's {action} failed: {answer['failure']}", fatal=True)
        return answer

    def call(self, method: str, path: str, body: bytes | None = None, content_type: str = "", **params: Any) -> Any:
        """The parsed answer. Only a request that was never received is tried on another node."""
        headers = {"Content-Type": f"{content_type}; charset=utf-8"} if content_type else {}
        self._nodes = self._nodes or self._find_nodes()
        while True:
            node = self._nodes[0]
            try:
                response = self._http.request(
                    method, node + path, content=body, params={**params, "wt": "json"}, headers=headers
                )
            except httpx.RequestError as error:
                del self._nodes[0]
                failure = connection_failure(node, error)
                was_never_received = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if failure.fatal or not (self._nodes and was_never_received):
                    raise failure from None
            else:
                if response.status_code in (*NOT_FOUND, 502, 503, 504):  # As from a node that is starting or stopping.
                    del self._nodes[0]
                return _parse(response)

    def _find_nodes(self) -> list[str]:
        if not (hosts := self._settings.zookeeper):
            return list(self._settings.nodes)
        from lucille_solr.zookeeper import live_nodes  # Other runs need not import kazoo.

        seconds = min(ZOOKEEPER_SECONDS, self._settings.timeout.total_seconds())
        if not (nodes := live_nodes(hosts, "https" if self._has_tls_files else "http", seconds)):
            raise IndexerError(f"ZooKeeper at {hosts} lists no live Solr node", status=-1)
        return nodes


def collection_path(collection: str) -> str:
    # Anything else could reach several collections, or another API.
    if not re.fullmatch(r"(?!\.+$)[\w.][\w.-]*", collection, re.ASCII):
        raise IndexerError(f'"{collection}" is not the name of a Solr collection', retryable=False)
    return f"/{collection}"


def _reason(error: object) -> str | None:
    if not isinstance(error, dict):
        return None
    # The Schema API says only "error processing commands" in its message.
    details = [each for each in error.get("details", ()) if isinstance(each, dict)]
    messages = [message.strip() for each in details for message in each.get("errorMessages", ())]
    # Of another shard's error, the message has only that shard's address.
    messages += filter(None, (_reason(each.get("remoteError")) for each in details))
    return "; ".join(messages) or error.get("msg")


def _parse(response: httpx.Response) -> Any:
    try:
        answer = response.json()
    except ValueError:
        answer = None
    where = response.url.copy_with(query=None)
    if not response.is_success:
        reason = _reason(answer.get("error") if isinstance(answer, dict) else None)
        advice = _ADVICE.get(response.status_code, "")
        raise IndexerError(
            f"{where} answered {response.status_code} {reason or response.reason_phrase}{advice}",
            status=response.status_code,
            fatal=response.is_redirect,
        )
    if not isinstance(answer, dict):
        raise IndexerError(f"{where} did not answer with JSON. Check that url is Solr's", fatal=True)
    return answer
