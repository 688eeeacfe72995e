"""The connection to Elasticsearch."""

from elastic_transport import HttpHeaders, NodeConfig, TransportError, Urllib3HttpNode
from elastic_transport.client_utils import parse_cloud_id

from lucille import ConfigError, setting
from lucille_bulk import Client, Cluster


class ElasticsearchCluster(Cluster):
    """An index on an Elasticsearch cluster."""

    url: str = setting("", repr=False)
    """`http[s]://[user:password@]host[:port][/prefix]`. Percent-encode special characters in the credentials."""
    cloud_id: str | None = None
    """In place of `url`, the Cloud ID of a deployment in Elastic Cloud."""

    def cluster_url(self) -> str:
        if bool(self.url) == bool(self.cloud_id):
            raise ConfigError("set either url or cloudId")
        if not self.cloud_id:
            return self.url
        try:
            address = parse_cloud_id(self.cloud_id.strip()).es_address
        except ValueError:
            address = None
        if address is None:
            raise ConfigError("is not a Cloud ID: copy it from the deployment's page in Elastic Cloud", at="cloudId")
        return f"https://{address[0]}:{address[1]}"

    def create_client(self, connections: int = 1) -> Client:
        return ElasticsearchClient(self, connections)


class ElasticsearchClient(Client):
    """A connection through Elastic's transport. The full client's media types tie it to one or two versions."""

    def __init__(self, cluster: Cluster, connections: int) -> None:
        super().__init__(cluster.address)
        self._node = Urllib3HttpNode(
            NodeConfig(
                "https" if cluster.secure else "http",
                cluster.host,
                cluster.port,
                path_prefix=cluster.path_prefix,
                ssl_context=cluster.connection_tls(),
                verify_certs=not cluster.accept_invalid_cert,
                ssl_show_warn=False,
                headers=HttpHeaders(cluster.login_headers()),
                http_compress=cluster.use_compression,
                connections_per_node=connections,
                request_timeout=cluster.timeout.total_seconds(),
            )
        )

    def exchange(self, method: str, target: str, body: bytes | None, content_type: str) -> tuple[int, bytes]:
        try:
            meta, answer = self._node.perform_request(method, target, body, HttpHeaders({"content-type": content_type}))
        except (TransportError, OSError) as error:
            raise self.unreachable(error.__cause__ or error) from None
        return meta.status, answer

    def close(self) -> None:
        self._node.close()
