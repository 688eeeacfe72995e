"""What the reader of a format is given, and what it gives back."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from lucille import StageError


@dataclass(frozen=True)
class File:
    """A file to read, with what its source says about it."""

    content: bytes
    name: str
    """Its name without folders. It may be empty."""
    declared_type: str = ""
    """The media type from an HTTP or mail header, in lower case and without parameters."""
    charset: str | None = None
    """The charset from that header."""


@dataclass
class Reading:
    """A file's text and metadata."""

    pages: list[str]
    """The Markdown of each page, slide or sheet. A format without those has one page."""
    title: str | None = None
    author: str | None = None
    created: datetime | None = None
    modified: datetime | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """Metadata that only this format has."""
    scans: dict[int, list[bytes]] = field(default_factory=dict)
    """The pages that are only images, by their position, each with its image files. A PDF's pages have none here."""
    attachments: list[File] = field(default_factory=list)


class UnsupportedFormatError(StageError):
    """No reader knows the file's format."""


def damaged(detail: object) -> StageError:
    return StageError(f"it is truncated or damaged: {detail}")


def locked() -> StageError:
    return StageError("it is protected by a password")


def parse_date(text: str | None) -> datetime | None:
    """The instant in an ISO 8601 text, if it is one. Without an offset it is taken for UTC."""
    try:
        date = datetime.fromisoformat((text or "").strip())
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
