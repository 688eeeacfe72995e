"""The settings that say how to reach a database."""

import dataclasses
import logging
import time
from collections.abc import Callable
from datetime import UTC
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy
from pydantic import SecretStr
from sqlalchemy.exc import NoSuchModuleError

from lucille import ConfigError, Settings, setting
from lucille_sql.addresses import parse_address
from lucille_sql.backends import backend_for
from lucille_sql.database import Database, DatabaseError

_JDBC_DRIVERS = {
    "postgresql": ("postgres",),
    "mysql": ("mysql", "mariadb"),
    "sqlite": ("sqlite",),
}
_HOW_TO_INSTALL = {
    "psycopg": "the plugin lucille-postgres: lucille install postgres",
    "pymysql": "its driver: pip install 'pymysql[rsa]'",
}


class UsesDatabase(Settings):
    """A mixin for a component that connects to a database."""

    connection_string: SecretStr
    """A JDBC URL for PostgreSQL, MySQL, MariaDB or SQLite, or an SQLAlchemy URL for any database."""
    driver: str | None = setting(None, tuning=True)
    """The JDBC driver's class, as in a Java config. The URL chooses the driver; this must only agree with it."""
    jdbc_user: str = ""
    """The user, if it is not in the URL."""
    jdbc_password: SecretStr = SecretStr("")
    """The password, if it is not in the URL."""
    connection_retries: int = setting(1, tuning=True)
    """Further attempts to connect. 0 or less counts as 1."""
    connection_retry_pause: int = setting(10_000, tuning=True)
    """Milliseconds between attempts. 0 or less counts as 10000."""
    time_zone: str = "UTC"
    """The zone of dates and timestamps that have none, such as `Europe/Oslo`."""
    parse_json: bool = False
    """Whether columns of the types `json` and `jsonb` give objects and lists, in place of text."""

    def __post_init__(self) -> None:
        try:
            self._address = parse_address(
                self.connection_string.get_secret_value(), self.jdbc_user, self.jdbc_password.get_secret_value()
            )
        except ValueError as error:
            raise ConfigError(str(error), at="connectionString") from None
        self._backend = self._address.url.get_backend_name()
        if self.driver and not any(word in self.driver.lower() for word in _JDBC_DRIVERS.get(self._backend, [""])):
            raise ConfigError(f"is not a driver for {self._backend}, which the URL names; remove it", at="driver")
        try:
            self._zone = UTC if self.time_zone == "UTC" else ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ConfigError("must be a zone such as UTC or Europe/Oslo", at="timeZone") from None
        self._values = dataclasses.replace(self._address.values, zone=self._zone, parse_json=self.parse_json)
        self._engine: sqlalchemy.Engine | None = None

    def describe_database(self) -> str:
        """Names the data that the URL leads to, for a fingerprint. As a secret, the URL itself is in none."""
        return f"{self._address} {self._address.data_parameters()}"

    def create_client(self) -> sqlalchemy.Engine:
        url = self._address.url
        try:
            engine = sqlalchemy.create_engine(
                url, connect_args=self._address.arguments, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
            )
        except (ImportError, NoSuchModuleError) as error:
            package = _HOW_TO_INSTALL.get(url.drivername.partition("+")[2], f"its driver ({error})")
            raise DatabaseError(f"to reach {self._backend}, install {package}") from error
        sqlalchemy.event.listen(engine, "connect", backend_for(engine.driver).on_connect, insert=True)
        return engine

    def connect(self, log: logging.Logger, sleep: Callable[[float], None] = time.sleep) -> Database:
        if self._engine is None:
            self._engine = self.create_client()
            if self._address.ignored:
                log.warning("These JDBC parameters have no effect: %s", ", ".join(self._address.ignored))
        retries = 0 if self._backend == "sqlite" else max(self.connection_retries, 1)
        pause = self.connection_retry_pause / 1000 if self.connection_retry_pause > 0 else 10
        while True:
            try:
                return Database(self._engine, self._values)
            except DatabaseError as error:
                if (retries := retries - 1) < 0:
                    raise DatabaseError(f"{self._address}: {error}") from error
                log.warning("%s: %s. Trying again in %g s", self._address, error, pause)
            sleep(pause)
