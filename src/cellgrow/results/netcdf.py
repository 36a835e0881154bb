"""Writing a tree as NetCDF, with checksums, and with little memory beyond the tree's own."""

import io
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import h5netcdf
import numpy as np
import xarray as xr
from xarray.backends import H5NetCDFStore

_CHUNK_BYTES = 1 << 20
_CHUNKS_PER_WRITE = 8
_SAMPLE_VALUES = 8192
_WORTHWHILE_RATIO = 0.6  # draws shrink by a fifth at most, at ten times the cost of writing them


def write_netcdf(tree: xr.DataTree, path: Path, advance: Callable[[int], None]) -> None:
    """Tells `advance` how many bytes of values it has taken. A full disk raises OSError."""
    with path.open("r+b", buffering=0) as disk, ThreadPoolExecutor(1) as pool:
        sink = _Sink(disk)
        # In a thread, where no Ctrl-C can land in one of the sink's writes and so fail it.
        pool.submit(_write_groups, tree, sink, advance).result()
    if sink.error:
        raise sink.error


def _write_groups(tree: xr.DataTree, sink: "_Sink", advance: Callable[[int], None]) -> None:
    with h5netcdf.File(sink, "w") as file:
        for node in tree.subtree:
            group = node.to_dataset(inherit=False)
            group.dump_to_store(
                H5NetCDFStore(file, node.path, mode="w"),
                writer=_SlabWriter(advance),
                encoding={name: _encoding(variable) for name, variable in group.variables.items()},
            )


def _chunk_width(values: np.ndarray | xr.Variable) -> int:
    return int(np.clip(_CHUNK_BYTES * values.shape[-1] // values.nbytes, 1, values.shape[-1]))


def _encoding(variable: xr.Variable) -> dict[str, Any]:
    """Checksummed chunks that span all but the last dimension, compressed if a sample says it pays."""
    if variable.dtype.kind not in "biuf" or not variable.ndim or not variable.size:
        return {}
    width = _chunk_width(variable)
    encoding: dict[str, Any] = {"chunksizes": (*variable.shape[:-1], width), "fletcher32": True}
    sample = variable[..., :width].values.flat[:_SAMPLE_VALUES]
    shuffled = sample.view(np.uint8).reshape(len(sample), -1).T.tobytes()
    if len(zlib.compress(shuffled, 1)) < _WORTHWHILE_RATIO * len(shuffled):
        encoding |= {"zlib": True, "complevel": 1, "shuffle": True}
    return encoding


class _SlabWriter:
    """Writes a few chunks at a time. Draws are transposed views, which h5py would copy whole."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self.advance = advance

    def add(self, source: Any, target: Any) -> None:
        source = np.asarray(source)
        if source.dtype.kind not in "biuf" or source.nbytes <= _CHUNK_BYTES:
            target[...] = source
            self.advance(source.nbytes)
            return
        step = _chunk_width(source) * _CHUNKS_PER_WRITE
        for start in range(0, source.shape[-1], step):
            part = (..., slice(start, min(start + step, source.shape[-1])))
            target[part] = source[part]
            self.advance(source[part].nbytes)


class _Sink:
    """A file whose writes never fail, because HDF5 crashes the process when one does.

    If the disk refuses, the error is kept and the rest goes to memory, so that HDF5 can finish.
    """

    def __init__(self, disk: BinaryIO) -> None:
        self.file = disk
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        count = len(rest)
        while rest:
            try:
                rest = rest[self.file.write(rest) :]
            except OSError as error:
                self._go_on_in_memory(error)
        return count

    def truncate(self, size: int) -> int:
        try:
            self.file.truncate(size)
        except OSError as error:
            self._go_on_in_memory(error)
        return size

    def _go_on_in_memory(self, error: OSError) -> None:
        position = self.file.tell()
        self.file.seek(0)
        self.error, self.file = error, io.BytesIO(self.file.read())
        self.file.seek(position)
