"""Fetch the published data sets, which cannot be shipped: `python -m cellgrow.download DEST [FROM]`."""

import hashlib
import http.client
import logging
import sys
import urllib.request
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from cellgrow.errors import InputError, SetupError
from cellgrow.files import replacing

SERVER = "https://raw.githubusercontent.com/"
_SEGMENTED = "atisor73/caulobacter/26a4ec49b92df23a12e02ea14ab5d64c17125aa8/datasets_csv"
# Each file's path on the server, and its SHA-256.
FILES = {
    "justinbois/bootcamp/ab0e46857f8cea378eea64db1732bddb62c237ed/data/c_elegans_egg_xa.csv": (
        "e5dd178e75c19c3aa5c8c6264a4bb28958bca4a48eafd21029322efae0623026"
    ),
    "PLoizidou/9.2_website/4458cc79b706026071072de815d0b1500d7cebaf/datasets/"
    "caulobacter_growth_events.csv": "32f60de7974400e2792cb2459bedd12746f271ab22d117200b3ad9e0cbf93bb9",
    f"{_SEGMENTED}/bacterium_1.csv": "10c53846027f38eb61cf9b1464446a488cfab504630dc1c9bf2901867f22201d",
    f"{_SEGMENTED}/bacterium_2.csv": "bf7f6f6d1e2b6c35d7fba4dfb587bd2e427ba08b8c8275061aca20e4c3120387",
}
_LARGEST_BYTES = 1_000_000  # the largest has 285 kB
log = logging.getLogger("cellgrow")


def fetch(
    destination: Path, tree: Path | None = None, server: str = SERVER, files: Mapping[str, str] = FILES
) -> None:
    """Put verified copies of the files in `destination`, from the server or from anywhere under `tree`."""
    for remote, checksum in files.items():
        target = destination / PurePosixPath(remote).name
        if target.is_file() and _sha256(target.read_bytes()) == checksum:
            log.info(f"{target} is in place")
            continue
        content = _find(tree, target.name, checksum) if tree else _download(server + remote, checksum)
        with replacing(target) as partial:
            partial.write_bytes(content)
        log.info(f"{target} {'copied' if tree else 'downloaded'} and verified")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _download(url: str, checksum: str) -> bytes:
    remedy = "Try again, or save the files by other means and run `make data FROM=folder`."
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read(_LARGEST_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise SetupError(f"Could not download {url}: {getattr(error, 'reason', error)}", remedy) from error
    if _sha256(content) != checksum:
        raise SetupError(f"{url} does not have the published file's checksum, and was not kept.", remedy)
    return content


def _find(tree: Path, name: str, checksum: str) -> bytes:
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder.", "Give FROM a folder that holds the published files.")
    small = [f for f in tree.rglob("*.[cC][sS][vV]") if f.is_file() and f.stat().st_size <= _LARGEST_BYTES]
    small.sort(key=lambda file: file.name != name)  # it may have been renamed
    for file in small:
        if _sha256(content := file.read_bytes()) == checksum:
            return content
    if small and small[0].name == name:
        raise InputError(
            f"{small[0]} does not have the published file's checksum.",
            "Use a copy that was not edited or saved again, or run `make data` to download one.",
        )
    raise InputError(f"There is no {name} under {tree}.", "Add it, or run `make data` to download it.")


if __name__ == "__main__":
    from cellgrow.cli import run

    def _command() -> int:
        destination, *tree = (Path(argument).expanduser() for argument in sys.argv[1:] if argument)
        fetch(destination, tree[0] if tree else None)
        return 0

    sys.exit(run(_command))
