"""What looks wrong in a pipeline, judging by all the steps of a sample."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lucille.cli.previewing.trace import Step
from lucille.components.problems import did_you_mean
from lucille.components.stage import Stage

_NAMES_FIELDS = re.compile(r"field|source|mapping")
_NAMES_OUTPUT = re.compile(r"dest|target|output")


def doubts(stage_names: Iterable[str], steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """Yields remarks on what looks wrong, each with the name of its stage."""
    for name in stage_names:
        own = [step for step in steps if step.name == name]
        remarks = list(_misspellings(own))
        if not own:
            remarks.insert(0, "None of these documents reached it.")
        elif not any(step.applied for step in own):
            remarks.insert(0, "None of these documents met its conditions.")
        elif not any(step.had_effect for step in own):
            remarks.insert(0, "It changed nothing.")
        if remarks:
            yield name, " ".join(remarks)


def _misspellings(steps: Sequence[Step]) -> Iterator[str]:
    arriving = {name for step in steps for name in step.before}
    seen = arriving.union(*(step.after for step in steps))
    for name in dict.fromkeys(_fields_read_by(steps[0].stage)) if steps else ():
        is_nested = re.split(r"[.\[]", name)[0] in seen
        if name not in seen and not is_nested and (advice := did_you_mean(name, sorted(arriving))):
            yield f'No document here has "{name}".{advice}'


def _fields_read_by(stage: Stage) -> Iterator[str]:
    """Guesses which fields a stage reads, from the names of the settings that the config gave."""
    for condition in stage.conditions:
        yield from condition.fields
    for name, setting in stage.setting_fields().items():
        value = getattr(stage, name)
        if _NAMES_FIELDS.search(name) and not _NAMES_OUTPUT.search(name) and value != setting.default:
            names = value if isinstance(value, list | dict) else [value]
            yield from (each for each in names if isinstance(each, str))
