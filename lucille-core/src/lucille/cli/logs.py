"""The command line's log, on standard error."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import TextIO

from lucille.config.run_config import RunConfig
from lucille.java import format_instant


class _Formatter(logging.Formatter):
    def __init__(self, config: RunConfig, run_id: str | None) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._config = config
        self._run_id = run_id

    def format(self, record: logging.LogRecord) -> str:
        line = self._config.scrub(super().format(record))
        if self._config.log.format == "text":
            return line
        entry = {
            "@timestamp": format_instant(datetime.fromtimestamp(record.created, UTC)),
            "log.level": record.levelname,
            "log.logger": record.name,
            "message": self._config.scrub(record.message),
            "service.name": "lucille",
            "process.pid": record.process,
            # A worker serves many runs, so a line about one document says which.
            "run_id": getattr(record, "run_id", self._run_id),
            "doc_id": (doc_id := getattr(record, "doc_id", None)) and self._config.scrub(str(doc_id)),
            "error.stack_trace": record.exc_text and self._config.scrub(record.exc_text),
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


class _Handler(logging.StreamHandler[TextIO]):
    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr  # The progress bar replaces it, to keep the lines above itself.
        super().emit(record)


def set_up_logging(config: RunConfig, run_id: str | None = None, verbosity: int = 0) -> None:
    """Sends the log to standard error, masked and in the config's format.

    `verbosity` is -1 for warnings only, 1 to add tracebacks, and 2 to follow each document.
    """
    handler = _Handler()
    handler.setFormatter(_Formatter(config, run_id))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("lucille").setLevel({-1: logging.WARNING, 0: logging.INFO}.get(verbosity, logging.DEBUG))
    logging.getLogger("lucille.documents").setLevel(logging.DEBUG if verbosity > 1 else logging.INFO)
