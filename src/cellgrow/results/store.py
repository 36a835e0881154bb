"""Results as NetCDF files: written atomically, checked on opening, and refused with a reason."""

import errno
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import xarray as xr

from cellgrow.engine.progress import progress
from cellgrow.errors import CellgrowError, InputError
from cellgrow.files import replacing
from cellgrow.results.netcdf import write_netcdf

FORMAT_VERSION = 2

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_WHAT_RESULTS_ARE = "Results are the .nc files that `cellgrow sample` writes."

type Result = str | os.PathLike[str] | xr.DataTree


class DamagedError(InputError):
    """A result that cannot be read in full, and so may be replaced."""


def write_result(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Save a result. Whoever has the old file open keeps it whole, and so does a failed write."""
    tree = tree.copy()
    tree.attrs["cellgrow_format"] = FORMAT_VERSION
    with progress(f"saving {Path(path).name}", tree.nbytes) as advance, replacing(Path(path)) as partial:
        write_netcdf(tree, partial, advance)


def open_result(result: Result) -> xr.DataTree:
    """Open a result, after testing its checksums. Arrays take memory only once they are used.

    Parameters
    ----------
    result : path or DataTree
        A file that `sample_files` wrote. A tree is passed through.

    Returns
    -------
    xarray.DataTree
        In ArviZ's layout. It reads from the file; `.load()` makes it independent of that.

    Examples
    --------
    >>> fit = cellgrow.open_result("results/cells_exponential.nc")
    >>> fit["posterior"]["pop_k"].mean()
    """
    if isinstance(result, xr.DataTree):
        return result
    path = Path(result)
    with _opened(path) as (file, options):
        _test_checksums(file, path)
        # With its lock, xarray shares one handle per path, and would show a replaced file's old contents.
        tree = xr.open_datatree(
            path,
            engine="h5netcdf",
            lock=False,
            decode_times=False,
            decode_timedelta=False,
            driver_kwds=options,
        )
    tree.encoding["source"] = str(path)
    return tree


def stored_attributes(path: Path) -> dict[str, Any] | None:
    """A result's own attributes, quickly; None if there is no file, or too little of one.

    Raises InputError for a file that is not a result, or that cannot be read just now.
    """
    if not path.exists():
        return None
    try:
        with _opened(path) as (file, _):
            return {name: _plain(value) for name, value in file.attrs.items()}
    except DamagedError:
        return None


def is_whole(path: Path) -> bool:
    try:
        with _opened(path) as (file, _):
            _test_checksums(file, path)
    except DamagedError:
        return False
    return True


def _plain(value: Any) -> Any:
    """NetCDF stores a number as an array of one, and "" as no value at all."""
    if isinstance(value, h5py.Empty):
        return ""
    value = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@contextmanager
def _opened(path: Path) -> Iterator[tuple[h5py.File, dict[str, bool]]]:
    """The file and h5py's options for it, once it is known to be a result that this version reads."""
    try:
        with path.open("rb") as raw:
            start, options = raw.read(len(_HDF5_SIGNATURE)), _lock_options(raw, path)
    except OSError as error:
        raise InputError(f"Cannot open the result {path}: {error.strerror}.", _WHAT_RESULTS_ARE) from error
    foreign = InputError(
        f"{path} is not a cellgrow result.", f"{_WHAT_RESULTS_ARE} To write one here, move this file away."
    )
    if not _HDF5_SIGNATURE.startswith(start.rstrip(b"\0")):  # a crash can leave a file empty, or zeroed
        raise foreign
    with _explaining_failure(path), h5py.File(path, **options) as file:
        if "cellgrow_format" not in file.attrs:
            raise foreign
        if (version := _plain(file.attrs["cellgrow_format"])) > FORMAT_VERSION:
            raise InputError(
                f"{path} is in result format {version}; this cellgrow reads format {FORMAT_VERSION}.",
                "Upgrade cellgrow.",
            )
        json.loads(_plain(file.attrs.get("provenance", "{}")))  # long text has no checksum
        yield file, options


def _lock_options(raw: BinaryIO, path: Path) -> dict[str, bool]:
    """Try the lock that HDF5 would take. Results are never written in place, so they can do without it."""
    try:
        fcntl.flock(raw, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(
            f"{path} is locked: a program has it open for writing.", "Close it there, and try again."
        ) from None
    except OSError:  # as on NFS without its lock service
        return {"locking": False}
    return {}  # HDF5 refuses to open one file in two ways, and ArviZ may have it open in the usual one


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except (CellgrowError, MemoryError, InterruptedError):
        raise
    except Exception as error:  # HDF5 reports damage under many names
        # An error number comes from the system, not from the content, unless that pointed beyond any file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL, errno.EOVERFLOW):
            raise InputError(
                f"Cannot read {path}: {os.strerror(error.errno or 0)}.",
                "The fault is the disk's or the network's, and the file may be whole. Try again.",
            ) from error
        raise DamagedError(
            f"{path} is damaged and cannot be read ({error}).", "Fit it again with `cellgrow sample`."
        ) from error


def _test_checksums(file: h5py.File, path: Path) -> None:
    """Read everything once, a chunk at a time, so that damage is met here and not in some later sum."""
    with progress(f"checking {path.name}", path.stat().st_size) as advance:

        def read(_name: str, item: h5py.Group | h5py.Dataset) -> None:
            dict(item.attrs)
            if isinstance(item, h5py.Dataset) and item.size:
                for part in item.iter_chunks() if item.chunks else [()]:
                    item[part]
                advance(item.id.get_storage_size())

        file.visititems(read)
