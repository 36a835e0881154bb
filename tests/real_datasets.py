"""A config for each real data set: DATASETS[name](root) is a dict for `load_config`."""

import glob


def _dataset(path, model="growth", **data):
    def config(root):
        folder = glob.escape(str(root))
        files = {"path": path if isinstance(path, list) else [path]}
        files |= {"edges": [data["edges"]]} if "edges" in data else {}
        in_root = {key: [f"{folder}/{name}" for name in names] for key, names in files.items()}
        return {"model": model, "data": data | in_root}

    return config


_ECOLI = {"time": 1, "division": 2, "size": 3, "cell": "{file}", "time_unit": "min", "size_unit": "µm"}

DATASETS = {
    "egg": _dataset("egg/c_elegans_egg_xa.csv", model="egg_area", size="area (sq. um)", group="food"),
    "caulobacter": _dataset(
        "caulobacter/caulobacter_growth_events.csv",
        time="time (min)",
        size="area (µm²)",
        cell="bacterium",
        event="growth event",
    ),
    "caulobacter_source": _dataset(
        "caulobacter/bacterium_*.csv",
        time="frame",
        size="areas (μm^2)",
        cell="{file}",
        event="colored",
        time_unit="min",
    ),
    "ecoli_37C": _dataset("ecoli_tanouchi/37C/*.txt", **_ECOLI),
    "ecoli_37C_ten": _dataset([f"ecoli_tanouchi/37C/xy01_{n:02}.txt" for n in range(1, 11)], **_ECOLI),
    "ecoli_25C": _dataset("ecoli_tanouchi/25C/*.txt", **_ECOLI),
    "ecoli_both": _dataset("ecoli_tanouchi/*/*.txt", condition="{folder}", **_ECOLI),
    "mtb_ph7": _dataset(
        "mtb_chung/pH_7.xlsx",
        time="Time",
        size="Total length",
        cell="Cell number",
        event="Cell number",
        time_unit="h",
        size_unit="µm",
    ),
    "mtb_other": _dataset(
        "mtb_chung/(Christin*",
        time="slice_num",
        size="dist pole to pole",
        cell=["movie", "cell_number"],
        event=["movie", "cell_number"],
        time_scale=1 / 3,
        size_scale=109.54 / 1024,
        time_unit="h",
        size_unit="µm",
    ),
    "trackmate": _dataset(
        "trackmate/*_spots.csv", edges="trackmate/*_edges.csv", time="POSITION_T", size="AREA"
    ),
    "parent_links": _dataset(
        "parent_links/input.csv",
        time="time_min",
        size="length",
        track="cell_id",
        parent="parent_id",
        time_unit="min",
    ),
}
