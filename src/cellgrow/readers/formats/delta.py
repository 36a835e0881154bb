"""DeLTA's lineages as labs tabulate them. Its column `generation` does not number cycles."""

import pandas as pd

from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked, size_columns
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME

_DAUGHTERS = ("id_d1", "id_d2")


def recognises(sheet: Sheet) -> bool:
    by_cycle = sheet.has("id_cell", "id_par") and bool(sheet.present("frames", "frame"))
    return by_cycle or sheet.has("id", "mother", "frames")


def read(sheet: Sheet, request: Request) -> Tracked:
    # In DeLTA's own numbering a mother keeps her id through a division, which cutting allows for.
    track, parent = ("id_cell", "id_par") if sheet.has("id_cell") else ("id", "mother")
    frame = [*sheet.present("frames", "frame"), "frames"][0]
    movie = sheet.present("movie_name", "position", "roi", "chamber")
    keys: Keys = {"time": [frame], "track": [track], "parent": [parent]}
    if sheet.has(*_DAUGHTERS):  # some daughters do not name the mother who names them
        table = sheet.take(labels=[*movie, track, parent, *_DAUGHTERS])
        named = table.melt([*movie, track], list(_DAUGHTERS), value_name="daughter").dropna()
        named = named.drop_duplicates([*movie, "daughter"]).rename(
            columns={track: "mother", "daughter": track}
        )
        mother = table[[*movie, track]].merge(named, how="left")["mother"].set_axis(table.index)
        orphan = table[parent].isna() | (table[parent] == "-1")
        divided = (table[list(_DAUGHTERS)].fillna("-1") != "-1").any(axis=1)
        derived = {parent: table[parent].mask(orphan & mother.notna(), mother), "divided": divided}
        sheet = sheet.with_columns(pd.DataFrame(derived))
        keys["divided"] = ["divided"]
    if movie:
        keys["cell"] = list(movie)
    return Tracked(sheet.with_units({frame: FRAME}), keys, size_columns(sheet, "length", "area"))


FORMAT = Format("delta", "DeLTA", recognises, read)
