"""molyso's table of mother-machine cells."""

from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked
from cellgrow.readers.sheets import Sheet


def recognises(sheet: Sheet) -> bool:
    return sheet.has("uid_cell", "uid_parent", "timepoint", "length")


def read(sheet: Sheet, request: Request) -> Tracked:
    keys: Keys = {"time": ["timepoint"], "track": ["uid_cell"], "parent": ["uid_parent"]}
    return Tracked(sheet.with_units({"timepoint": "s", "length": "µm"}), keys, ["length"])


FORMAT = Format("molyso", "molyso", recognises, read)
