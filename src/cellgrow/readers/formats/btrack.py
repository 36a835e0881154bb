"""btrack's CSV export. A founder is its own parent, and a dummy is a frame that btrack filled in."""

from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked, size_columns
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME


def recognises(sheet: Sheet) -> bool:
    return sheet.has("ID", "t", "parent", "root")


def read(sheet: Sheet, request: Request) -> Tracked:
    keys: Keys = {"time": ["t"], "track": ["ID"], "parent": ["parent"]}
    if sheet.has("dummy"):
        keys["rejected"] = ["dummy"]
    return Tracked(sheet.with_units({"t": FRAME}), keys, size_columns(sheet, "area", "volume"))


FORMAT = Format("btrack", "btrack", recognises, read)
