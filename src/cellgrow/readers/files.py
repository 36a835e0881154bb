"""Finding the files that a config names, and naming them briefly."""

import glob
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from cellgrow.config import nearest_names
from cellgrow.errors import InputError
from cellgrow.readers.values import natural_key

MAX_BYTES = 4_000_000_000


def find_files(patterns: Sequence[str], folder: Path) -> list[str]:
    """The files that names and patterns stand for, relative to `folder` unless given in full."""
    found: dict[Path, str] = {}
    for pattern in patterns:
        pattern = str(Path(pattern).expanduser()) if pattern.startswith("~/") else pattern
        names = [pattern]
        if not os.path.lexists(folder / pattern):
            names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
            names = [name for name in names if not Path(name).name.startswith("~$")]  # Excel's lock files
        files = [name for name in sorted(names, key=natural_key) if (folder / name).is_file()]
        if not files:
            beside = (folder / pattern).parent
            remedy = f"Paths are relative to {folder.resolve()}."
            if names:
                remedy = f"For the files in a folder, write a pattern such as {pattern.rstrip('/')}/*.csv."
            elif os.path.isdir(beside) and (others := sorted(glob.glob("*", root_dir=beside))):  # noqa: PTH112, PTH207
                remedy += " " + nearest_names(Path(pattern).name, others)
            raise InputError(f"No file matches {pattern!r}.", remedy)
        for name in files:
            found.setdefault((folder / name).resolve(), name)
    if sum(path.stat().st_size for path in found) > MAX_BYTES:
        raise InputError(
            f"{patterns[0]}: over {MAX_BYTES / 1e9:g} GB, the most that one config may read.",
            "Export only the columns that are needed, or fit the conditions separately.",
        )
    return list(found.values())


def read_file(
    name: str, folder: Path, checksums: dict[str, str], owners: dict[str, str] | None = None
) -> bytes:
    """A file's content, whose checksum is noted. `owners` has the names of earlier files by checksum."""
    try:
        content = (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}).", "Check its permissions.") from None
    digest = hashlib.sha256(content).hexdigest()
    if owners is not None and content.strip() and (twin := owners.setdefault(digest, name)) != name:
        raise InputError(f"{name} is a copy of {twin}, so its cells would count twice.", "Leave one out.")
    checksums[name] = digest
    return content


def short_labels(paths: list[Path], stems: bool = False) -> list[str]:
    """The fewest trailing parts of each path that tell them apart."""
    bare = [path.with_suffix("") for path in paths] if stems else paths
    bare = bare if len(set(bare)) == len(set(paths)) else paths
    depth = 1
    while len({path.parts[-depth:] for path in bare}) < len(set(bare)):
        depth += 1
    return ["/".join(path.parts[-depth:]) for path in bare]
