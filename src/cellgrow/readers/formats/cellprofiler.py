"""CellProfiler's objects after TrackObjects. Sisters share a label, so cells come from the parent objects."""

import re

import pandas as pd

from cellgrow.readers.formats.protocol import Format, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME
from cellgrow.readers.values import name_key


def _named(sheet: Sheet, part: str) -> list[str]:
    """The columns with this in their name. CellProfiler may add the object's name and a distance to it."""
    return [name for name in sheet.columns if name_key(part) in name_key(name)]


def recognises(sheet: Sheet) -> bool:
    return sheet.has("ImageNumber") and bool(_named(sheet, "TrackObjects_ParentObjectNumber"))


def read(sheet: Sheet, request: Request) -> Tracked:
    number = [*sheet.present("ObjectNumber"), *_named(sheet, "Number_Object_Number"), "ObjectNumber"][0]
    parent_number = _named(sheet, "TrackObjects_ParentObjectNumber")[0]
    parent_image = re.sub("Object(.?Number)", r"Image\1", parent_number, flags=re.I)
    table = sheet.take(labels=["ImageNumber", number, parent_image, parent_number])
    links = {
        "object": table["ImageNumber"] + "-" + table[number],
        "predecessor": table[parent_image] + "-" + table[parent_number],
    }
    units = {"Area": "px²", "Volume": "voxel", "MajorAxisLength": "px", "MaxFeretDiameter": "px"}
    sizes = {name: unit for size, unit in units.items() for name in _named(sheet, f"AreaShape_{size}")}
    sheet = sheet.with_columns(pd.DataFrame(links)).with_units(sizes | {"ImageNumber": FRAME})
    return Tracked(
        sheet, {"time": ["ImageNumber"], "id": ["object"], "predecessor": ["predecessor"]}, list(sizes)
    )


FORMAT = Format("cellprofiler", "CellProfiler", recognises, read)
