"""`lucille run --plan`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from lucille.cli.logs import set_up_logging
from lucille.cli.names import name_document
from lucille.cli.running import write_report
from lucille.config.run_config import RunConfig
from lucille.runtime.session import RunOptions
from lucille.url_masking import mask_urls
from lucille.verification.plan import Plan, Step, plan_config

_EXAMPLES = 20


def show_plan(config: RunConfig, options: RunOptions, *, report: Path | None, verbose: int, quiet: bool) -> None:
    set_up_logging(config, options.run_id, -1 if quiet else 0)
    shown: Counter[str] = Counter()

    def announce(step: Step) -> None:
        shown[step.action] += 1
        if not quiet and (verbose or shown[step.action] <= _EXAMPLES):
            reason = click.style(f"({step.reason})", dim=True)
            click.echo(f"{step.action:7} {name_document(step.id, step.item)}  {reason}")

    plans = []
    for plan in plan_config(config, options, announce):
        if not (quiet or verbose) and max(shown.values(), default=0) > _EXAMPLES:
            click.echo("... and more, which -v lists.")
        shown.clear()
        click.echo("\n".join(_summarize(plan)))
        plans.append(plan)
    click.echo("Nothing was written.")
    if report is not None:
        write_report(report, {"connectors": list(map(_as_report, plans))})


def _summarize(plan: Plan) -> Iterator[str]:
    name = click.style(plan.name, bold=True)
    if not plan.uses_ledger:
        yield f"{name}: it has no `sync {{}}`, so everything would be processed and nothing deleted"
        return
    counts = f"{plan.process.total():,} to process, {plan.delete.total():,} to delete, {plan.unchanged:,} unchanged"
    yield f"{name}: {counts}"
    for action, reasons in (("process", plan.process), ("delete", plan.delete)):
        yield from (f"  {action} {count:,}: {reason}" for reason, count in reasons.most_common())
    if not plan.listing_is_complete:
        yield "  The source was not listed whole, so what is absent from it would stay."
    if plan.objection:
        yield click.style(f"  The run would fail without --allow-deletes: {mask_urls(plan.objection)}.", fg="yellow")


def _as_report(plan: Plan) -> dict[str, object]:
    return {
        "name": plan.name,
        "usesLedger": plan.uses_ledger,
        "process": dict(plan.process),
        "delete": dict(plan.delete),
        "unchanged": plan.unchanged,
        "heldBack": plan.objection and mask_urls(plan.objection),
    }
