"""The seam for a server that keeps configs and runs them. Provisional: a plugin on it pins the core's version."""

from lucille.cli.logs import set_up_logging
from lucille.components.description import SettingDescription, describe
from lucille.config.run_config import RunConfig
from lucille.config.stored import StoredConfig
from lucille.plugins.registry import JAVA_PACKAGE, loadable
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions

__all__ = [
    "JAVA_PACKAGE",
    "RunConfig",
    "RunOptions",
    "SettingDescription",
    "StoredConfig",
    "describe",
    "loadable",
    "run_config",
    "set_up_logging",
]
