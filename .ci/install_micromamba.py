"""Installs conda-forge's micromamba into a folder, as `FOLDER/bin/micromamba`. It needs py-rattler, conda's library."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        cache = Path(name)
        packages = await rattler.solve(
            ["conda-forge"],
            ["micromamba>=2"],
            gateway=rattler.Gateway(cache_dir=cache / "listings"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, folder, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1])))
