"""Reads the sheets of a workbook through the program in `reader`."""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from typing import IO, Any, BinaryIO, NamedTuple

from lucille import LucilleError
from lucille.system import with_memory_limit


class Sheet(NamedTuple):
    """One sheet of a workbook."""

    name: str
    rows: Iterator[tuple[int, list[Any]]]
    """Each row with its number."""
    uncalculated: dict[int, str]
    """By row, a cell whose formula has no saved result."""


class UnreadableWorkbook(LucilleError):
    """The workbook cannot be read any further."""


def read_sheets(stream: BinaryIO, wanted: list[str], max_memory_mb: int) -> Generator[Sheet, None, None]:
    """Yields each wanted sheet. Without `wanted`, it reads all sheets."""
    with tempfile.TemporaryFile() as copy, tempfile.TemporaryFile() as errors:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        reader = [sys.executable, "-P", "-m", "lucille_excel.reader", json.dumps(wanted)]
        command = with_memory_limit(reader, max_memory_mb * 2**20)
        with subprocess.Popen(command, stdin=copy, stdout=subprocess.PIPE, stderr=errors) as process:
            try:
                yield from _Messages(process, errors, max_memory_mb).sheets(wanted)
            finally:
                process.kill()


class _Messages:
    """The output of one reader."""

    def __init__(self, process: "subprocess.Popen[bytes]", errors: IO[bytes], max_memory_mb: int) -> None:
        self._process = process
        self._errors = errors
        self._max_memory_mb = max_memory_mb
        self._subject = "it"

    def sheets(self, wanted: list[str]) -> Iterator[Sheet]:
        names = self._receive()
        for name in wanted:
            if name not in names:
                raise UnreadableWorkbook(f'it has no sheet "{name}", only {", ".join(map(json.dumps, names))}')
        for _ in wanted or names:
            name = self._receive()
            self._subject = f'the sheet "{name}"'
            uncalculated = self._receive()
            rows = (row for batch in iter(self._receive, None) for row in batch)
            yield Sheet(name, rows, uncalculated)
            for _ in rows:  # The caller may have given up on this sheet.
                pass

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise UnreadableWorkbook(self._explain_end()) from None

    def _explain_end(self) -> str:
        code = self._process.wait()
        self._errors.seek(0)
        output = self._errors.read().decode(errors="replace").strip()
        if "memory allocation" in output or "MemoryError" in output:
            return (
                f"{self._subject} needs more memory than the limit of {self._max_memory_mb:,} MB, or than the run has. "
                'Look for a stray cell far from the table, save it as CSV, or raise "maxMemoryMb"'
            )
        return output.rpartition("\n")[2] or f"its reader ended with the code {code}"
