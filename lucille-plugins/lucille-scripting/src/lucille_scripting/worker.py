"""The process in which a Python script runs: `python worker.py DESCRIPTOR`.

It answers each request with `+` and a result, or with `-` and an error. The first request loads the script.
ExternalPython runs this file with any Python 3.8 or later, which need not have Lucille.
"""

from __future__ import annotations

import json
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

GRACE_SECONDS = 5


def load_functions(setup: dict[str, Any]) -> Callable[[bytes], bytes]:
    """Runs a script once. The result calls one of its functions, and speaks JSON."""
    path = Path(setup["filename"]).resolve()
    sys.path.insert(0, str(path.parent))
    module = sys.modules["lucille_script"] = ModuleType("lucille_script")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), setup["filename"], "exec"), vars(module))

    def call(request: bytes) -> bytes:
        name, fields = json.loads(request)
        if not callable(function := getattr(module, name, None)):
            raise NameError(f"{path.name} has no function {name}; define it, or set functionName")
        result = function(fields)
        if result is None and fields != json.loads(request)[1]:
            raise ValueError(f"{name} changed the document but returned None, so the change would be lost; return it")
        return json.dumps(result, allow_nan=False).encode()

    return call


def load(setup: dict[str, Any]) -> Callable[[bytes], bytes]:
    if "script" not in setup:
        return load_functions(setup)
    from lucille_scripting.python_globals import load_script

    return load_script(setup["script"], setup["filename"])


def describe(error: BaseException, filename: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]} of {filename})" if lines else "")


def serve(connection: Connection) -> None:
    setup, handle = {}, None
    while True:
        seconds, _, request = connection.recv_bytes().partition(b" ")
        # Lucille kills a script that overruns. The alarm does that if Lucille itself was killed meanwhile.
        signal.alarm(int(seconds) + GRACE_SECONDS)
        try:
            if handle is None:
                setup = json.loads(request)
                handle, reply = load(setup), b"+"
            else:
                reply = b"+" + handle(request)
        except (Exception, SystemExit) as error:
            reply = b"-" + describe(error, setup["filename"]).encode(errors="replace")
        signal.alarm(0)
        connection.send_bytes(reply)


if __name__ == "__main__":
    sys.path = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    try:  # noqa: SIM105
        serve(Connection(int(sys.argv.pop())))
    except (EOFError, ConnectionError):
        pass  # Lucille has no more documents.
