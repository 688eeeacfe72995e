"""What is printed at the end of a run."""

import shlex
from collections.abc import Iterator

import click

from lucille.cli.config_argument import ConfigArgument
from lucille.cli.terminal import plural, printable, table
from lucille.config.run_config import RunConfig
from lucille.results import ConnectorResult, RunResult

_COLOURS = {"success": "green", "partial": "yellow", "failure": "red"}


def summarize(result: RunResult, config: RunConfig, conf: ConfigArgument) -> Iterator[str]:
    classes = {each.name: each.pipeline.stages if each.pipeline else {} for each in config.connectors}
    for connector in result.connectors:
        yield ""
        yield from _connector(connector, {name: each.cls.__name__ for name, each in classes[connector.name].items()})
    yield ""
    verdict = click.style(result.status.capitalize(), fg=_COLOURS[result.status], bold=True)
    if result.error is not None:
        yield f"{verdict} after {result.seconds:.1f} s: {result.error}"
    else:
        succeeded = sum(connector.succeeded for connector in result.connectors)
        counts = f"{plural(succeeded, 'document')} succeeded and {result.failed:,} failed"
        unchanged = sum(connector.unchanged for connector in result.connectors)
        yield f"{verdict}: {counts} in {result.seconds:.1f} s{f'; {unchanged:,} unchanged' if unchanged else ''}."
    yield from (click.style(printable(problem), fg="yellow") for problem in result.problems)
    for failure in result.failures[:3]:
        yield printable(f"  {failure.id} ({failure.step}): {failure.reason}")[:300]
    if result.failed:
        arguments = shlex.quote(str(conf.path)) + (" -D ..." if conf.overrides else "")
        # A record that could not be read has no document to replay.
        is_unread = {failure.step for failure in result.failures} == {"connector"}
        mend = "mend the source or its settings, and run again" if is_unread else "and retry them with `lucille replay`"
        yield f"List the failures with `lucille failures {arguments}`, {mend}."


def _connector(connector: ConnectorResult, classes: dict[str, str]) -> Iterator[str]:
    status = click.style(connector.status, fg=_COLOURS.get(connector.status))
    name = click.style(connector.name, bold=True)
    if connector.status == "skipped":
        yield f"{name}: {status}"
        return
    lanes = f", with {connector.lanes} lanes" if (connector.lanes or 0) > 1 else ""
    yield f"{name}: {status} in {connector.seconds:.1f} s{lanes}"
    counts = [
        f"{getattr(connector, what):,} {what}"
        for what in ("published", "children", "succeeded", "failed", "dropped", "pending", "unchanged", "deleted")
        if getattr(connector, what) or what not in ("children", "unchanged", "deleted")
    ]
    yield f"  {', '.join(counts)}"
    if connector.counters:
        yield f"  {', '.join(f'{what}: {count:,}' for what, count in connector.counters.items())}"
    if connector.stages and connector.published:
        rows = [
            [
                each.name if each.name == classes[each.name] else f"{each.name} ({classes[each.name]})",
                *(f"{each.documents:,}", f"{each.children:,}", f"{each.errors:,}", f"{each.seconds:.2f}"),
            ]
            for each in connector.stages
        ]
        heading, *lines = table([["stage", "documents", "children", "errors", "seconds"], *rows], "<>>>>")
        yield f"  {click.style(heading, dim=True)}"
        yield from (f"  {line}" for line in lines)
    if connector.bottleneck:
        yield f"  The bottleneck was {connector.bottleneck}"
    yield from (click.style(f"  Warning: {printable(warning)}", fg="yellow") for warning in connector.warnings)
