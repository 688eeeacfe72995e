"""The names of elements and attributes, as expat reports them."""

from functools import lru_cache

TAG = r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>"""
"""A regex for one tag, whose attributes may hold `>`."""
SEPARATOR = "\x01"
"""Stands between the parts of a name. No XML can hold it."""


def split_name(name: str) -> tuple[str, str, str]:
    """The namespace, the local name and the prefix, each empty where there is none."""
    uri, local, prefix, *_ = [*name.split(SEPARATOR), ""] if SEPARATOR in name else ["", name, ""]
    return uri, local, prefix


@lru_cache(maxsize=1024)
def written_name(name: str) -> str:
    """`title` or `dc:title`, as in the file."""
    _, local, prefix = split_name(name)
    return f"{prefix}:{local}" if prefix else local
