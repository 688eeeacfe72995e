"""Helpers for testing Lucille components and configs."""

from lucille_testing.components import attach_context, process, start_stage, stop_stage
from lucille_testing.history import Event, History
from lucille_testing.runs import run_config, run_connector, run_stages
from lucille_testing.sync_histories import play_sync_history

__all__ = [
    "Event",
    "History",
    "attach_context",
    "play_sync_history",
    "process",
    "run_config",
    "run_connector",
    "run_stages",
    "start_stage",
    "stop_stage",
]
