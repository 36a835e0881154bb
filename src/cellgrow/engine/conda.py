"""Install a conda-forge package with no conda present: `python conda.py PREFIX SPEC DESCRIPTION`.

A script, so that it can be interrupted, and so that set-up can run it on Python 3.11 to fetch a newer one.
"""

import asyncio
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import rattler

PATIENCE_SECONDS = 120


async def install(prefix: Path, spec: str, description: str) -> None:
    downloads = downloads_of(prefix)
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


async def install_unless_stalled(prefix: Path, spec: str, description: str) -> None:
    """A slow download may take as long as it needs, but not one that has stopped."""
    patience = float(os.environ.get("CELLGROW_DOWNLOAD_WAIT") or PATIENCE_SECONDS)
    installing = asyncio.create_task(install(prefix, spec, description))
    before = 0
    while not (await asyncio.wait([installing], timeout=patience))[0]:
        if (written := bytes_in(prefix) + bytes_in(downloads_of(prefix))) == before:
            raise TimeoutError(f"nothing has arrived for {patience:g} seconds.")
        before = written
    installing.result()


def downloads_of(prefix: Path) -> Path:
    return Path(f"{prefix}.download")  # on the same disk, so that files are linked and not copied


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # it has just been renamed
                total += Path(parent, name).lstat().st_size
    return total


if __name__ == "__main__":
    try:
        asyncio.run(install_unless_stalled(Path(sys.argv[1]), *sys.argv[2:]))
    except Exception as error:  # noqa: BLE001 (rattler's errors have no common base)
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
