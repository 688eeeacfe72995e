import glob
from pathlib import Path
from typing import BinaryIO

from lucille import Document, Stage, StageError, setting, to_json


class Print(Stage):
    """Logs documents as JSON, writes them to a file, or both.

    It changes nothing, so it can stand anywhere in a pipeline to show what arrives there.

    Example:
        { class: Print, shouldLog: false, outputFile: "seen.jsonl", appendThreadName: false, blacklist: [file_content] }
    """

    should_log: bool = True
    """Whether to log each document, at level INFO."""
    output_file: str | None = setting(None, writes=True)
    """A file that gets a line for each document. Its folder must exist."""
    overwrite_file: bool = True
    """Whether the lines of earlier runs go. A hidden file beside it then records which run emptied it."""
    append_thread_name: bool = True
    """Whether each lane has a file of its own, with the run's id and the lane's number before the extension."""
    whitelist: list[str] = []
    """The only fields to show, besides the id. Empty means all."""
    blacklist: list[str] = []
    """Fields to hide."""

    def __post_init__(self) -> None:
        self._file: BinaryIO | None = None

    @property
    def stateless(self) -> bool:
        return self.output_file is None

    def process_document(self, doc: Document) -> None:
        line = to_json({name: value for name, value in doc.items() if self._shows(name)})
        if self.should_log:
            self.context.log.info("%s", line.decode())
        if self.output_file is not None:
            try:
                self._file = self._file or self._open(Path(self.output_file))
                # One write for each line keeps the lanes' lines apart, and none is lost if a lane is killed.
                self._file.write(line + b"\n")
                self._file.flush()
            except OSError as error:
                raise StageError(f'cannot write outputFile "{self.output_file}": {error.strerror}') from error

    def local_files(self) -> list[Path]:
        if self.output_file is None:
            return []
        path = Path(self.output_file)
        if not self.append_thread_name:
            return [path, *_markers(path)]
        earlier = path.parent.glob(f"{glob.escape(path.stem)}Lucille-*-Worker-*{glob.escape(path.suffix)}")
        return [*earlier, *(self._lane_file(path, lane) for lane in range(1, self.context.lanes + 1))]

    def stop(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _shows(self, name: str) -> bool:
        return name == "id" or (name not in self.blacklist and (not self.whitelist or name in self.whitelist))

    def _lane_file(self, path: Path, lane: int) -> Path:
        return path.with_stem(f"{path.stem}Lucille-{self.context.run_id}-Worker-{lane}")

    def _open(self, path: Path) -> BinaryIO:
        if self.append_thread_name:
            path = self._lane_file(path, self.context.lane)
        elif self.overwrite_file and not self.context.appending and (path.is_file() or not path.exists()):
            _empty_once(path, self.context.run_id)
        return path.open("ab")


def _empty_once(path: Path, run_id: str) -> None:
    """Empties the file unless this run has done so already, in whichever process or for whichever connector."""
    from filelock import FileLock

    last_run, lock = _markers(path)
    last_run.touch()  # This fails if the folder is missing, which the lock would make.
    with FileLock(lock):
        if last_run.read_text("utf-8") != run_id:
            path.write_bytes(b"")
            last_run.write_text(run_id, "utf-8")


def _markers(path: Path) -> tuple[Path, Path]:
    """The hidden file that names the run which emptied the output, and the lock for it."""
    return path.with_name(f".{path.name}.run"), path.with_name(f".{path.name}.run.lock")
