"""The settings that say where a cluster is and how to log in."""

import base64
import re
import ssl
import warnings
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr, field_validator

from lucille import ApiKey, ConfigError, TlsSettings, parse_server_url, setting
from lucille_bulk.client import Client


class Cluster(TlsSettings):
    """An index on a cluster."""

    url: str = setting(repr=False)
    """`http[s]://[user:password@]host[:port][/prefix]`. Percent-encode special characters in the credentials."""
    index: str = setting(min_length=1)
    """The index or alias."""
    user_name: str | None = None
    """The user, if `url` has none."""
    password: SecretStr | None = None
    """The password of `userName`."""
    api_key: ApiKey | None = None
    """An API key in its encoded form, which is sent as `Authorization: ApiKey ...`."""
    use_compression: bool = False
    """Compresses requests and answers with gzip."""
    timeout: timedelta = setting(timedelta(seconds=60), gt=timedelta(0), tuning=True)
    """How long to wait for a connection, and for an answer."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parse_server_url(url, example="https://user:password@host:9200", allow_login=True)
        return url

    def __post_init__(self) -> None:
        super().__post_init__()
        self._parts = parts = urlsplit(self.cluster_url())
        self.secure = parts.scheme == "https"
        self.host = str(parts.hostname)
        self.port = parts.port or (443 if self.secure else 80)
        self.path_prefix = parts.path.rstrip("/")
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self.path_prefix}"
        if (self.user_name is None) != (self.password is None):
            raise ConfigError("set both userName and password, or neither")
        if self.user_name and parts.username:
            raise ConfigError("cannot be used together with a user in the url", at="userName")
        if self.api_key and (parts.username or self.user_name):
            raise ConfigError("cannot be used together with a user's login", at="apiKey")
        if (self.ca_file or self.client_cert) and not self.secure:
            raise ConfigError("must start with https:// for caFile or clientCert to be used", at="url")

    def cluster_url(self) -> str:
        return self.url

    def create_client(self, connections: int = 1) -> Client:
        """A client that this many threads can use at once."""
        raise NotImplementedError

    def login_headers(self) -> dict[str, str]:
        if self.api_key:
            return {"authorization": f"ApiKey {self.api_key.get_secret_value()}"}
        if self.user_name and self.password:
            login = f"{self.user_name}:{self.password.get_secret_value()}"
        elif self._parts.username:
            login = unquote(f"{self._parts.username}:{self._parts.password or ''}")
        else:
            return {}
        return {"authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}

    def connection_tls(self) -> ssl.SSLContext | None:
        if not self.secure:
            return None
        if self.accept_invalid_cert:
            # urllib3 would repeat this for every request.
            warnings.filterwarnings("ignore", f"Unverified HTTPS request .* '{re.escape(self.host)}'")
        return self.tls_context()
