"""`lucille why`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from lucille.builtin.file_uris import path_to_uri
from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.names import name_item
from lucille.cli.terminal import plural, printable
from lucille.config.loading import load_run_config
from lucille.runtime.replay import state_of
from lucille.runtime.session import open_letters
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Outcome
from lucille.state.ledger.stories import LISTED, DocumentStory, ItemStory, document_stories, item_stories

_OUTCOMES = {
    Outcome.UNCONFIRMED: "being written when its run ended; the next run does it again",
    Outcome.FAILED: "failed; its earlier outputs stay, and the next run tries again",
    Outcome.REMOVED: "gone from the source; the next run deletes its outputs",
}


@click.command()
@takes_config
@click.argument("subject", metavar="ID")
def why(conf: ConfigArgument, subject: str) -> None:
    """Tells what became of a document, one of its outputs, or a file. It exits with 1 if nothing is known."""
    config = load_run_config(conf.path, conf.overrides)
    keys = dict.fromkeys([subject, path_to_uri(subject), str(Path(subject).absolute())])
    lines: list[str] = []
    with state_of(config) as state:
        sources = [Ledger(state, name, ()) for name in config.connector_names]
        for source in sources:
            for story in document_stories(source, subject):
                lines += _tell_of_document(story, source)
            for item in (item for key in keys for item in item_stories(source, key)):
                lines += _tell_of_item(item, source)
        for letter in (letter for key in keys for letter in open_letters(config, state).about(key, LISTED)):
            lines.append(f'"{letter.failed_id}" failed in {letter.step} at {letter.failed_at}: {letter.reason}')
    if not lines:
        click.echo(printable(f'Nothing is recorded of "{subject}".'))
        if any(source.summary.run for source in sources):
            click.echo("It was never published, or was filtered out, or has been deleted.")
        else:
            click.echo("It is no dead letter. To remember more than failures, give its connector `sync {}`.")
        sys.exit(1)
    click.echo("\n".join(printable(config.scrub(line)) for line in lines))


def _tell_of_item(item: ItemStory, source: Ledger) -> Iterator[str]:
    yield f'{name_item(item.key)}, an item of connector "{source.connector}"'
    yield f"  last read: {item.when}, with {plural(item.row.documents, 'document')}"
    if item.row.missed:
        yield f"  missing from the last {plural(item.row.missed, 'run')}"
    elif item.row.version is None:
        yield "  the next run reads it again"
    for story in item.documents:
        yield from (f"  {line}" for line in _tell_of_document(story, None))
    if len(item.documents) == LISTED < item.row.documents:
        yield "  ... and more"


def _tell_of_document(story: DocumentStory, source: Ledger | None) -> Iterator[str]:
    origin = (
        ""
        if source is None
        else f' of connector "{source.connector}"' + (f", from {name_item(story.item)}" if story.item else "")
    )
    yield f'document "{story.id}"{origin}'
    outcome = _OUTCOMES.get(story.outcome) or ("indexed" if story.outputs else "dropped by the pipeline")
    yield f"  {story.when}: {outcome}"
    if story.outputs:
        names = [each.id if each.target is None else f"{each.id} in {each.target}" for each in story.outputs]
        names += ["..."] if story.output_count > len(names) else []
        yield f"  {plural(story.output_count, 'output')}: {', '.join(names)}"
    if story.is_shared:
        yield "  it shares an id with another document, so every run processes it"
    if story.is_outdated:
        yield "  the pipeline or the index has changed since, so the next run processes it"
