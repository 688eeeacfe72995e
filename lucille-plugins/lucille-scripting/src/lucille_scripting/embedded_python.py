"""The EmbeddedPython stage."""

import pickle
import sys

from lucille import Document
from lucille_scripting.script_process import ScriptProcess
from lucille_scripting.script_stage import ScriptStage


class EmbeddedPython(ScriptStage):
    """Runs a Python script on each document.

    `doc` is the document. Its fields, nested ones too, are attributes as well as items: `doc.title`, `doc["title"]`,
    `del doc.author.email`. `rawDoc` offers the methods of Java Lucille's document, such as `addToField` and
    `setDropped`. An exception fails the document and leaves it unchanged.

    The script runs on Lucille's own Python, with its packages, in a process for each lane. Its globals last from one
    document to the next.

    Example:
        { class: EmbeddedPython, script: "doc.words = len(doc.body.split())" }
    """

    @property
    def stateless(self) -> bool:
        return self.keeps_nothing

    def syntax_error(self, script: str) -> str | None:
        try:
            compile(script, "<script>", "exec")
        except (SyntaxError, ValueError) as error:
            return f"SyntaxError: {error}"
        return None

    def start(self) -> None:
        setup = {"script": self.read_script(), "filename": self.script_path or "the script"}
        self._process = ScriptProcess(sys.executable, setup)
        self._process.start()

    def stop(self) -> None:
        self._process.stop()

    def process_document(self, doc: Document) -> None:
        fields = pickle.loads(self._process.call(pickle.dumps(doc.fields), self.timeout))
        doc.fields.clear()
        doc.fields.update(fields)
