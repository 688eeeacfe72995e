"""Where `classpath:` names are looked up, in place of Java's class path."""

import os
from pathlib import Path


def find_resource(name: str, config_folder: Path | None) -> Path | None:
    """The file that a `classpath:` name stands for, or None.

    It looks beside the config file, then in the working directory, then in the folders of LUCILLE_CLASSPATH.
    """
    extra = [Path(folder) for folder in os.environ.get("LUCILLE_CLASSPATH", "").split(os.pathsep) if folder]
    candidates = (folder / name.lstrip("/") for folder in (config_folder, Path(), *extra) if folder is not None)
    return next((path for path in candidates if path.exists()), None)
