"""The connection to OpenSearch."""

from typing import Any, Literal

from opensearchpy import TransportError, Urllib3AWSV4SignerAuth, Urllib3HttpConnection
from pydantic import SecretStr

from lucille import ConfigError, Settings
from lucille_bulk import Client, Cluster


class AwsSigning(Settings):
    """Signs requests with AWS Signature Version 4."""

    region: str
    """The domain's region."""
    service: Literal["es", "aoss"] = "es"
    """`es` for a managed domain, `aoss` for a serverless collection."""
    access_key_id: str | None = None
    """Without it, credentials come from AWS's usual places: the environment, a profile or a role."""
    secret_access_key: SecretStr | None = None
    """The secret of `accessKeyId`."""
    session_token: SecretStr | None = None
    """The token that comes with temporary keys."""

    def __post_init__(self) -> None:
        if bool(self.access_key_id) != bool(self.secret_access_key):
            raise ConfigError("set both accessKeyId and secretAccessKey, or neither")

    def signer(self) -> Urllib3AWSV4SignerAuth:
        try:
            from botocore.session import Session
        except ImportError:
            raise ConfigError("needs botocore: run `lucille install 'opensearch[aws]'`", at="aws") from None
        session = Session()
        if self.access_key_id and self.secret_access_key:
            token = self.session_token.get_secret_value() if self.session_token else None
            session.set_credentials(self.access_key_id, self.secret_access_key.get_secret_value(), token)
        if (credentials := session.get_credentials()) is None:
            raise ConfigError("needs credentials: set accessKeyId and secretAccessKey, or AWS_PROFILE", at="aws")
        return Urllib3AWSV4SignerAuth(credentials, self.region, self.service)


class OpenSearchCluster(Cluster):
    """An index on an OpenSearch cluster."""

    aws: AwsSigning | None = None
    """For Amazon OpenSearch Service: `aws { region: eu-west-1 }` signs every request."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.aws and self.login_headers():
            raise ConfigError("cannot be used together with apiKey or a user's login", at="aws")

    def create_client(self, connections: int = 1) -> Client:
        return OpenSearchClient(self, connections)


class OpenSearchClient(Client):
    """A connection through opensearch-py's transport."""

    def __init__(self, cluster: OpenSearchCluster, connections: int) -> None:
        super().__init__(cluster.address)
        self._connection = _QuietConnection(
            cluster.host,
            cluster.port,
            url_prefix=cluster.path_prefix,
            use_ssl=cluster.secure,
            ssl_context=cluster.connection_tls(),
            headers=cluster.login_headers(),
            http_auth=cluster.aws and cluster.aws.signer(),
            http_compress=cluster.use_compression,
            pool_maxsize=connections,
            timeout=cluster.timeout.total_seconds(),
        )

    def exchange(self, method: str, target: str, body: bytes | None, content_type: str) -> tuple[int, str]:
        try:
            status, _, answer = self._connection.perform_request(
                method, target, body=body, headers={"content-type": content_type}, ignore=range(600)
            )
        except TransportError as error:
            raise self.unreachable(error.error) from None
        return status, answer

    def close(self) -> None:
        self._connection.close()


class _QuietConnection(Urllib3HttpConnection):
    """Lucille reports failures itself; the client would add a traceback for each attempt."""

    def log_request_fail(self, *args: Any, **kwargs: Any) -> None:
        pass

    log_request_success = log_request_fail
