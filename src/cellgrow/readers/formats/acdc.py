"""Cell-ACDC's acdc_output table. A mother and her bud are one growing unit until they part."""

from pathlib import Path

import pandas as pd

from cellgrow.readers.formats.protocol import UNTRACKED, Format, Keys, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.units import FRAME
from cellgrow.readers.values import FLAGS

_SIZES = {"cell_vol_fl": "fL", "cell_vol_fl_3D": "fL", "cell_area_um2": "µm²"}
_SIZES |= {"cell_vol_vox": "voxel", "cell_area_pxl": "px²"}
_ANNOTATIONS = ("relationship", "relative_ID", "generation_num")


def recognises(sheet: Sheet) -> bool:
    return sheet.has("frame_i", "Cell_ID")


def read(sheet: Sheet, request: Request) -> Tracked:
    movie = sheet.present("experiment_folderpath", "experiment_foldername", "Position_n")
    sizes = sheet.present(*_SIZES)
    asked = [] if request.data.size is None else [sheet.columns[sheet.find(request.data.size, "size")]]
    summed = list(dict.fromkeys(sizes + asked))
    flags = sheet.present("is_cell_dead", "is_cell_excluded")
    labels = [*movie, "Cell_ID", *flags, *sheet.present(*_ANNOTATIONS, "parent_ID_tree")]
    table = sheet.take(["frame_i", *summed, *sheet.present("time_seconds")], labels)
    rejected = table[flags].map(lambda flag: FLAGS.get(str(flag).casefold(), False)).any(axis=1)
    derived = rejected.to_frame("dead or excluded")
    timed = "time_seconds" in table and table["time_seconds"].nunique() > 1
    # Cell-ACDC's default is one second a frame.
    timed = timed and not (table["time_seconds"] == table["frame_i"]).all()
    keys: Keys = {"time": ["time_seconds" if timed else "frame_i"], "rejected": ["dead or excluded"]}

    if sheet.has(*_ANNOTATIONS) and (table["relationship"] == "bud").any():
        cycles = _with_buds(table, movie, summed)
        derived = cycles.join(derived)
        keys |= {"track": ["cycle"], "parent": ["mother's cycle"]}
        request.notes.append(
            f"{Path(sheet.name).name}: {len(table) - len(cycles):,} rows are of buds, whose sizes were "
            "added to their mothers' until they part."
        )
    elif "parent_ID_tree" in table:
        derived["mother"] = table.groupby([*movie, "Cell_ID"])["parent_ID_tree"].transform("first")
        keys |= {"track": ["Cell_ID"], "parent": ["mother"]}
    if "cycle" not in derived:
        request.notes.append(
            "No buds are annotated, so each object grows by itself. For budding yeast, annotate the cell "
            "cycles in Cell-ACDC first."
        )
    if cell := movie if "track" in keys else [*movie, "Cell_ID"]:
        keys["cell"] = list(cell)
    return Tracked(sheet.with_columns(derived).with_units(_SIZES | {"frame_i": FRAME}), keys, sizes)


def _with_buds(table: pd.DataFrame, movie: list[str], sizes: list[str]) -> pd.DataFrame:
    """For each row but a bud's: its sizes with the bud's, its cycle, and the cycle that this came from."""
    table = table.assign(cycle=table["Cell_ID"] + " g" + table["generation_num"])
    is_bud = table["relationship"] == "bud"
    cells, buds = table[~is_bud], table[is_bud]
    frame = [*movie, "frame_i"]
    bud_sizes = buds.groupby([*frame, "relative_ID"])[sizes].sum(skipna=False)
    mothers = pd.MultiIndex.from_frame(cells[[*frame, "Cell_ID"]])
    whole = cells[sizes] + bud_sizes.reindex(mothers, fill_value=0).to_numpy()

    # A bud is in its mother's cycle. So whatever cycle a cell was in before its present one gave rise to it.
    cycle_of = cells.drop_duplicates([*frame, "Cell_ID"]).set_index([*frame, "Cell_ID"])["cycle"]
    hosts = pd.MultiIndex.from_frame(buds[[*frame, "relative_ID"]])
    table.loc[is_bud, "cycle"] = cycle_of.reindex(hosts).to_numpy()
    table = table.sort_values("frame_i", kind="stable")
    before = table.groupby([*movie, "Cell_ID"])["cycle"].shift()
    table["before"] = before.where(before != table["cycle"])
    cells = table.loc[cells.index]
    origin = cells.sort_values("frame_i").groupby([*movie, "cycle"])["before"].transform("first")
    # Frames that were never annotated may hide a bud, so they get no cycle.
    return whole.assign(cycle=cells["cycle"].fillna(UNTRACKED), **{"mother's cycle": origin})


FORMAT = Format("acdc", "Cell-ACDC", recognises, read)
