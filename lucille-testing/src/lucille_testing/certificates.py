"""A private certificate authority, for tests of TLS."""

import ssl
import subprocess
from pathlib import Path

from lucille_testing.servers import require_tool


class PrivateCA:
    """Writes PEM files into a folder: its own certificate, and one each for a server on loopback and a client.

    Without `key_usage`, its own certificate lacks that extension, as the one that Elasticsearch generates does.
    """

    def __init__(self, folder: Path, *, key_usage: bool = True) -> None:
        self.folder = folder
        extensions = ["-addext", "keyUsage=critical,keyCertSign"] if key_usage else []
        self.ca_file, ca_key = self._issue("ca", *extensions)
        signed = ["-CA", self.ca_file, "-CAkey", ca_key, "-addext", "basicConstraints=CA:FALSE"]
        self.server_files = self._issue("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        self.client_cert, self.client_key = self._issue("client", *signed)

    def server_context(self, *, require_client_cert: bool = False) -> ssl.SSLContext:
        """The `tls` of a FakeServer."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca_file)
        context.load_cert_chain(*self.server_files)
        context.verify_mode = ssl.CERT_REQUIRED if require_client_cert else ssl.CERT_NONE
        return context

    def _issue(self, name: str, *options: str) -> tuple[str, str]:
        cert, key = str(self.folder / f"{name}.pem"), str(self.folder / f"{name}.key")
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN={name}".split()
        command = [require_tool("openssl"), *request, "-out", cert, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key
