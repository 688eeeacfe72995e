"""A document's way through a pipeline, as lines for the terminal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import click

from lucille.cli.previewing.trace import FOLLOWED_CHILDREN, Step, Trace
from lucille.cli.previewing.values import ValueWriter
from lucille.cli.terminal import plural, printable
from lucille.components.conditions import Condition
from lucille.components.records import Rejected
from lucille.document import DROPPED, ID, RUN_ID, SKIPPED

_UNLISTED = (ID, RUN_ID, DROPPED, SKIPPED)
_WIDEST_NAME = 28


@dataclass(frozen=True)
class Report:
    values: ValueWriter

    def document(self, trace: Trace, kind: str = "document") -> Iterator[str]:
        yield self._heading(kind, trace.first.id)
        fields = [(name, value) for name, value in trace.first.items() if name not in _UNLISTED]
        yield from _indented(_aligned([(" ", name, self.values.one(value)) for name, value in fields]), 4)
        for step in trace.steps:
            yield from _indented(self._step(step), 2)
        yield f"  {_ending(trace)}"

    def rejected(self, record: Rejected) -> Iterator[str]:
        yield self._heading("record", record.id)
        yield click.style(f"  cannot be read: {self._text(record.reason)}", fg="red")

    def _heading(self, kind: str, doc_id: str) -> str:
        return f"{kind} {click.style(self._text(doc_id), bold=True)}"

    def _text(self, text: str) -> str:
        return printable(self.values.scrub(text))

    def _step(self, step: Step) -> Iterator[str]:
        class_name = type(step.stage).__name__
        title = click.style(printable(step.name), fg="cyan") + (f" ({class_name})" if class_name != step.name else "")
        if not step.applied:
            yield f"{title}: {click.style('conditions not met', fg='yellow')}"
            yield from _indented((self._unmet(condition, step) for condition in step.unmet), 4)
        elif step.error is not None:
            yield f"{title}: {click.style(f'failed: {self._text(step.error)}', fg='red')}"
        elif not step.had_effect:
            yield f"{title}: {click.style('no change', fg='yellow')}"
        else:
            yield title + "".join(f": {what}" for what in _headline(step))
            changes = [self._change(name, step) for name in step.changed_fields if name not in (DROPPED, SKIPPED)]
            yield from _indented(_aligned(changes), 2)
        yield from _indented(self._children(step), 4)

    def _change(self, name: str, step: Step) -> tuple[str, str, str]:
        if name not in step.before:
            return "+", name, self.values.one(step.after[name])
        if name not in step.after:
            return "-", name, self.values.one(step.before[name])
        return "~", name, self.values.change(step.before[name], step.after[name])

    def _unmet(self, condition: Condition, step: Step) -> str:
        must = "must" if condition.operator == "must" else "must not"
        if condition.values_path is not None:
            wanted = f"be in {self._text(condition.values_path)}"
        else:
            wanted = "be present" if condition.values is None else f"be one of {self.values.one(condition.values)}"
        found = [
            f"is {self.values.one(step.before[name])}" if name in step.before else "is absent"
            for name in condition.fields
        ]
        names = [printable(name) for name in condition.fields]
        if len(names) == 1:
            return f"{names[0]} {must} {wanted}, but {found[0]}"
        joint = " and " if wanted == "be present" else " or "
        facts = ", ".join(f"{name} {fact}" for name, fact in zip(names, found, strict=True))
        return f"{joint.join(names)} {must} {wanted}, but {facts}"

    def _children(self, step: Step) -> Iterator[str]:
        rejected = step.rejected[:FOLLOWED_CHILDREN]
        for child in step.followed:
            yield from self.document(child, "child")
        for fault in rejected:
            yield from self.rejected(Rejected(fault.id, fault.reason))
        if unshown := step.children - len(step.followed) - len(rejected):
            yield click.style(f"… and {unshown:,} more", dim=True)


def _headline(step: Step) -> Iterator[str]:
    if step.children:
        yield "1 child" if step.children == 1 else f"{step.children:,} children"
    if step.after.get(DROPPED):
        yield "drops it"
    elif step.after.get(SKIPPED):
        yield "skips the later stages"


def _ending(trace: Trace) -> str:
    if trace.failed:
        return click.style("→ fails", fg="red")
    if trace.last.dropped:
        return click.style("→ is dropped", fg="yellow")
    count = sum(name not in _UNLISTED for name in trace.last)
    return click.style(f"→ goes to the indexer with {plural(count, 'field')}", fg="green")


def _aligned(rows: list[tuple[str, str, str]]) -> Iterator[str]:
    """Yields rows as aligned, coloured lines.

    Each row is a mark, a field's name and a text. A name that has space at an end is quoted, to show that.
    """
    names = [printable(name if name and name == name.strip() else f'"{name}"') for _, name, _ in rows]
    width = min(max(map(len, names), default=0), _WIDEST_NAME)
    for (mark, _, text), name in zip(rows, names, strict=True):
        colour = {"+": "green", "-": "red", "~": "yellow"}.get(mark)
        yield f"{click.style(f'{mark} {name:{width}}', fg=colour, dim=colour is None)}  {text}"


def _indented(lines: Iterable[str], spaces: int) -> Iterator[str]:
    return (" " * spaces + line for line in lines)
