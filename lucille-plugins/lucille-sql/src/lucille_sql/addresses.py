"""Turns a JDBC URL into SQLAlchemy's. Errors never repeat the URL, which may hold a password."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from lucille.system import path_from_uri_path
from lucille_sql.values import ValueOptions, ZeroDates

_DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql", "mariadb": "mysql+pymysql"}
_SERVER = re.compile(r"//(?P<hosts>[^/]*)/?(?P<database>.*)")
_HOST = re.compile(r"(?:\[(?P<ipv6>[\da-fA-F:.]+)\]|(?P<name>[\w.-]*))(?::(?P<port>\d+))?")
_ABOUT_SECURITY = re.compile(r"ssl|tls|trust|keystore|cert|gss|binding|requireauth")
_LIBPQ_NAMES = {
    **{name: name for name in ("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "gssencmode", "options")},
    "applicationname": "application_name",
    "channelbinding": "channel_binding",
    "connecttimeout": "connect_timeout",
}
_TARGET_SERVERS = {
    "primary": "primary",
    "master": "primary",
    "secondary": "standby",
    "prefersecondary": "prefer-standby",
}
_MYSQL_MULTI_STATEMENTS = 1 << 16
_MYSQL_VALUE_PARAMETERS = ("tinyint1isbit", "zerodatetimebehavior")
_ZERO_DATES: dict[str, ZeroDates] = {"": "text", "converttonull": "null", "round": "round", "exception": "exception"}
_ABOUT_ACCESS = re.compile(rf"{_ABOUT_SECURITY.pattern}|pass|pwd|token|secret|timeout|application", re.IGNORECASE)


@dataclass(repr=False)
class Address:
    """A parsed connection string. As text it names the database, and holds no secret."""

    url: URL
    arguments: dict[str, Any] = field(default_factory=dict)
    """For the driver's `connect`."""
    ignored: list[str] = field(default_factory=list)
    """JDBC parameters that mean nothing to the driver."""
    values: ValueOptions = field(default_factory=ValueOptions)
    """What the URL's parameters say about reading cells."""

    @property
    def file(self) -> Path | None:
        """The file of an SQLite database."""
        place = self.url.database
        if self.url.get_backend_name() != "sqlite" or not place or place == ":memory:":
            return None
        return Path(path_from_uri_path(urlsplit(place).path) if place.startswith("file:") else place)

    def data_parameters(self) -> dict[str, Any]:
        """The parameters that may decide which rows a query sees and how they are read, such as the schema."""
        parameters = {**self.url.query, **self.arguments, "user": self.url.username, "values": self.values}
        return {name: value for name, value in sorted(parameters.items()) if not _ABOUT_ACCESS.search(name)}

    def __str__(self) -> str:
        host = self.url.host or self.arguments.get("host", "")
        return (
            f"{self.url.get_backend_name()}://{host}{f':{self.url.port}' if self.url.port else ''}/{self.url.database}"
        )


def parse_address(text: str, user: str, password: str) -> Address:
    """Raises ValueError with what is wrong. `user` and `password` win over the URL's, unless they are empty."""
    text = text.strip()
    if jdbc := re.fullmatch(r"jdbc:(\w+):([^?]*)\??(.*)", text, re.IGNORECASE | re.DOTALL):
        address = _from_jdbc(jdbc[1].lower(), jdbc[2], {name.lower(): value for name, value in parse_qsl(jdbc[3])})
    else:
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise ValueError("must be a JDBC URL, such as jdbc:postgresql://host/database, or SQLAlchemy's") from None
        if "@" in (url.host or ""):
            raise ValueError("must have an @ in its password written as %40")
        address = Address(url.set(drivername=_DRIVERS.get(url.drivername, url.drivername)))
        if url.get_backend_name() in ("mysql", "mariadb"):
            names = [name for name in url.query if name.lower() in _MYSQL_VALUE_PARAMETERS]
            address.values = _mysql_values({name.lower(): str(url.query[name]) for name in names})
            address.url = address.url.difference_update_query(names)
    if address.url.get_backend_name() != "sqlite":
        address.url = address.url.set(username=user or None, password=password or None)
    return address


def _from_jdbc(kind: str, place: str, parameters: dict[str, str]) -> Address:
    if kind == "sqlite":
        address = _sqlite(place)
    elif kind in _DRIVERS:
        hosts, database = _split_place(place)
        url = URL.create(
            _DRIVERS[kind], parameters.pop("user", None), parameters.pop("password", None), database=database or None
        )
        address = (_postgresql if kind == "postgresql" else _mysql)(url, hosts, parameters)
    elif kind in ("h2", "derby", "hsqldb"):
        raise ValueError(f"is for {kind}, which runs only in Java; use jdbc:sqlite:FILE or a database server")
    else:
        raise ValueError(
            f"is for {kind}, but JDBC URLs work only for postgresql, mysql, mariadb and sqlite; "
            "give SQLAlchemy's URL, such as mssql+pyodbc://host/database, and install its driver"
        )
    for name in filter(_ABOUT_SECURITY.search, parameters):
        raise ValueError(f"cannot set {name}, and would be less safe without it; use SQLAlchemy's URL for this driver")
    address.ignored = list(parameters)
    return address


def _sqlite(place: str) -> Address:
    if place in ("", ":memory:"):
        return Address(URL.create("sqlite", database=":memory:"))
    # A misspelt path must not become a new, empty database.
    uri = place if place.startswith("file:") else Path(place).absolute().as_uri()
    return Address(URL.create("sqlite", database=uri, query={"mode": "rw", "uri": "true"}))


def _split_place(place: str) -> tuple[list[tuple[str, int | None]], str]:
    server = _SERVER.fullmatch(place)
    hosts = [_HOST.fullmatch(host) for host in (server["hosts"] if server else "").split(",")]
    database = server["database"] if server else place
    if not all(hosts) or re.search("[@;:]", database):
        raise ValueError("must have the form jdbc:KIND://host:port/database?name=value; use jdbcUser and jdbcPassword")
    found = [(h["ipv6"] or h["name"] or "localhost", int(h["port"]) if h["port"] else None) for h in hosts if h]
    return found, unquote(database)


def _postgresql(url: URL, hosts: list[tuple[str, int | None]], parameters: dict[str, str]) -> Address:
    arguments = {"connect_timeout": "30"}
    if parameters.pop("ssl", "false").lower() == "true":
        arguments["sslmode"] = "verify-full"
    arguments |= {libpq: parameters.pop(name) for name, libpq in _LIBPQ_NAMES.items() if name in parameters}
    if target := _TARGET_SERVERS.get(parameters.get("targetservertype", "").lower()):
        arguments["target_session_attrs"] = target
        del parameters["targetservertype"]
    if schemas := parameters.pop("currentschema", None):
        escaped = re.sub(r"[\\\s]", r"\\\g<0>", schemas)
        arguments["options"] = f"{arguments.get('options', '')} -c search_path={escaped}".strip()
    if len(hosts) == 1:
        return Address(url.set(host=hosts[0][0], port=hosts[0][1]), arguments)
    arguments["host"] = ",".join(host for host, _ in hosts)
    arguments["port"] = ",".join(str(port or 5432) for _, port in hosts)
    return Address(url, arguments)


def _mysql(url: URL, hosts: list[tuple[str, int | None]], parameters: dict[str, str]) -> Address:
    if len(hosts) > 1:
        raise ValueError("must name one host, as the MySQL driver has no failover")
    arguments = _mysql_tls(parameters)
    if (milliseconds := parameters.pop("connecttimeout", "")).isdecimal() and int(milliseconds):
        arguments["connect_timeout"] = int(milliseconds) / 1000
    if parameters.pop("allowmultiqueries", "").lower() == "true":
        arguments["client_flag"] = _MYSQL_MULTI_STATEMENTS
    return Address(url.set(host=hosts[0][0], port=hosts[0][1]), arguments, values=_mysql_values(parameters))


def _mysql_values(parameters: dict[str, str]) -> ValueOptions:
    is_boolean = parameters.pop("tinyint1isbit", "true").lower()
    if is_boolean not in ("true", "yes", "false", "no"):
        raise ValueError("must have a tinyInt1isBit of true or false")
    zero_dates = parameters.pop("zerodatetimebehavior", "").lower().replace("_", "")
    if zero_dates not in _ZERO_DATES:
        raise ValueError("must have a zeroDateTimeBehavior of CONVERT_TO_NULL, ROUND or EXCEPTION")
    return ValueOptions(tiny_int_is_boolean=is_boolean in ("true", "yes"), zero_dates=_ZERO_DATES[zero_dates])


def _mysql_tls(parameters: dict[str, str]) -> dict[str, Any]:
    use, require, verify = (
        parameters.pop(name, "").lower() for name in ("usessl", "requiressl", "verifyservercertificate")
    )
    implied = "verify_ca" if verify == "true" else "required" if "true" in (use, require) else "preferred"
    ca_file = parameters.pop("serversslcert", None)
    match parameters.pop("sslmode", "disabled" if use == "false" else implied).lower().replace("-", "_"):
        case "disabled" | "disable":
            return {"ssl_disabled": True}
        case "preferred":
            return {}
        case "required" | "trust":
            return {"ssl": {"verify_mode": False}}
        case "verify_ca":
            return {"ssl_ca": ca_file, "ssl_verify_cert": True}
        case "verify_identity" | "verify_full" if ca_file:
            return {"ssl_ca": ca_file, "ssl_verify_cert": True, "ssl_verify_identity": True}
        case "verify_identity" | "verify_full":
            raise ValueError("needs serverSslCert=CA_FILE, without which the MySQL driver does not check host names")
    raise ValueError("must have an sslMode of DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
