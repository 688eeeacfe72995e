"""The internals that Lucille's own plugins and lucille-testing use, beyond the public API.

Any of these names may change in any release, so a plugin that imports one pins the core's version. They serve to:

- carry a run's batches elsewhere (`Transport`), or run lanes from a `LaneSpec`, as lucille-kafka does;
- keep configs and run them (`StoredConfig`, `run_config`), as lucille-api does;
- build one component, or watch a run from inside, as lucille-testing does.
"""

from lucille.builtin.connectors.file_connector import FileConnector
from lucille.builtin.connectors.handed_files import FileReference, HandedFile
from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.logs import set_up_logging
from lucille.cli.signals import StopSignals
from lucille.components.conditions import compile_conditions
from lucille.components.deletion import Deletion
from lucille.components.description import SettingDescription, describe
from lucille.components.event_loop import EventLoopThread
from lucille.components.problems import beneath, did_you_mean
from lucille.components.records import SplitContents
from lucille.components.stage import is_async
from lucille.config import hocon
from lucille.config.blocks import PublisherOptions
from lucille.config.hocon.properties import read_properties
from lucille.config.loading import ConfigLike, load_run_config, read_source
from lucille.config.run_config import RunConfig
from lucille.config.stored import StoredConfig
from lucille.config.validation import validate
from lucille.document import RUN_ID, SKIPPED
from lucille.errors import describe_error
from lucille.ingestion import IterableConnector, StageLike, ingestion_config
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment
from lucille.plugins.hooks import HookCaller
from lucille.plugins.registry import JAVA_PACKAGE, loadable
from lucille.runtime.indexing.operations import ALL_OPERATIONS, OperationBuilder, deletes_by_field, is_deletion
from lucille.runtime.indexing.retry import RetryingSender
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.split_reader import summarize
from lucille.runtime.protocol.batch import POSITION_BITS, Batch, Claim, Fault, Output, Receipt, Versioned
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.survey import FromSplit, Source, Survey, Surveyed, order_numbers
from lucille.runtime.run import run_config
from lucille.runtime.scheduling.scheduler import LocalTransport
from lucille.runtime.session import RunOptions, Session
from lucille.runtime.sync.base import Sync
from lucille.runtime.sync.mode import stale_children_of_stream
from lucille.runtime.transport import Listener, Transport
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address
from lucille.state.statements import Sql
from lucille.state.store import JobState, StateStore
from lucille.verification.plan import looking_at
from lucille.verification.verify import Finding, open_verifier

__all__ = [
    "ALL_OPERATIONS",
    "JAVA_PACKAGE",
    "POSITION_BITS",
    "RUN_ID",
    "SKIPPED",
    "Address",
    "Batch",
    "Blueprint",
    "Claim",
    "ConfigArgument",
    "ConfigLike",
    "Deletion",
    "Environment",
    "EventLoopThread",
    "Fault",
    "FileConnector",
    "FileReference",
    "Finding",
    "FromSplit",
    "HandedFile",
    "HookCaller",
    "IndexerThread",
    "IterableConnector",
    "JobState",
    "LaneSpec",
    "Ledger",
    "Listener",
    "LocalTransport",
    "OperationBuilder",
    "Output",
    "PublisherOptions",
    "Receipt",
    "RetryingSender",
    "RunConfig",
    "RunOptions",
    "Session",
    "SettingDescription",
    "Source",
    "SplitContents",
    "Sql",
    "StageLike",
    "StateStore",
    "StopSignals",
    "StoredConfig",
    "Survey",
    "Surveyed",
    "Sync",
    "Transport",
    "Versioned",
    "beneath",
    "compile_conditions",
    "deletes_by_field",
    "describe",
    "describe_error",
    "did_you_mean",
    "hocon",
    "ingestion_config",
    "is_async",
    "is_deletion",
    "load_run_config",
    "loadable",
    "looking_at",
    "open_verifier",
    "order_numbers",
    "read_properties",
    "read_source",
    "run_config",
    "set_up_logging",
    "stale_children_of_stream",
    "summarize",
    "takes_config",
    "validate",
]
