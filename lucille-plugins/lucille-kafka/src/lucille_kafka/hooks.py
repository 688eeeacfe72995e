"""What the plugin adds to every `lucille` command. Kafka's client is not imported here."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lucille import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def lucille_commands() -> "list[click.Command]":
    from lucille_kafka.commands import COMMANDS

    return COMMANDS


@hookimpl
def lucille_check_config(config: Mapping[str, Any]) -> None:
    if config.get("kafka") is not None:
        from lucille_kafka.options import KafkaOptions

        KafkaOptions.of(config)
