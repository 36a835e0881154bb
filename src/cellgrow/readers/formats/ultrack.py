"""ultrack's table of tracks. Its id and parent_id number detections, not cells."""

from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked, size_columns
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME


def recognises(sheet: Sheet) -> bool:
    return sheet.has("track_id", "t", "parent_track_id")


def read(sheet: Sheet, request: Request) -> Tracked:
    keys: Keys = {"time": ["t"], "track": ["track_id"], "parent": ["parent_track_id"]}
    return Tracked(sheet.with_units({"t": FRAME}), keys, size_columns(sheet, "area", "volume"))


FORMAT = Format("ultrack", "ultrack", recognises, read)
