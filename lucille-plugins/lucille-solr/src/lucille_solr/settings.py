"""The `solr` block, which the indexer and the connector share."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr, field_validator

from lucille import ApiKey, ConfigError, TlsSettings, parse_server_url, setting
from lucille_solr.keystores import Javax, KeyStores


class SolrSettings(TlsSettings):
    """Where Solr is, and how to log in."""

    url: list[str] = setting([], repr=False)
    """One URL or a list. Standalone: the core's, as in `http://host:8983/solr/books`. Cloud: nodes, up to `/solr`."""
    use_cloud_client: bool = False
    """For SolrCloud: when a node cannot be reached, the next is tried."""
    zk_hosts: list[str] = []
    """For SolrCloud: ZooKeeper's `host:port` addresses, where the live nodes are looked up. It wins over `url`."""
    zk_chroot: str = ""
    """Solr's path in ZooKeeper, such as `/solr`."""
    default_collection: str | None = None
    """The collection, alias or core. It wins over a core in `url`."""
    user_name: str | None = None
    """The user, for basic authentication."""
    password: SecretStr | None = None
    """The user's password."""
    api_key: ApiKey | None = None
    """A token, such as a JWT or a gateway's key, which is sent as `Authorization: Bearer ...`."""
    javax: Javax | None = None
    """Java's key stores, as `javax.net.ssl.trustStore` and so on. They may also stand at the top of the config."""
    timeout: timedelta = setting(timedelta(seconds=120), gt=timedelta(0))
    """The longest wait for a connection or an answer."""

    @field_validator("url", mode="wrap")
    @classmethod
    def _take_one_url_or_many(cls, given: Any, validate: Any) -> Any:
        urls = validate([given] if isinstance(given, str) else given)
        for url in urls:
            parse_server_url(url, example="http://localhost:8983/solr/books (a login goes in userName and password)")
        return urls

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.api_key and self.user_name:
            raise ConfigError("cannot be used together with userName", at="apiKey")
        self.zookeeper = ""
        if self.use_cloud_client and self.zk_hosts:
            self.zookeeper = f"{','.join(self.zk_hosts)}/{self.zk_chroot.strip('/')}".rstrip("/")
        split = [self._split(url) for url in (self.url if self.use_cloud_client else self.url[:1])]
        self.nodes = [] if self.zookeeper else [node for node, _ in split]
        self.collection = self.default_collection or (split[0][1] if split else None)

    def _split(self, url: str) -> tuple[str, str | None]:
        """The node's URL, and the core that follows it."""
        parts = urlsplit(url)
        path = parts.path.rstrip("/") or "/solr"
        before, _, last = path.rpartition("/")
        if before.endswith("/solr") or (last != "solr" and not self.use_cloud_client):
            return f"{parts.scheme}://{parts.netloc}{before}", unquote(last)
        return f"{parts.scheme}://{parts.netloc}{path}", None

    def key_stores(self, config: Mapping[str, Any]) -> KeyStores:
        """Those of this block, or else those at the top of the config."""
        if self.javax:
            return self.javax.net.ssl
        given = config.get("javax", {}).get("net", {}).get("ssl", {})
        known = {field.alias for field in KeyStores.setting_fields().values()}
        return KeyStores.from_config({key: value for key, value in given.items() if key in known})
