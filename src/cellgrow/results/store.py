"""Results as NetCDF files: written atomically, read lazily, and refused with a reason."""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr
from xarray.backends import BackendArray, H5NetCDFStore
from xarray.core import indexing

from cellgrow.errors import CellgrowError, InputError
from cellgrow.files import replacing

FORMAT_VERSION = 2

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_CHUNK_BYTES = 1 << 20
_SAMPLE_VALUES = 8192
_WORTHWHILE_RATIO = 0.6  # draws shrink by a fifth at most, at ten times the cost of writing them

type Result = str | os.PathLike[str] | xr.DataTree


class DamagedError(InputError):
    """A result that cannot be read in full, and so may be replaced."""


def write_result(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Save a result. Whoever has the old file open keeps it whole, and so does a failed write.

    This takes as much memory again as the file is large.
    """
    tree = tree.copy()
    tree.attrs["cellgrow_format"] = FORMAT_VERSION
    image = io.BytesIO()  # HDF5 crashes the process if the disk fills under it, so it never sees the disk
    with h5netcdf.File(image, "w") as file:
        for node in tree.subtree:
            group = node.to_dataset(inherit=False)
            store = H5NetCDFStore(file, node.path, mode="w")
            group.dump_to_store(store, encoding={name: _encoding(v) for name, v in group.variables.items()})
    with replacing(Path(path)) as partial:
        partial.write_bytes(image.getbuffer())


def open_result(result: Result) -> xr.DataTree:
    """A result whose arrays are read when used. A tree is passed through."""
    if isinstance(result, xr.DataTree):
        return result
    path = Path(result)
    with _opened(path):
        # A handle of our own: xarray shares one per path, and would show a replaced file's old contents.
        file = h5netcdf.File(path, "r", decode_vlen_strings=True)
        groups = {name: _lazy_group(file, name, path) for name in ("/", *file.groups)}
    tree = xr.DataTree.from_dict(groups)
    tree.encoding["source"] = str(path)
    tree.set_close(_Closer(file))
    return tree


def stored_fingerprint(path: str | os.PathLike[str]) -> str | None:
    """The fingerprint of a whole result; None if there is no file or a damaged one.

    Raises InputError for a file that is not ours to overwrite.
    """
    if not Path(path).exists():
        return None
    try:
        with _opened(Path(path)) as file:
            file.visititems(_verify)
            return file.attrs.get("fingerprint")
    except DamagedError:
        return None


def _encoding(variable: xr.Variable) -> dict[str, Any]:
    """Checksummed chunks that span all but the last dimension, compressed if a sample says it pays."""
    if variable.dtype.kind not in "biuf" or not variable.ndim or not variable.size:
        return {}
    *leading, last = variable.shape
    width = int(np.clip(_CHUNK_BYTES * last // variable.nbytes, 1, last))
    encoding: dict[str, Any] = {"chunksizes": (*leading, width), "fletcher32": True}
    sample = variable.values[..., :width].flat[:_SAMPLE_VALUES]
    shuffled = sample.view(np.uint8).reshape(len(sample), -1).T.tobytes()
    if len(zlib.compress(shuffled, 1)) < _WORTHWHILE_RATIO * len(shuffled):
        encoding |= {"zlib": True, "complevel": 1, "shuffle": True}
    return encoding


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (CellgrowError, MemoryError):
        raise
    except Exception as error:  # HDF5 reports damage under many names
        raise DamagedError(
            f"{path} is damaged and cannot be read ({error}).", "Fit it again with `cellgrow sample`."
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    """The file, once it is known to be a result in a format that this version reads."""
    try:
        with path.open("rb") as raw:
            start = raw.read(len(_HDF5_SIGNATURE))
    except OSError as error:
        raise InputError(
            f"Cannot open the result {path}: {error.strerror}.",
            "Results are the .nc files that `cellgrow sample` writes.",
        ) from error
    foreign = InputError(
        f"{path} is not a cellgrow result.",
        "Results are the .nc files that `cellgrow sample` writes. To write one here, move this file away.",
    )
    if not _HDF5_SIGNATURE.startswith(start.rstrip(b"\0")):  # a crash can leave a file empty, or zeroed
        raise foreign
    with _reading(path), h5py.File(path) as file:
        if "cellgrow_format" not in file.attrs:
            raise foreign
        if (version := np.asarray(file.attrs["cellgrow_format"]).item()) > FORMAT_VERSION:
            raise InputError(
                f"{path} is in result format {version}; this cellgrow reads format {FORMAT_VERSION}.",
                "Upgrade cellgrow.",
            )
        yield file


def _verify(_name: str, item: h5py.Group | h5py.Dataset) -> None:
    """Read everything, so that HDF5 tests its checksums."""
    dict(item.attrs)
    if isinstance(item, h5py.Dataset) and item.size:
        for part in item.iter_chunks() if item.chunks else [()]:
            item[part]


class _Closer:
    """Closes a tree's file, and leaves the tree picklable."""

    def __init__(self, file: h5netcdf.File) -> None:
        self.file = file

    def __call__(self) -> None:
        self.file.close()

    def __reduce__(self) -> tuple:
        return type(None), ()


class _GuardedArray(BackendArray):
    """An array on disk that turns a failed read, whenever it comes, into our error."""

    def __init__(self, variable: xr.Variable, path: Path) -> None:
        self.variable, self.path = variable, path
        self.shape, self.dtype = variable.shape, variable.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def __reduce__(self) -> tuple:
        """An open file can be neither pickled nor deep-copied, but its values can."""
        return _GuardedArray, (xr.Variable(self.variable.dims, self._read(())), self.path)

    def _read(self, key: tuple) -> np.ndarray:
        part = self.variable[key]
        with _reading(self.path):
            return part.values


def _lazy_group(file: h5netcdf.File, name: str, path: Path) -> xr.Dataset:
    group = xr.open_dataset(H5NetCDFStore(file, name, mode="r"), cache=False, decode_times=False)
    guarded = group.copy()
    for key, variable in group.variables.items():
        if key not in group.indexes:
            lazy: Any = indexing.LazilyIndexedArray(_GuardedArray(variable, path))
            guarded.variables[key].data = indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))
    return guarded
