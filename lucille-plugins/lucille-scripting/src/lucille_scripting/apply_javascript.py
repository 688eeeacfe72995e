"""The ApplyJavascript stage."""

import json
import re
import time
from importlib.resources import files

import quickjs  # type: ignore[import-untyped]

from lucille import RESERVED_FIELDS, Document, StageError, to_json
from lucille_scripting.json_values import restore
from lucille_scripting.script_stage import ScriptStage, timeout_error

MAX_MEMORY_BYTES = 512 * 2**20

_STRICT = re.compile(r"""(?:\s|//[^\n]*\n|/\*(?s:.*?)\*/)*+(["'])use strict\1""")
_LONG_NUMBER = re.compile(r"[:,\[]-?[0-9]{16}")
_SCRIPT_LINE = re.compile(r"^ +at (?:<eval> \()?<input>:([0-9]+)", re.MULTILINE)


class ApplyJavascript(ScriptStage):
    """Runs JavaScript on each document.

    `doc` is the document: read, assign and `delete` its fields, nested ones too. `rawDoc` offers the methods of Java
    Lucille's document, such as `addToField` and `setDropped`, and `console` writes to the log. An error fails the
    document and leaves it unchanged, as does storing `NaN`. An integer beyond 2^53 is a `BigInt`.

    Globals and top-level `var`s last from one document to the next in a lane; `let` and `const` are fresh each time.
    The engine is QuickJS: current ECMAScript, without `Intl`, modules, files or network, in at most 512 MiB.

    Example:
        { class: ApplyJavascript, script: "doc.total = doc.price * doc.quantity; delete doc.quantity" }
    """

    @property
    def stateless(self) -> bool:
        return self.keeps_nothing

    def syntax_error(self, script: str) -> str | None:
        try:
            quickjs.Context().eval(_program(script, before="throw 0;"))
        except (quickjs.JSException, ValueError) as error:
            if not str(error).startswith("0\n"):
                return _describe(error)
        return None

    def fingerprint(self) -> str:
        return f"exact numbers {super().fingerprint()!r}"

    def start(self) -> None:
        self._program = _program(self.read_script())
        self._start_engine()

    def _start_engine(self) -> None:
        self._engine = quickjs.Context()
        bridge = files(__package__).joinpath("bridge.js").read_text("utf-8")
        step = self._engine.eval(bridge)(json.dumps(list(RESERVED_FIELDS)))
        self._begin, self._watch, self._finish = step("begin"), step("watch"), step("finish")
        self._engine.set_memory_limit(MAX_MEMORY_BYTES)
        self._engine.set_time_limit(self.timeout.total_seconds())

    def process_document(self, doc: Document) -> None:
        try:
            content = to_json(doc).decode()
            self._begin(content, _LONG_NUMBER.search(content) is not None)
            failure = self._run()
            written, removed, log, rejection = json.loads(self._finish())
        except quickjs.JSException as error:
            self._start_engine()  # The script was cut off at some point, and what it holds may fill the memory.
            if "interrupted" in str(error):
                raise timeout_error(self.timeout) from None
            raise StageError(f"the script used up its {MAX_MEMORY_BYTES >> 20} MiB of memory, or threw null") from None
        for level, line in log:
            self.context.log.log(level, "%s", line)
        if failure or rejection is not None:
            raise StageError(failure or rejection or "a promise was rejected")
        for name in removed:
            doc.fields.pop(name, None)
        for name, value in written:
            # A number that the script assigns is meant as it is. One that it passes over in an object is not.
            doc.fields[name] = restore(doc.get(name), value, doubles=isinstance(value, dict | list))

    def _run(self) -> str | None:
        """Runs the script and the promises that it made. Returns what it threw, and raises if it met a limit."""
        deadline, failure = time.monotonic() + self.timeout.total_seconds(), None
        try:
            if isinstance(result := self._engine.eval(self._program), quickjs.Object):
                self._watch(result)
        except (TypeError, UnicodeError):
            pass  # The script has run, and its last expression has no form in Python.
        except quickjs.JSException as error:
            # With no memory left even for an error, the engine throws null.
            if str(error).startswith(("InternalError: interrupted", "InternalError: out of memory", "null\n")):
                raise
            failure = _describe(error)
        while self._engine.execute_pending_job():
            if time.monotonic() > deadline:
                raise quickjs.JSException("interrupted")
        return failure


def _program(script: str, before: str = "") -> str:
    """The script in a block, where `let` and `const` end with each run and `var` lasts. Line numbers are kept."""
    directive = '"use strict";' if _STRICT.match(script) else ""
    return f"{directive}{before}{{{re.sub('^#!', '//', script)}\n}}"


def _describe(error: Exception) -> str:
    message = str(error).partition("\n    at ")[0].removesuffix("\nundefined").strip()
    lines = _SCRIPT_LINE.findall(str(error))
    return f"{message} (line {lines[-1]} of the script)" if lines else message
