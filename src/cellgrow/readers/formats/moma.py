"""MoMA's table of cell statistics: a row for each cell in each frame of a growth lane."""

from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME


def recognises(sheet: Sheet) -> bool:
    return sheet.has("cell_ID", "parent_ID", "frame", "genealogy", "type_of_end")


def read(sheet: Sheet, request: Request) -> Tracked:
    keys: Keys = {"time": ["frame"], "track": ["cell_ID"], "parent": ["parent_ID"]}
    if sheet.has("lane_ID"):
        keys["cell"] = ["lane_ID"]
    if sheet.has("touches_detection_roi_top"):  # only the part that is still inside the lane is measured
        keys["rejected"] = ["touches_detection_roi_top"]
    sizes = sheet.present("length_px", "area_px", "area px^2")
    return Tracked(sheet.with_units({"frame": FRAME}), keys, sizes)


FORMAT = Format("moma", "MoMA", recognises, read)
