"""What is kept between runs. Provisional: a plugin that builds on this pins the core's version."""

from lucille.state.statements import Sql
from lucille.state.store import StateStore

__all__ = ["Sql", "StateStore"]
