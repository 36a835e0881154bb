"""A simulated colony (`synthetic.colony`) as each tracker would save it."""

import numpy as np
import pandas as pd
from scipy.io import savemat


def save(path, columns, above="", **options):
    path.write_text(above + pd.DataFrame(columns).to_csv(index=False, **options), "utf-8")
    return path


def of_predecessor(table, column, none):
    return table[column].reindex(table.before).fillna(none).astype(table[column].dtype).to_numpy()


def trackmate(table, folder, name="m", minutes=3.0, **features):
    spots = {"LABEL": "ID" + table.index.astype(str), "ID": table.index, "TRACK_ID": table.root}
    spots |= {"POSITION_X": 5.5, "POSITION_Y": 10 + table.frame * 0.7, "POSITION_T": table.frame * minutes}
    spots = pd.DataFrame(spots | {"FRAME": table.frame, "AREA": table["size"]} | features)
    units = {
        "POSITION_T": "(sec)" if minutes == 1 else "(min)",
        "AREA": "(micron^2)",
        "ELLIPSE_MAJOR": "(micron)",
    }
    heads = [
        spots.columns,
        spots.columns.str.title(),
        spots.columns.str.lower(),
        [units.get(c, "") for c in spots],
    ]
    linked = table[table.before > 0]
    save(folder / f"{name}_edges.csv", {"SPOT_SOURCE_ID": linked.before, "SPOT_TARGET_ID": linked.index})
    return save(
        folder / f"{name}_spots.csv", spots, "".join(",".join(row) + "\n" for row in heads), header=False
    )


def trackmate_xml(table, folder):
    spots = "".join(
        f'<Spot ID="{i}" name="x" FRAME="{row.frame}" POSITION_T="{3 * row.frame}" AREA="{row.size}"/>'
        for i, row in zip(table.index, table.itertuples(), strict=True)
    )
    edges = "".join(
        f'<Edge SPOT_SOURCE_ID="{b}" SPOT_TARGET_ID="{i}"/>' for i, b in table.before.items() if b
    )
    (folder / "m.xml").write_text(
        '<?xml version="1.0"?><TrackMate version="7"><Model spatialunits="micron" timeunits="min">'
        f"<AllSpots><SpotsInFrame>{spots}</SpotsInFrame></AllSpots>"
        f'<AllTracks><Track TRACK_ID="0">{edges}</Track>'
        '</AllTracks><FilteredTracks><TrackID TRACK_ID="0"/></FilteredTracks></Model></TrackMate>'
    )
    return folder / "m.xml"


def moma(table, folder):
    columns = {"lane_ID": "Pos0_GL" + table.root.astype(str), "cell_ID": table.track, "frame": table.frame}
    columns |= {"genealogy": "1TB", "type_of_end": "", "parent_ID": table.parent.replace(0, -1)}
    columns |= {"touches_detection_roi_top": 0, "length_px": table["size"], "area_px": 9 * table["size"]}
    return save(folder / "CellStats.csv", columns, '# moma_version="0.9"\n# input_image="a.tif"\n# \n')


def moma_legacy(table, folder):
    lines = ["/data/Pos0_GL01", "GLidx = 0", ""]
    for (track, parent), rows in table.groupby(["track", "parent"]):
        lines.append(f"id={track}; pid={parent or -1}; birth_frame={rows.frame.min()}; daughter_type=TOP")
        for frame, size in zip(rows.frame, rows["size"], strict=True):
            lines.append(
                f"\tframe={frame}; pos_in_GL=[1,2]; pixel_limits=[9,{9 + size:.0f}]; cell_height={size}; a=1"
            )
        lines += ["\tDIVISION" if track in table.parent.to_numpy() else "\tENDOFDATA", ""]
    (folder / "ExportedCellStats.csv").write_text("\n".join(lines))
    return folder / "ExportedCellStats.csv"


def delta(table, folder):
    """Second daughters do not name their mother."""
    daughters = (
        table[table.parent > 0].groupby("parent").track.agg(["min", "max"]).reindex(table.track).fillna(-1)
    )
    parent = table.parent.where(table.track.isin(daughters["min"]), -1)
    columns = {"id_cell": table.track, "id_par": parent, "frames": table.frame, "length": table["size"]}
    columns |= {"id_d1": daughters["min"].to_numpy(), "id_d2": daughters["max"].to_numpy()}
    return save(folder / "d.csv", columns | {"generation": table.frame // 12})


def delta_with_mothers_ids(table, folder):
    """A mother's id passes to her first daughter."""
    ids, mothers = {}, {}
    for track, parent in table.groupby("track").parent.first().items():
        is_heir = parent and track == table.track[table.parent == parent].min()
        ids[track] = ids[parent] if is_heir else track
        mothers.setdefault(ids[track], ids.get(parent))
    own = table.track.map(ids)
    return save(
        folder / "d.csv",
        {"id": own, "mother": own.map(mothers), "frames": table.frame, "length": table["size"]},
    )


def supersegger(table, folder):
    cells = table.groupby("track").parent.first()
    series = np.full((len(cells), 3, table.frame.max() + 1), np.nan)
    series[cells.index.get_indexer(table.track), :, table.frame] = table[["track", "size", "size"]]
    names = {"def3D": ["Cell ID", "Long axis (L) ", "Area "], "def": ["Cell ID", "Mother ID"]}
    clist = {key: np.array(value, dtype=object) for key, value in names.items()}
    savemat(folder / "clist.mat", clist | {"data3D": series, "data": cells.reset_index().to_numpy(float)})
    return folder / "clist.mat"


def cellprofiler(table, folder):
    columns = {"ImageNumber": table.frame + 1, "ObjectNumber": table.label, "AreaShape_Area": table["size"]}
    columns["TrackObjects_Label_50"] = table.root
    columns["TrackObjects_ParentImageNumber_50"] = of_predecessor(table, "frame", -1) + 1
    columns["TrackObjects_ParentObjectNumber_50"] = of_predecessor(table, "label", 0)
    return save(folder / "Cells.csv", columns)


def acdc(table, folder):
    """The second daughter is a bud in her mother's last three frames, and takes from its size."""
    rows, ids, generation = [], {}, {}
    for (track, parent), own in table.groupby(["track", "parent"]):
        is_mother = parent and track == table.track[table.parent == parent].min()
        ids[track] = ids[parent] if is_mother else track
        generation[track] = generation[parent] + 1 if is_mother else 1
        bud = table.track[table.parent == track].max()
        for left, frame, size in zip(range(len(own), 0, -1), own.frame, own["size"], strict=True):
            share = 0 if left > 3 or np.isnan(bud) else 60 / left
            rows.append((frame, ids[track], generation[track], bud if share else -1, "mother", size - share))
            if share:
                rows.append((frame, bud, 0, ids[track], "bud", share))
    names = ["frame_i", "Cell_ID", "generation_num", "relative_ID", "relationship", "cell_vol_fl"]
    return save(folder / "acdc_output.csv", pd.DataFrame(rows, columns=names).assign(is_cell_dead=False))


def _bacmman(table):
    indices = table.frame.astype(str) + "-" + table.root.astype(str) + "-" + table.label.astype(str)
    columns = {
        "Position": "xy01",
        "PositionIdx": 0,
        "Indices": indices,
        "Frame": table.frame,
        "Idx": table.label,
    }
    return pd.DataFrame(columns | {"Time": np.nan, "SpineLength": table["size"]})


def bacmman(table, folder):
    columns = _bacmman(table)
    columns["Prev"] = columns.Indices.reindex(table.before).to_numpy()
    return save(folder / "b_1.csv", columns, sep=";", na_rep="NA")


def bacmman_with_lineage_names(table, folder):
    names = {}
    for track, parent in table.groupby("track").parent.first().items():
        names[track] = "A" if not parent else names[parent] + "HT"[track % 2]
    return save(folder / "b_1.csv", _bacmman(table).assign(BacteriaLineage=table.track.map(names)), sep=";")


def with_false_detections(table):
    """Three objects in every frame, of track -1."""
    frame = np.repeat(table.frame.unique(), 3)
    false = pd.DataFrame(
        {"frame": frame, "track": -1, "parent": 0, "root": -1, "size": 20.0 + frame % 7 * 30}
    )
    both = pd.concat([table, false]).sample(frac=1, random_state=0).sort_values("frame", kind="stable")
    return both.assign(label=both.groupby("frame").cumcount().to_numpy() + 1).reset_index(drop=True)


def ilastik(table, folder):
    table = with_false_detections(table)
    columns = {
        "frame": table.frame,
        "labelimageId": table.label,
        "trackId": table.track,
        "lineageId": table.root,
    }
    columns["parentTrackId"] = table.parent.mask(table.track.duplicated(), 0)
    return save(folder / "CSV-Table.csv", columns | {"Size_in_pixels_0": table["size"]})


def btrack(table, folder):
    columns = {
        "ID": table.track,
        "t": table.frame,
        "x": 1.5,
        "parent": table.parent.mask(table.parent == 0, table.track),
    }
    return save(
        folder / "t.csv", columns | {"root": table.root, "dummy": False, "area": table["size"]}, sep=" "
    )


def ultrack(table, folder):
    columns = {"track_id": table.track, "t": table.frame, "id": table.index, "area": table["size"]}
    columns |= {"parent_track_id": table.parent.replace(0, -1), "parent_id": table.before.replace(0, -1)}
    return save(folder / "tracks.csv", columns)


def molyso(table, folder):
    columns = {"length": table["size"], "timepoint": table.frame * 900.0, "uid_cell": table.track}
    return save(folder / "results.tsv", columns | {"uid_parent": table.parent}, sep="\t")


def row_numbers_without_a_header(table, folder):
    place = np.random.default_rng(0).uniform(100, 200, len(table))
    return save(folder / "r.csv", {1: table["size"], 2: place, 3: table.frame, 4: table.before}, header=False)


def row_numbers_from_zero(table, folder):
    return save(folder / "r.csv", {"frame": table.frame, "area": table["size"], "prev": table.before - 1})


def predecessor_ids(table, folder):
    columns = {"spot": [f"s{i}" for i in table.index], "from": [f"s{i}" if i else "" for i in table.before]}
    return save(folder / "r.csv", pd.DataFrame(columns | {"t": table.frame, "area": table["size"]})[::-1])


def object_ids_beside_track_ids(table, folder):
    table = with_false_detections(table)
    columns = {
        "frame": table.frame,
        "cell_id": table.label,
        "track_id": table.track,
        "parent_id": table.parent,
    }
    return save(folder / "r.csv", columns | {"area": table["size"]})


WRITERS = [
    trackmate,
    trackmate_xml,
    moma,
    moma_legacy,
    delta,
    delta_with_mothers_ids,
    supersegger,
    cellprofiler,
]
WRITERS += [acdc, bacmman, bacmman_with_lineage_names, ilastik, btrack, ultrack, molyso]
WRITERS += [row_numbers_without_a_header, row_numbers_from_zero, predecessor_ids, object_ids_beside_track_ids]
