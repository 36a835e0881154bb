"""SuperSegger's clist.mat, in which data3D is cell × variable × frame and data has a row for each cell."""

import io
from typing import Any

import numpy as np
import pandas as pd

from cellgrow.errors import InputError, SetupError
from cellgrow.readers.formats.protocol import Format, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.tables import frame_sheet
from cellgrow.readers.units import FRAME
from cellgrow.resources import available_memory

_TIME = "Time (Frames)"


def open_file(content: bytes, name: str) -> Sheet | None:
    if not content.startswith(b"MATLAB "):
        return None
    clist = _load(content, name)
    if np.size(clist.get("data3d", [])) == 0 or not {"def3d", "def", "data"} <= clist.keys():
        raise InputError(
            f"{name}: no data3D, so no sizes frame by frame.",
            "Of MATLAB's files, only SuperSegger's clist.mat is read. Save other data as CSV.",
        )
    names, per_cell = ([str(text).strip() for text in clist[key]] for key in ("def3d", "def"))
    cells = pd.DataFrame(np.atleast_2d(clist["data"]), columns=per_cell)
    series = clist["data3d"].reshape(len(cells), len(names), -1)
    cell, frame = np.nonzero(np.isfinite(series[:, 1:4]).any(axis=1))
    table = pd.DataFrame(series[cell, :, frame], columns=names)
    table = table.loc[:, table.notna().any() & ~table.columns.duplicated()]
    if _TIME not in table:
        table[_TIME] = frame + 1.0
    for column in ("Cell ID", "Mother ID"):
        if column not in cells:
            raise InputError(f"{name}: no {column!r} in def.", "Make the clist again with SuperSegger.")
        table[column] = cells[column].to_numpy()[cell]
    return frame_sheet(table, name)


def _load(content: bytes, name: str) -> dict[str, Any]:
    import zlib

    from scipy.io.matlab import MatReadError, loadmat, whosmat

    try:
        needed = 2 * 8 * sum(float(np.prod(shape)) for _, shape, _ in whosmat(io.BytesIO(content)))
        if needed > available_memory():
            raise SetupError(
                f"{name}: unpacking it needs {needed / 1e9:.1f} GB of memory.", "Gate the clist first."
            )
        variables = loadmat(io.BytesIO(content), simplify_cells=True)
    except (MatReadError, NotImplementedError, OSError, TypeError, ValueError, zlib.error):
        raise InputError(
            f"{name}: cannot read this MATLAB file.", "Save it again in MATLAB with the option -v7."
        ) from None
    if isinstance(variables.get("clist"), dict):
        variables = variables["clist"]
    return {key.casefold(): value for key, value in variables.items()}


def read(sheet: Sheet, request: Request) -> Tracked:
    sizes = sheet.present("Long axis (L)", "Long axis", "Area")
    units = {name: "px²" if name == "Area" else "px" for name in sizes} | {_TIME: FRAME}
    return Tracked(
        sheet.with_units(units), {"time": [_TIME], "track": ["Cell ID"], "parent": ["Mother ID"]}, sizes
    )


FORMAT = Format("supersegger", "SuperSegger", lambda sheet: False, read, open_file)
