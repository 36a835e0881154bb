"""Install a conda-forge package with no conda present: `python conda.py PREFIX SPEC DESCRIPTION`.

A script, so that it can be interrupted, and so that set-up can run it on Python 3.11 to fetch a newer one.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, spec: str, description: str) -> None:
    downloads = Path(f"{prefix}.download")  # on the same disk, so that files are linked and not copied
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted installation left
    packages = await rattler.solve(
        [os.environ.get("CELLGROW_CHANNEL") or "conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(package.size or 0 for package in packages) / 1e6
    print(f"Downloading {description} from conda-forge ({megabytes:.0f} MB, once) into {prefix}", flush=True)
    await rattler.install(packages, prefix, cache_dir=downloads, show_progress=False)
    shutil.rmtree(downloads, ignore_errors=True)


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), *sys.argv[2:]))
    except Exception as error:  # noqa: BLE001 (rattler's errors have no common base)
        sys.exit(str(error))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
