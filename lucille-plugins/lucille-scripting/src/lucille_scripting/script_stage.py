"""What the stages that run a whole script on each document share."""

from datetime import timedelta

from lucille import ConfigError, LucilleError, ReadsFiles, Settings, Stage, StageError, setting


class MayKeepNothing(Settings):
    """Lets a config say for a script what a stage's class says for itself."""

    keeps_nothing: bool = setting(False, key="stateless", tuning=True)
    """Says that the script keeps nothing between documents, so that a run without `worker.threads` may add lanes."""


class ScriptStage(MayKeepNothing, ReadsFiles, Stage):
    """A stage whose script stands in the config or in a file."""

    script: str | None = None
    """The script itself. Give this or `scriptPath`."""
    script_path: str | None = None
    """A UTF-8 file that holds the script."""
    timeout: timedelta = setting(timedelta(seconds=5), gt=timedelta(0), tuning=True)
    """How long the script may take for one document. Past it, the document fails and the script's globals are reset."""

    def __post_init__(self) -> None:
        refuse_concurrency(self)
        if (self.script is None) == (self.script_path is None):
            raise ConfigError("give exactly one of script and scriptPath")
        if self.script is not None and (error := self.syntax_error(self.script)):
            raise ConfigError(error, at="script")

    def syntax_error(self, script: str) -> str | None:
        """What is wrong with the script's syntax, if anything is. It runs nothing."""
        raise NotImplementedError

    def read_script(self) -> str:
        if self.script_path is None:
            return str(self.script)
        try:
            script = self.context.read_text(self.script_path)
        except UnicodeError:
            raise StageError(f"{self.script_path} is not UTF-8 text; save it in that encoding") from None
        except (OSError, LucilleError) as error:
            raise StageError(f"cannot read scriptPath: {error}") from None
        if problem := self.syntax_error(script):
            raise StageError(f"{self.script_path}: {problem}")
        return script

    def fingerprint(self) -> str | bytes | None:
        return None if self.script_path is None else self.context.hash_files([self.script_path])


def refuse_concurrency(stage: Stage) -> None:
    """A lane has one engine or process for a script, which takes one document at a time."""
    if stage.concurrency > 1:
        raise ConfigError("must be 1, as a script takes one document at a time; raise worker.threads", at="concurrency")


def timeout_error(timeout: timedelta, subject: str = "the script") -> StageError:
    seconds = timeout.total_seconds()
    return StageError(f"{subject} was stopped after {seconds:g} s. If it needs longer, raise the stage's timeout")
