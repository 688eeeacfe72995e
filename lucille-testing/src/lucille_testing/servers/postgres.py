"""PostgreSQL with pgvector, from conda-forge, and the system's PgBouncer."""

import shutil
import signal
import uuid
from pathlib import Path

from lucille_testing.servers import Server, conda_install, require_tool


class Postgres(Server):
    """A cluster whose superuser is `user`, with `password`. `CREATE EXTENSION vector` works."""

    version = "18"
    refuses_root = True
    stop_signal = signal.SIGINT  # SIGTERM would wait for the clients to leave.
    user = "postgres"
    password = "testsecret"

    @property
    def url(self) -> str:
        return self.database_url("postgres")

    def database_url(self, database: str) -> str:
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def create_database(self) -> str:
        """Makes an empty database for one test, and returns its URL."""
        name = f"test_{uuid.uuid4().hex}"
        self.run(self.prefix / "bin/createdb", "--maintenance-db", self.url, name)
        return self.database_url(name)

    def install(self, prefix: Path) -> None:
        conda_install(prefix, f"postgresql={self.version}", "pgvector")

    def configure(self) -> None:
        (self.folder / "password").write_text(self.password)
        options = f"-D data -U {self.user} --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        self.run(self.prefix / "bin/initdb", *options.split())

    def command(self) -> list[str | Path]:
        options = f"-D data -h {self.host} -p {self.port} -c unix_socket_directories= -c fsync=off"
        return [self.prefix / "bin/postgres", *options.split()]

    def is_ready(self) -> bool:
        pid_file = (self.folder / "data/postmaster.pid").read_text()
        return pid_file.split()[-1:] == ["ready"]


class PgBouncer(Server):
    """A pooler in transaction mode, whose clients share few connections to `database`, so that leftovers show."""

    version = "system"
    refuses_root = True

    def __init__(self, database: Postgres, pool_size: int = 1) -> None:
        self.database = database
        self.pool_size = pool_size

    @property
    def url(self) -> str:
        return f"postgresql://{self.database.user}:{self.database.password}@{self.host}:{self.port}/postgres"

    def install(self, prefix: Path) -> None:
        prefix.mkdir()

    def configure(self) -> None:
        (self.folder / "users.txt").write_text(f'"{self.database.user}" "{self.database.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host={self.database.host} port={self.database.port}\n"
            f"[pgbouncer]\nlisten_addr = {self.host}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users.txt\n"
            f"pool_mode = transaction\ndefault_pool_size = {self.pool_size}\n"
        )

    def command(self) -> list[str | Path]:
        return [shutil.which("pgbouncer", path="/usr/sbin") or require_tool("pgbouncer"), "pgbouncer.ini"]
