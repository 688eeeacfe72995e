"""The seam for a transport. Provisional: a plugin that builds on this pins the core's version.

A transport carries a run's batches. A plugin can also run lanes of its own, by giving a `LocalTransport` a `LaneSpec`.
"""

from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.logs import set_up_logging
from lucille.cli.signals import StopSignals
from lucille.components.deletion import Deletion
from lucille.components.problems import beneath, did_you_mean
from lucille.config.blocks import PublisherOptions, available_cores
from lucille.config.hocon.properties import read_properties
from lucille.config.loading import load_run_config
from lucille.config.run_config import RunConfig
from lucille.errors import describe_error
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment
from lucille.plugins.hooks import HookCaller
from lucille.runtime.indexing.operations import deletes_by_field, is_deletion
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.scheduler import LocalTransport
from lucille.runtime.protocol.batch import POSITION_BITS, Batch, Fault, Output, Receipt, Versioned
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Claims
from lucille.runtime.transport import Listener, Transport

__all__ = [
    "POSITION_BITS",
    "Batch",
    "Blueprint",
    "Claims",
    "ConfigArgument",
    "Deletion",
    "Environment",
    "Fault",
    "HookCaller",
    "IndexerThread",
    "LaneSpec",
    "Listener",
    "LocalTransport",
    "Output",
    "PublisherOptions",
    "Receipt",
    "RunConfig",
    "StopSignals",
    "Transport",
    "Versioned",
    "available_cores",
    "beneath",
    "deletes_by_field",
    "describe_error",
    "did_you_mean",
    "is_deletion",
    "load_run_config",
    "read_properties",
    "set_up_logging",
    "takes_config",
]
