"""Tells a command that it has the process to itself."""

OWN_PROCESS = object()
"""Click's `obj` under the `lucille` program. A command that is called inside another program must not fork."""
