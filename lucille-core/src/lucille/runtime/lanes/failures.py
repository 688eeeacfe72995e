"""What an exception in a stage means: the reason why one document fails, or the end of the run."""

import sys
import traceback
from pathlib import Path

from lucille import system
from lucille.errors import LucilleError, StageError, describe_error

DEBUGGER_ADVICE = (
    "a debugger needs the terminal, which a lane process lacks. Run with -Dworker.processes=0 to get a prompt"
)


def explain(error: BaseException) -> str:
    """The reason for a failure, with the line to look at if the cause is in a stage's own code."""
    if isinstance(error, LucilleError):
        return describe_error(error)
    reason = f"it needs more memory than {system.memory_limit()}" if isinstance(error, MemoryError) else None
    reason = reason or describe_error(error)
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if module.partition(".")[0] != "lucille":
            return f"{reason} ({Path(frame.f_code.co_filename).name}:{line})"
        if module.startswith("lucille.builtin."):
            break
    return reason


def fatal_reason(error: BaseException) -> str | None:
    """Why the run must end, if the error is no document's fault."""
    if isinstance(error, StageError):
        return describe_error(error) if error.fatal else None
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(fatal_reason, error.exceptions)), None)
    if _is_debugger_quit(error):
        return "the debugger was quit" if sys.stdin and sys.stdin.isatty() else DEBUGGER_ADVICE
    return None


def _is_debugger_quit(error: BaseException) -> bool:
    if isinstance(error, SystemExit):  # From Python 3.14 on, pdb exits the process instead of raising BdbQuit.
        return any(frame.f_globals.get("__name__") == "pdb" for frame, _ in traceback.walk_tb(error.__traceback__))
    debugger = sys.modules.get("bdb")
    return debugger is not None and isinstance(error, debugger.BdbQuit)


def raise_if_fatal(stage: str, error: BaseException) -> None:
    if reason := fatal_reason(error):
        raise StageError(f'stage "{stage}": {reason}', fatal=True) from error
