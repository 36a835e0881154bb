"""ilastik's tracking table. labelimageId is given afresh in each frame; tracks are numbered from 2."""

from cellgrow.readers.formats.protocol import UNTRACKED, Format, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME


def recognises(sheet: Sheet) -> bool:
    return sheet.has("frame", "labelimageId", "trackId", "parentTrackId")


def read(sheet: Sheet, request: Request) -> Tracked:
    track = sheet.take(["trackId", "frame"])[["trackId"]]
    sizes = sheet.present("Size_in_pixels_0", "Size_in_pixels", "Object_Area_0", "Length_of_the_Skeleton_0")
    sheet = sheet.with_columns(track.where(track >= 2, float(UNTRACKED)))
    sheet = sheet.with_units(dict.fromkeys(sizes, "px") | {"frame": FRAME})
    return Tracked(sheet, {"time": ["frame"], "track": ["trackId"], "parent": ["parentTrackId"]}, sizes)


FORMAT = Format("ilastik", "ilastik", recognises, read)
