"""Real servers for tests, installed once into a cache and run on loopback.

Each public module here holds a `Server` of the same name, and pytest offers it as a session fixture: `solr.py` holds
`Solr`, which is `solr_server`. For other options, or a server of your own, use the class: `with Solr(cloud=False)`.
"""

from lucille_testing.servers._install import (
    cache_folder,
    conda_install,
    maven_artifact,
    maven_jars,
    needs,
    npm_install,
    require_tool,
    unavailable,
    unzip,
)
from lucille_testing.servers._server import Server

__all__ = [
    "Server",
    "cache_folder",
    "conda_install",
    "maven_artifact",
    "maven_jars",
    "needs",
    "npm_install",
    "require_tool",
    "unavailable",
    "unzip",
]
