"""The blocks of FileConnector's settings."""

from datetime import timedelta
from typing import Literal

from pydantic import SecretStr

from lucille import ConfigError, Settings, setting
from lucille.java import Pattern


class FilterOptions(Settings):
    """Which files are read."""

    includes: list[Pattern] = []
    """If given, a file's name must match one of these Java regexes. In a bucket or an archive, its whole key must."""
    excludes: list[Pattern] = []
    """A file whose name matches one of these is not read."""
    exclude_folders: list[Pattern] = []
    """A folder below a path is not entered if its own name matches one of these, such as `node_modules`."""
    paths_to_skip: list[str] = []
    """Folders that are not entered, each as a local path or a URI."""
    last_modified_cutoff: timedelta | None = None
    """Files that last changed longer ago than this are not read. Under sync, their documents stay."""
    last_published_cutoff: timedelta | None = None
    """Files that were published more recently than this are not read again yet. It needs `state`."""
    publish_mode: Literal["full", "incremental"] = "full"
    """`incremental` publishes only new and changed files. It needs `state`."""
    send_tombstones: bool = False
    """Publishes a document with `file_expired` for each file that is gone. It needs the `incremental` mode."""

    def __post_init__(self) -> None:
        if self.send_tombstones and self.publish_mode != "incremental":
            raise ConfigError('needs publishMode: "incremental"', at="sendTombstones")


class FileOptions(Settings):
    """How files are read, and what becomes of them."""

    get_file_content: bool = True
    """Whether a file's document holds its bytes, in `file_content`."""
    handle_archived_files: bool = False
    """Reads the entries of `.zip` and `.tar` files in their place."""
    handle_compressed_files: bool = False
    """Decompresses `.gz` files."""
    read_permissions: bool = False
    """Gives a local file's documents `readers`: `everyone`, or the `user:NAME` and `group:NAME` that can read it."""
    move_to_after_processing: str | None = None
    """Folder to move each file to, once all its documents are indexed."""
    move_to_error_folder: str | None = None
    """Folder to move a file to if it, or any of its documents, fails."""
    max_content_bytes: int = setting(2**30, ge=0)
    """A file or entry that is larger fails, where it would be loaded into `file_content`."""
    max_expansion: int = setting(200, ge=1)
    """An archive or compressed file fails if it unpacks to more than 100 MiB and this many times its own size."""


class FileState(Settings):
    """Java's block for remembering which files were published. Lucille's ledger does that, without JDBC."""

    enabled: bool = True
    """False makes the connector behave as if it had no state."""
    perform_deletions: bool = True
    """Whether a file that has expired is forgotten. If not, its tombstone is sent again in every run."""
    runs_before_expiration: int = setting(1, ge=1)
    """How many runs in a row a file must be missing before it has expired."""
    driver: str | None = None
    """Accepted for Java configs."""
    connection_string: SecretStr | None = None
    """Accepted for Java configs."""
    jdbc_user: str | None = None
    """Accepted for Java configs."""
    jdbc_password: SecretStr | None = None
    """Accepted for Java configs."""
    table_name: str | None = None
    """Accepted for Java configs."""
    path_length: int | None = None
    """Accepted for Java configs. Paths may have any length."""
