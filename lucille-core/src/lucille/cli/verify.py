"""`lucille verify`."""

import json
import shlex
import sys
from collections import Counter

import click

from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.logs import set_up_logging
from lucille.cli.names import name_document, name_item
from lucille.cli.running import run_with_progress
from lucille.cli.summary import summarize
from lucille.cli.terminal import plural
from lucille.config.loading import load_run_config
from lucille.config.run_config import RunConfig
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions
from lucille.verification.verify import Finding, Kind, Verdict, open_verifier

_EXAMPLES = 20
_OPENING = '{"findings": ['
_KINDS: tuple[Kind, ...] = ("missing", "stale", "unclaimed")


@click.command()
@takes_config
@click.option("--repair", is_flag=True, help="Writes what is missing and replaces what is stale, then verifies.")
@click.option("--allow-deletes", is_flag=True, help="Lets --repair delete the unclaimed, and any share of the rest.")
@click.option("--json", "as_json", is_flag=True, help="Prints every finding, and the counts, as JSON.")
@click.option("-v", "--verbose", is_flag=True, help=f"Lists every finding, not just {_EXAMPLES} of each kind.")
def verify(conf: ConfigArgument, repair: bool, allow_deletes: bool, as_json: bool, verbose: bool) -> None:
    """Compares the source, the ledger and the index, and lists what is missing, stale and unclaimed.

    \b
    Exit codes: 0 they agree; 1 it could not finish; 2 bad config or usage; 3 they disagree.
    """
    if allow_deletes and not repair:
        raise click.UsageError("--allow-deletes goes with --repair")
    config = load_run_config(conf.path, conf.overrides)
    set_up_logging(config, "", -1)
    if repair:
        _repair(config, conf, allow_deletes=allow_deletes, to_stderr=as_json)
    report = _JsonReport() if as_json else _TextReport(conf, limit=None if verbose else _EXAMPLES)
    with open_verifier(config) as verifier:
        verdict = verifier.verify(report.add)
    report.finish(verdict)
    sys.exit(0 if verdict.agrees else 3)


def _repair(config: RunConfig, conf: ConfigArgument, *, allow_deletes: bool, to_stderr: bool) -> None:
    with open_verifier(config) as verifier:
        verifier.forget_wrong_outputs()
    result, exit_code = run_with_progress(run_config, config, RunOptions(allow_deletes=allow_deletes), quiet=False)
    if result.error is None:
        result.problems.clear()  # The verification that follows names them.
    click.echo("\n".join([*summarize(result, config, conf), ""]), err=to_stderr)
    if result.error is not None:
        sys.exit(exit_code)
    if allow_deletes:
        with open_verifier(config) as verifier:
            if deleted := verifier.delete_unclaimed():
                click.echo(f"Deleted {plural(deleted, 'unclaimed document')}.", err=to_stderr)


class _TextReport:
    def __init__(self, conf: ConfigArgument, limit: int | None) -> None:
        self._command = f"lucille verify {shlex.quote(str(conf.path))} --repair"
        self._limit = limit
        self._seen: Counter[str] = Counter()

    def add(self, finding: Finding) -> None:
        self._seen[finding.kind] += 1
        if self._limit is None or self._seen[finding.kind] <= self._limit:
            reason = click.style(f"({finding.reason})", dim=True)
            click.echo(f"{finding.kind:9} {name_document(finding.id, finding.item)}  {reason}")

    def finish(self, verdict: Verdict) -> None:
        if self._limit is not None and max(self._seen.values(), default=0) > self._limit:
            click.echo("... and more, which -v lists.")
        for note in verdict.notes:
            click.echo(note)
        if verdict.agrees:
            click.echo("The source, the ledger and the index agree.")
            return
        click.echo(", ".join(f"{verdict.counts[kind]:,} {kind}" for kind in _KINDS) + ".")
        if verdict.counts["missing"] or verdict.counts["stale"]:
            click.echo(f"`{self._command}` mends the missing and the stale, unless they fail.")
        if verdict.counts["unclaimed"]:
            click.echo(f"`{self._command} --allow-deletes` deletes the unclaimed. Another loader may own them.")


class _JsonReport:
    """Prints each finding as it comes, since there may be millions."""

    def __init__(self) -> None:
        self._has_begun = False

    def add(self, finding: Finding) -> None:
        entry = finding._asdict() | {"item": finding.item and name_item(finding.item)}
        click.echo(f"{',' if self._has_begun else _OPENING}\n{json.dumps(entry)}", nl=False)
        self._has_begun = True

    def finish(self, verdict: Verdict) -> None:
        counts: dict[str, int] = {kind: verdict.counts[kind] for kind in _KINDS}
        totals = {"agrees": verdict.agrees, **counts, "notes": verdict.notes}
        click.echo(f"{'' if self._has_begun else _OPENING}\n], {json.dumps(totals).removeprefix('{')}")
