"""Reading zip, tar and gzip files, within a limit on what they unpack to."""

import gzip
import io
import struct
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, Self, cast

from lucille import FileInfo, LucilleError, seekable

Opener = Callable[[], BinaryIO]
Entry = tuple[FileInfo, Opener | None]
"""A member of an archive, which can be opened until the next one is asked for. A link or a device has no opener."""

_ALWAYS_ALLOWED = 100 * 2**20
_BUFFER_BYTES = 2**16
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1
_UNIX_TIME, _NTFS_TIME = 0x5455, 0x000A
_NTFS_EPOCH = 116_444_736_000_000_000


class Allowance:
    """How many bytes one file may unpack to."""

    def __init__(self, packed_size: int, max_expansion: int) -> None:
        self._limit = max(_ALWAYS_ALLOWED, packed_size * max_expansion)

    def check(self, unpacked_size: int) -> None:
        if unpacked_size > self._limit:
            raise LucilleError(
                f"it unpacks to more than {self._limit:,} bytes, as an archive bomb would. "
                "If you trust it, raise fileOptions.maxExpansion"
            )


class _Unpacking(io.RawIOBase):
    """A stream that can only be read onward, and only within the allowance."""

    def __init__(self, unpacked: io.BufferedIOBase, allowance: Allowance) -> None:
        self._unpacked = unpacked
        self._allowance = allowance
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._unpacked.readinto(buffer)
        self._size += count
        self._allowance.check(self._size)
        return count


def gunzip(stream: BinaryIO, allowance: Allowance) -> BinaryIO:
    unpacked = io.BufferedReader(_Unpacking(gzip.GzipFile(fileobj=stream), allowance), _BUFFER_BYTES)
    unpacked.peek(1)  # A file that is not gzip fails even if its content is not wanted.
    return unpacked


def zip_entries(stream: BinaryIO, uri: str, allowance: Allowance) -> Iterator[Entry]:
    with seekable(stream) as file, zipfile.ZipFile(file) as archive:
        # zipfile never gives more than an entry's declared size.
        allowance.check(sum(member.file_size for member in archive.infolist()))
        for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
            if not member.orig_filename.endswith("/"):
                name = _zip_name(member)
                info = FileInfo(f"{uri}!{name}", name, member.file_size, _zip_time_ns(member))
                yield info, partial(_open_zip_member, archive, member)


def _open_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise LucilleError("it is encrypted")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile inflates bzip2 and LZMA without a bound.
        raise LucilleError("it is not compressed with Deflate, the usual method: zip it again")
    return cast(BinaryIO, archive.open(member))


def _zip_name(member: zipfile.ZipInfo) -> str:
    """A zip entry's name, read as UTF-8 where it can be.

    Many tools write UTF-8 without saying so, which zipfile then reads as code page 437.
    """
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return member.orig_filename.encode("cp437").decode()
    return member.orig_filename


def _zip_time_ns(member: zipfile.ZipInfo) -> int:
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        data, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNIX_TIME and len(data) >= 5 and data[0] & 1:
            return int.from_bytes(data[1:5], "little", signed=True) * 10**9
        if kind == _NTFS_TIME and len(data) >= 16:
            return (int.from_bytes(data[8:16], "little") - _NTFS_EPOCH) * 100
    return int(time.mktime((*member.date_time, 0, 0, -1))) * 10**9


class _CheckedHeader(tarfile.TarInfo):
    """A tar header whose damage is an error.

    tarfile takes a damaged header for the end of the archive, which would lose the later entries unseen.
    """

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):
                raise
            raise LucilleError(f"it is not a tar archive, or is damaged at byte {archive.offset:,}") from error


def tar_entries(stream: BinaryIO, uri: str, allowance: Allowance) -> Iterator[Entry]:
    options: dict[str, Any] = {"tarinfo": _CheckedHeader, "encoding": "utf-8", "errors": "backslashreplace"}
    unpacked_size = 0
    with tarfile.open(fileobj=stream, mode="r|", **options) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            allowance.check(unpacked_size := unpacked_size + member.size)
            if not member.isdir():
                info = FileInfo(f"{uri}!{member.name}", member.name, member.size, round(member.mtime * 10**6) * 1000)
                yield info, partial(_open_tar_member, archive, member, allowance) if member.isfile() else None
    while stream.read(_BUFFER_BYTES):  # A gzip's checksum is at its end.
        pass


def _open_tar_member(archive: tarfile.TarFile, member: tarfile.TarInfo, allowance: Allowance) -> BinaryIO:
    # tarfile's own stream raises when it is asked whether it can seek.
    return io.BufferedReader(_Unpacking(cast(io.BufferedIOBase, archive.extractfile(member)), allowance))
