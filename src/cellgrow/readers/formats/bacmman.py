"""BACMMAN's measurements of one object class. Indices is frame-channel-object."""

import pandas as pd

from cellgrow.errors import InputError
from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked, size_columns
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME


def recognises(sheet: Sheet) -> bool:
    return sheet.has("Position", "Indices", "Frame", "Idx")


def read(sheet: Sheet, request: Request) -> Tracked:
    timed = sheet.has("Time") and sheet.take(["Time", "Frame"])["Time"].nunique() > 1
    keys: Keys = {"time": ["Time" if timed else "Frame"], "cell": ["Position"]}
    sizes = size_columns(sheet, "SpineLength", "Length", "Size")
    if sheet.has("Prev"):
        keys |= {"id": ["Indices"], "predecessor": ["Prev"]}
    elif lineage := sheet.present("BacteriaLineage", "Lineage"):
        # The daughters of A are AH and AT, for head and tail.
        table = sheet.take(labels=["Indices", lineage[0]]).astype(str)
        channel = table["Indices"].str.replace(r"^\d+-?|-?\d+$", "", regex=True).replace("", "0")
        mother = table[lineage[0]].str.extract(r"^(.+)[HT]$")[0]
        sheet = sheet.with_columns(pd.DataFrame({"channel": channel, "mother": mother}))
        keys |= {"cell": ["Position", "channel"], "track": [lineage[0]], "parent": ["mother"]}
    else:
        raise InputError(
            f"{sheet.name}: this table from BACMMAN has no column Prev or BacteriaLineage.",
            "Add the track or lineage measurements in BACMMAN, and extract the table again.",
        )
    return Tracked(sheet.with_units({"Frame": FRAME}), keys, sizes)


FORMAT = Format("bacmman", "BACMMAN", recognises, read)
