"""`--external` and `--distributed`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from lucille.plugins.registry import find_class
from lucille.runtime.scheduling.scheduler import LocalTransport
from lucille.runtime.transport import Transport


def takes_transport(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the two flags to a command, which gets the class that they choose as its argument `transport`."""

    @click.option("--external", is_flag=True, help="Goes through Kafka, with the workers and the indexer in this run.")
    @click.option("--distributed", is_flag=True, help="Goes through Kafka, to workers and indexers that run elsewhere.")
    @functools.wraps(command)
    def with_transport(external: bool, distributed: bool, **others: Any) -> Any:
        if external and distributed:
            raise click.UsageError("Give --external or --distributed, not both")
        name = "external" if external else "distributed" if distributed else None
        return command(transport=find_class(Transport, name) if name else LocalTransport, **others)

    return with_transport
