"""The server's settings: Java Lucille's YAML file, with the command line and the environment over it."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import SecretStr

from lucille import ConfigError, Settings, setting
from lucille_api.token_file import TOKEN_FILE, load_token

PASSWORD_VARIABLE = "LUCILLE_API_PASSWORD"

# These belong to Java's web framework, and have no effect here.
_IGNORED = ("admin", "health", "logging", "metrics", "swagger")
_IGNORED_IN_SERVER = ("adminConnectors", "requestLog", "type")


class _Loader(yaml.SafeLoader):
    """Leaves scalars as they are written, so that the password 0123 does not become 83."""


for _tag in ("bool", "float", "int", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


class _Auth(Settings):
    enabled: bool = True
    type: Literal["basicAuth", ""] = ""
    password: SecretStr = SecretStr("")


class _Listener(Settings):
    type: Literal["http", "https"] = "http"
    port: int = setting(8080, ge=0, le=65535)
    bind_host: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_store_path: str | None = None

    def __post_init__(self) -> None:
        if self.key_store_path is not None:
            raise ConfigError("cannot be read. Export the key store as PEM: certFile and keyFile", at="keyStorePath")
        if (self.type == "https") != (self.cert_file is not None):
            raise ConfigError("is needed for type https, and only there", at="certFile")


class _Server(Settings):
    application_connectors: list[_Listener] = setting([_Listener()], min_length=1, max_length=1)


class _Presets(Settings):
    config_directory_path: str | None = None


class _File(Settings):
    auth: _Auth | None = None
    server: _Server = _Server()
    preset_config: _Presets = _Presets()
    prevent_concurrent_runs: bool = False
    max_concurrent_runs: int = setting(os.cpu_count() or 1, ge=1)


@dataclass(frozen=True)
class ServerSettings:
    host: str
    port: int
    password: SecretStr | None
    """None only if the file turns authentication off."""
    token_file: Path | None
    """Where the password is kept, if the server made it up."""
    cert_file: str | None
    key_file: str | None
    presets: Path | None
    prevent_concurrent_runs: bool
    max_concurrent_runs: int


def load_settings(
    path: Path | None, *, host: str | None = None, port: int | None = None, presets: Path | None = None
) -> ServerSettings:
    """Reads the settings, and makes a token if they give no password. Raises ConfigError."""
    file = _read(path) if path else _File()
    [listener] = file.server.application_connectors
    password = _password(file.auth)
    host = host or listener.bind_host or ("0.0.0.0" if password else "127.0.0.1")
    token_file = None
    if password is None and (file.auth is None or file.auth.enabled):
        token_file = TOKEN_FILE.absolute()
        password = load_token(token_file)
    if password is None and not is_loopback(host):
        raise ConfigError(f"A config can run code, so listening on {host} needs a password. Remove auth.enabled")
    folder = file.preset_config.config_directory_path
    return ServerSettings(
        host=host,
        port=listener.port if port is None else port,
        password=password,
        token_file=token_file,
        cert_file=listener.cert_file,
        key_file=listener.key_file,
        presets=presets or (Path(folder) if folder else None),
        prevent_concurrent_runs=file.prevent_concurrent_runs,
        max_concurrent_runs=file.max_concurrent_runs,
    )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _password(auth: _Auth | None) -> SecretStr | None:
    if from_environment := os.environ.get(PASSWORD_VARIABLE):
        return SecretStr(from_environment)
    if auth is None or not auth.enabled:
        return None
    if not auth.password:
        raise ConfigError(f"auth is on, and has no password. Set auth.password or {PASSWORD_VARIABLE}")
    return auth.password


def _read(path: Path) -> _File:
    try:
        values = yaml.load(path.read_bytes(), _Loader) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)  # The error's own text quotes the line, which may be a password.
        raise ConfigError(f"{path}{f':{mark.line + 1}' if mark else ''}: this is not valid YAML") from None
    if not isinstance(values, dict):
        raise ConfigError(f"{path}: must hold settings, such as `preventConcurrentRuns: true`")
    if isinstance(values.get("server"), dict):
        values["server"] = _without(values["server"], _IGNORED_IN_SERVER)
    return _File.from_config(_without(values, _IGNORED))


def _without(block: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in block.items() if key not in keys}
