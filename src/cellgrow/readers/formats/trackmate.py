"""TrackMate's spots and edges tables. TRACK_ID is a whole tree, so cells come from the edges."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cellgrow.config import as_list
from cellgrow.errors import InputError
from cellgrow.readers.files import find_files, read_file
from cellgrow.readers.formats.protocol import UNTRACKED, Format, Keys, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.tables import open_sheets
from cellgrow.readers.units import FRAME

EDGE_ENDS = ("SPOT_SOURCE_ID", "SPOT_TARGET_ID")
_SEMI_AXES = ("ELLIPSE_MAJOR", "ELLIPSE_MINOR")
_KIND = re.compile(r"(all)?_?spots|edges|links", re.I)


def recognises(sheet: Sheet) -> bool:
    return sheet.has("ID", "POSITION_X", "FRAME") and bool(sheet.present("TRACK_ID", "QUALITY", "RADIUS"))


def read(sheet: Sheet, request: Request) -> Tracked:
    name = _edges_file(request)
    if name is not None:
        edges = open_sheets(read_file(name, request.folder, request.checksums), name, EDGE_ENDS)[0]
        return linked(sheet, edges, request)
    if not sheet.has("TRACK_ID") or sheet.take(labels=["TRACK_ID", "FRAME"]).dropna().duplicated().any():
        raise InputError(
            f"{sheet.name}: these TrackMate tracks branch, and no table of edges was found beside them.",
            "Export the edges too, and name the file as edges under [data].",
        )
    tracks = sheet.take(labels=["TRACK_ID", "FRAME"])[["TRACK_ID"]].fillna(UNTRACKED)
    return spots_table(sheet.with_columns(tracks), {"cell": ["TRACK_ID"]}, request)


def linked(sheet: Sheet, edges: Sheet, request: Request) -> Tracked:
    time = "FRAME" if sheet.has("FRAME") else request.data.time or "POSITION_T"
    spots = sheet.take([time], ["ID"])
    predecessor = predecessors(spots["ID"], spots[time], edges.take(labels=EDGE_ENDS), sheet, edges.name)
    sheet = sheet.with_columns(predecessor.to_frame("predecessor"))
    return spots_table(sheet, {"id": ["ID"], "predecessor": ["predecessor"]}, request)


def predecessors(spot: pd.Series, time: pd.Series, ends: pd.DataFrame, sheet: Sheet, name: str) -> pd.Series:
    """For each spot, the id of the one that it comes from. A spot that two merge into has none."""
    if (twice := spot.duplicated() & spot.notna()).any():
        raise InputError(
            f"{sheet.name}, {sheet.row_word} {twice.idxmax()}: spot {spot[twice.idxmax()]} occurs twice.",
            "Export the spots again.",
        )
    row = pd.Series(np.arange(len(spot)), spot)[spot.notna().to_numpy()]
    found = np.array([row.reindex(ends[end]).to_numpy() for end in EDGE_ENDS], dtype=float)
    if (lost := np.isnan(found).any(axis=0)).any():
        raise InputError(
            f"{name}, line {ends.index[lost.argmax()]}: this edge joins a spot that is not among the spots "
            f"of {sheet.name} ({lost.sum():,} of {len(lost):,} edges do).",
            "Export both tables from the same TrackMate session, and name them alike.",
        )
    source, target = found.astype(int)
    backward = time.to_numpy()[source] > time.to_numpy()[target]  # links drawn by hand may point either way
    source, target = np.unique(np.where(backward, [target, source], [source, target]), axis=1)
    alone = np.bincount(target, minlength=len(spot))[target] == 1
    before = np.full(len(spot), None, dtype=object)
    before[target[alone]] = spot.to_numpy()[source[alone]]
    return pd.Series(before, spot.index)


def spots_table(sheet: Sheet, keys: Keys, request: Request) -> Tracked:
    data = request.data
    times = sheet.present("POSITION_T", "FRAME")
    if len(times) == 2 and sheet.units[sheet.matches("POSITION_T")[0]] in ("", "sec"):
        both = sheet.take(times)
        # One second a frame is ImageJ's default for an image that lost its calibration.
        if (both[times[0]] == both[times[1]]).all():
            sheet = sheet.with_units({"POSITION_T": FRAME})
    for axis in sheet.present(*_SEMI_AXES):
        if data.size is not None and sheet.matches(data.size) == sheet.matches(axis):
            if data.size_scale is None:
                sheet = sheet.with_columns(2 * sheet.take([axis], ["ID"])[[axis]])
            outcome = "so it was doubled" if data.size_scale is None else "which size_scale must allow for"
            request.notes.append(f"TrackMate's {axis} is half the ellipse's axis, {outcome}.")
    sizes = sheet.present("AREA", "VOLUME", "ELLIPSE_MAJOR", "PERIMETER", "RADIUS")
    return Tracked(sheet.with_units({"FRAME": FRAME}), keys | {"time": list(times[:1])}, sizes)


def _movie(name: str | Path) -> tuple[Path, str]:
    """What a movie's spots and edges files have in common."""
    return Path(name).parent, _KIND.sub("", Path(name).stem).casefold().strip(" _-")


def spot_files(names: list[str], notes: list[str]) -> list[str]:
    """Without each file of all spots that repeats a file of the tracked ones."""
    repeats = [name for name in names if "allspots" in name.casefold()]
    if repeats:
        tracked = {_movie(name) for name in names if "spots" in name.casefold() and name not in repeats}
        repeats = [name for name in repeats if _movie(name) in tracked]
    notes += [f"{name} repeats the spots of another file, and was not read." for name in repeats]
    return [name for name in names if name not in repeats]


def _edges_file(request: Request) -> str | None:
    """The edges that are named like these spots; failing that, those listed in the same place."""
    folder, movie = _movie(request.file)
    if request.data.edges is None:
        beside = [folder / path.name for path in sorted((request.folder / folder).iterdir())]
        named = [path for path in beside if re.search("edges|links", path.stem, re.I)]
        alike = [path for path in named if path != request.file and _movie(path) == (folder, movie)]
        return str(alike[0]) if alike and request.files else None
    files = find_files(as_list(request.data.edges), request.folder)
    alike_names = [name for name in files if _movie(name)[1] == movie]
    alike_names = [name for name in alike_names if _movie(name)[0] == folder] or alike_names
    if len(alike_names) == 1:
        return alike_names[0]
    if len(files) != max(len(request.files), 1):
        raise InputError(
            f"{request.file}: none of the {len(files)} edges files is named like it.",
            "Name them alike, or list one edges file for each spots file, in the same order.",
        )
    spots = [Path(name) for name in request.files]
    return files[spots.index(request.file) if request.file in spots else 0]


FORMAT = Format("trackmate", "TrackMate", recognises, read)
