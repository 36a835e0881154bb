"""Trackers' own files. Each module holds one format, as `protocol.Format` describes."""

from dataclasses import replace

from cellgrow.config import nearest_names
from cellgrow.errors import InputError
from cellgrow.readers.formats import (
    acdc,
    bacmman,
    btrack,
    cellprofiler,
    delta,
    ilastik,
    molyso,
    moma,
    moma_legacy,
    supersegger,
    trackmate,
    trackmate_xml,
    ultrack,
    wide,
)
from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked
from cellgrow.readers.sheets import Sheet

__all__ = ["FORMATS", "WIDE", "Format", "Keys", "Request", "Tracked"]

WIDE = wide.FORMAT
_OWN_FILES = (trackmate_xml, moma_legacy, supersegger)
_TABLES = (trackmate, moma, delta, cellprofiler, acdc, bacmman, ilastik, btrack, ultrack, molyso, wide)
FORMATS: dict[str, Format] = {module.FORMAT.name: module.FORMAT for module in (*_OWN_FILES, *_TABLES)}


def named_format(name: str) -> Format:
    if name.casefold() not in FORMATS:
        raise InputError(f"[data] format = {name!r} is not known.", nearest_names(name, [*FORMATS, "table"]))
    return FORMATS[name.casefold()]


def open_tracker_file(content: bytes, name: str) -> Sheet | None:
    """The table in a tracker's own kind of file; None for any other file."""
    for found in FORMATS.values():
        if found.open and (sheet := found.open(content, name)):
            return replace(sheet, format=found.name)
    return None


def recognise(sheet: Sheet, wide_too: bool = True) -> Format | None:
    """Trackers are known by their column names. A wide table is known by its values, which costs a parse."""
    if sheet.format:
        return FORMATS[sheet.format]
    candidates = [found for found in FORMATS.values() if wide_too or found is not WIDE]
    return next((found for found in candidates if found.recognises(sheet)), None)
