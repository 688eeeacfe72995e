"""The settings of a client that speaks TLS."""

from typing import TYPE_CHECKING

from pydantic import SecretStr

from lucille.components.settings import Settings
from lucille.errors import ConfigError

if TYPE_CHECKING:
    import ssl


class TlsSettings(Settings):
    """Whom a client trusts, and the certificate that it shows. A subclass's `__post_init__` calls this one's."""

    ca_file: str | None = None
    """A PEM file with the authority that signed the server's certificate, where that is a private one."""
    client_cert: str | None = None
    """A PEM file with the certificate to show to the server."""
    client_key: str | None = None
    """A PEM file with that certificate's key, unless `clientCert` holds it too."""
    client_key_password: SecretStr | None = None
    """The password of an encrypted key."""
    accept_invalid_cert: bool = False
    """Skips the checks of the server's certificate and host name."""

    def __post_init__(self) -> None:
        if self.client_key and not self.client_cert:
            raise ConfigError("needs clientCert", at="clientKey")

    def tls_context(self, trusted_pem: str | None = None) -> "ssl.SSLContext":
        """Builds the SSL context, which reads the files.

        It trusts `caFile` and `trusted_pem` or, without either, the system's authorities.
        """
        import ssl  # Most runs never need it.

        try:
            context = ssl.create_default_context(cafile=self.ca_file, cadata=trusted_pem)
        except OSError as error:
            raise ConfigError(f"cannot be read as PEM certificates: {error}", at="caFile") from None
        if self.ca_file or trusted_pem:
            # From Python 3.13 on, a CA without the keyUsage extension is refused, and Elasticsearch generates such
            # a CA. The chain and the host name are still verified.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.client_cert:
            # Given no password at all, OpenSSL would ask for one at the terminal.
            password = self.client_key_password.get_secret_value() if self.client_key_password else ""
            try:
                context.load_cert_chain(self.client_cert, self.client_key, password)
            except OSError as error:
                message = f"cannot be loaded with clientKey and its password: {error}"
                raise ConfigError(message, at="clientCert") from None
        if self.accept_invalid_cert:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context
