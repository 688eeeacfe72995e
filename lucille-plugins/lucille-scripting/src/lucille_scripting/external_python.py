"""The ExternalPython stage."""

import json
import shutil
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import filelock

from lucille import Document, Stage, StageError, setting, to_json
from lucille_scripting.json_values import replace_fields
from lucille_scripting.script_process import ScriptProcess
from lucille_scripting.script_stage import MayKeepNothing, refuse_concurrency

VENV = Path("python/venv")


class ExternalPython(MayKeepNothing, Stage):
    """Passes each document to a function in a Python file, which runs in a process of its own.

    The function takes the document as a dict, with bytes in base64. A dict or JSON text that it returns becomes the
    document's content; `None` changes nothing. An error fails the document, as does a change to a reserved field such
    as `id`, or a change to the dict that is not returned.

    The file is run once for each lane, and stages that name the same file share its globals. With `requirementsPath`
    it gets a virtual environment, `python/venv` in the working directory, so its packages cannot clash with Lucille's.

    Example:
        { class: ExternalPython, scriptPath: "python/enrich.py", requirementsPath: "python/requirements.txt" }
    """

    script_path: str
    """The local `.py` file. It can import the modules beside it."""
    function_name: str = "process_document"
    """The function to call."""
    python_executable: str = "python3"
    """The Python to run it with, 3.8 or later: a path, or a command on the `PATH`."""
    requirements_path: str | None = None
    """A requirements file for pip to install at start-up."""
    port: int | None = setting(None, ge=0, le=65535, tuning=True)
    """Accepted for Java configs. No port is opened: the script is reached through a private pipe."""
    timeout: timedelta = setting(timedelta(seconds=30), gt=timedelta(0), tuning=True)
    """How long the function may take for one document. Past it, the document fails and the file is run afresh."""

    def __post_init__(self) -> None:
        refuse_concurrency(self)

    @property
    def stateless(self) -> bool:
        return self.keeps_nothing

    def fingerprint(self) -> str:
        return self.context.hash_files(filter(None, (self.script_path, self.requirements_path)))

    def start(self) -> None:
        for key, path in (("scriptPath", self.script_path), ("requirementsPath", self.requirements_path)):
            if path is not None and not Path(path).is_file():
                raise StageError(f"{key}: there is no file {Path(path).absolute()}")
        python = self.context.shared((ExternalPython, self.python_executable, self.requirements_path), self._prepare)
        self._process = self.context.shared(
            (ExternalPython, python, self.script_path, threading.get_ident()),
            lambda: ScriptProcess(python, {"filename": self.script_path}),
        )
        self._process.start()

    def stop(self) -> None:
        self._process.stop()

    def process_document(self, doc: Document) -> None:
        result = json.loads(self._process.call(to_json([self.function_name, doc]), self.timeout))
        if result is None or result == "":
            return
        try:
            fields = json.loads(result) if isinstance(result, str) else result
        except ValueError as error:
            raise StageError(f"{self.function_name} returned text that is not JSON: {error}") from None
        if not isinstance(fields, dict):
            raise StageError(f"{self.function_name} must return a dict or None, not {type(fields).__name__}")
        try:
            replace_fields(doc, fields)
        except ValueError as error:
            raise StageError(f"what {self.function_name} returned cannot be used: {error}") from None

    def _prepare(self) -> str:
        """The Python that runs the script, with the requirements installed."""
        if (python := shutil.which(self.python_executable)) is None:
            raise StageError(f'pythonExecutable: cannot find "{self.python_executable}"')
        if self.requirements_path is None:
            return python
        venv = VENV.absolute()
        venv.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(venv / ".lock"):  # Other lanes are starting too.
            self.context.log.info("installing %s into %s", self.requirements_path, VENV)
            if not (venv / "bin/pip").exists():
                _run(f"create {VENV}", python, "-m", "venv", venv)
            install = "-m", "pip", "install", "--no-input", "--disable-pip-version-check", "-r", self.requirements_path
            _run(f"install {self.requirements_path}", venv / "bin/python", *install)
        return str(venv / "bin/python")


def _run(purpose: str, *command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise StageError(f"cannot {purpose}: {(done.stderr or done.stdout).strip()[-2000:]}")
