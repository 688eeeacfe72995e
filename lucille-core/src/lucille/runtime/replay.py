"""Dead letters, read back and published again."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from pydantic import InstanceOf

from lucille.components.connector import Connector, Publisher
from lucille.components.deletion import Deletion
from lucille.components.tracking import Tracking
from lucille.config.run_config import ConnectorConfig, RunConfig
from lucille.document import SKIPPED, Document
from lucille.plugins.context import Blueprint
from lucille.results import RunResult
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions, open_letters, open_state
from lucille.state.dead_letters import DeadLetters
from lucille.state.store import JobState


def state_of(config: RunConfig) -> closing[JobState]:
    sends = config.environment.indexing.send_enabled
    return closing(open_state(config, config.indexer.build(config.environment) if sends else None))


@contextmanager
def dead_letters_of(config: RunConfig) -> Iterator[DeadLetters]:
    with state_of(config) as state:
        yield open_letters(config, state)


class _Replay(Connector):
    """A connector that publishes another connector's dead letters, and takes its place in the ledger."""

    letters: DeadLetters
    original: InstanceOf[Connector]

    def tracking(self) -> Tracking | None:
        return self.original.tracking()

    def inherited_fields(self) -> Sequence[str]:
        return self.original.inherited_fields()

    def execute(self, publisher: Publisher) -> None:
        for letter in self.letters.read(self.name):
            if letter.document is None:
                continue
            self.original.before_replay(letter.document, letter.item)
            if letter.item is None:
                _send(letter.document, publisher)
                continue
            with publisher.item(letter.item):
                publisher.keep(letter.item)  # This is only a part of it.
                _send(letter.document, publisher)


def _send(doc: Document, publisher: Publisher) -> None:
    if isinstance(doc.get(SKIPPED), Deletion):
        publisher.delete(doc.id)
    else:
        publisher.publish(doc)


def _stand_in(connector: ConnectorConfig, config: RunConfig, letters: DeadLetters) -> Blueprint[Connector]:
    original = connector.blueprint.build(config.environment, name=connector.name)
    replay = _Replay(
        name=connector.name,
        pipeline=original.pipeline,
        sync=original.sync,
        doc_id_prefix=original.doc_id_prefix,
        letters=letters,
        original=original,
    )
    return Blueprint(_Replay, instance=replay)


def replay_config(config: RunConfig, options: RunOptions) -> RunResult:
    """Sends the dead letters through today's pipelines. No connector of the config runs."""
    with dead_letters_of(config) as letters:
        counts = letters.count_replayable()
        connectors = [
            replace(each, blueprint=_stand_in(each, config, letters))
            for each in config.connectors
            if each.pipeline is not None and counts.get(each.name)
        ]
        return run_config(replace(config, connectors=connectors), replace(options, appending=True))
