"""Reads a mail message: its headers, its body, and the files attached to it."""

import email
import email.policy
from collections.abc import Iterator
from datetime import UTC, datetime
from email.message import EmailMessage, Message
from typing import cast

from lucille_documents import markdown, text
from lucille_documents.formats import HTML, MAIL, TEXT
from lucille_documents.html import read_fragment
from lucille_documents.reading import File, Reading, damaged, locked

_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def read_mail(content: bytes, encoding: str) -> Reading:
    message = email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)
    if not any(name in message for name in ("From", "To", "Subject", "Date")):
        raise damaged("it has none of the headers of a mail message")
    if message.get_content_type() in _ENCRYPTED:
        raise locked()
    subject, sender = _header(message, "Subject"), _header(message, "From")
    envelope = (f"{name}: {value}" for name in ("From", "To", "Cc", "Date") if (value := _header(message, name)))
    blocks = [markdown.heading(1, subject), markdown.paragraph("\n".join(envelope))]
    attachments = []
    for part in _leaves(message):
        file = _file(part)
        if file.declared_type in (TEXT, HTML) and not part.is_attachment():
            body = text.decode(file.content, _charset(file), encoding)
            blocks.append(read_fragment(body) if file.declared_type == HTML else _plain_body(body))
        elif not _is_decoration(part):
            attachments.append(file)
    date = _date(message)
    recipients = [
        str(address) for name in ("To", "Cc") for header in message.get_all(name, []) for address in header.addresses
    ]
    fields = {"subject": subject, "sender": sender, "recipients": list(map(_readable, recipients)), "date": date}
    return Reading([markdown.join(blocks)], subject, sender, date, fields=fields, attachments=attachments)


def _header(message: EmailMessage, name: str) -> str:
    return markdown.one_line(_readable(str(message.get(name, ""))))


def _readable(header: str) -> str:
    """Bytes that stood unencoded in a header are UTF-8."""
    return header.encode(errors="surrogateescape").decode(errors="replace")


def _date(message: EmailMessage) -> datetime | None:
    date: datetime | None = getattr(message["Date"], "datetime", None)
    if date is None:
        return None
    return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)


def _leaves(part: EmailMessage) -> Iterator[EmailMessage]:
    """The parts with content of their own. Of several forms of one body, it takes the last, which is the richest."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    if not part.is_multipart() or any("CloseBoundary" in type(defect).__name__ for defect in part.defects):
        raise damaged("one of its parts has no end")
    children = cast(list[EmailMessage], list(part.iter_parts()))
    if part.get_content_subtype() == "alternative":
        bodies = [child for child in children if child.is_multipart() or child.get_content_type() in (TEXT, HTML)]
        children = bodies[-1:] or children
    for child in children:
        yield from _leaves(child)


def _file(part: EmailMessage) -> File:
    if part.is_multipart():  # A forwarded message, or the headers that a report of delivery holds.
        content = b"".join(inner.as_bytes() for inner in cast(list[Message], part.get_payload()))
        media = MAIL if part.get_content_type() == MAIL else "text/x-headers"
    else:
        content, media = cast(bytes, part.get_payload(decode=True)), part.get_content_type()
    return File(content, _readable(part.get_filename() or ""), media, part.get_content_charset())


def _charset(file: File) -> str | None:
    return None if file.charset in ("us-ascii", "ascii") else file.charset


def _plain_body(body: str) -> str:
    return markdown.join(map(markdown.paragraph, body.split("\n\n")))


def _is_decoration(part: EmailMessage) -> bool:
    """Whether it is a signature, or a picture within the body, such as a logo."""
    is_picture = part.get_content_maintype() == "image" and "Content-ID" in part and not part.is_attachment()
    return is_picture or part.get_content_type() in _SIGNATURES
