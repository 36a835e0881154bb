"""A config for each real data set, as a dict for `load_config`.

DATASETS[name](root) is written by hand. proposed_config(name, ...) is what `init` proposes, plus the scales.
"""

import glob
import os
import tomllib

import cellgrow
from cellgrow.config import as_list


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

_MINUTES = {"time_unit": "min"}
_HOURS = {"time_unit": "h"}
_MICRONS = {"size_scale": 1, "size_unit": "µm"}
_MTB = {"time_scale": 1 / 3, "time_unit": "h", "size_scale": 109.54 / 1024, "size_unit": "µm"}
_AWKWARD = ["budding_acdc_output", "cellprofiler_labels", "clock_wraps", "control", "id_twice_in_a_frame"]
_AWKWARD += ["log_length", "one_pixel_objects", "overnight_clock", "persisters", "random_times", "shrinking"]
_AWKWARD += ["small_drops", "two_frames", "white_noise"]

# For each set: the files that `init` is given, then the scales for each block that it writes.
PROPOSED = {
    "egg": ("egg", {}),
    "caulobacter": ("caulobacter/caulobacter*", {}),
    "caulobacter_source": ("caulobacter/bacterium*", _MINUTES),
    "ecoli_25C": ("ecoli_tanouchi/25C", _MINUTES | _MICRONS),
    "ecoli_37C": ("ecoli_tanouchi/37C", _MINUTES | _MICRONS),
    "mtb_ph7": ("mtb_chung/pH_7.xlsx", _HOURS | _MICRONS),
    "mtb_other": ("mtb_chung/(Christin*", _MTB),
    "mtb_both": ("mtb_chung", _MTB, {"time_scale": 1} | _HOURS | _MICRONS),
    "trackmate": ("trackmate", {}),
    "parent_links": ("parent_links", {}),
    "row_links": ("row_links", {"time_scale": 3, "size_scale": 0.064**2, "size_unit": "µm²"} | _MINUTES),
    "moma_GL10": ("moma_legacy/*GL10.csv", {}),
    "moma_GL01": ("moma_legacy/*GL01.csv", {}),
    "moma_GL25": ("moma_legacy/*GL25.csv", {}),
    "delta": ("delta", {}),
    "trackmate_xml": ("trackmate_xml/*pad.xml", {}),
    "trackmate_xml_merges": ("trackmate_xml/*fusions.xml", {}),
    "supersegger": ("supersegger", {}),
    "cellprofiler": ("cellprofiler", {}),
    "molyso": ("molyso", _HOURS),
    "wide_glycerol": ("wide/glycerol_edited.csv", _HOURS | _MICRONS),
    "wide_yeast": ("wide/Vol_Cln3_GLU.csv", _MINUTES | {"size_unit": "fL"}),
    "wide_sisters": ("wide/*.xls", _HOURS | _MICRONS),
    "lost_calibration": ("awkward/lost_calibration", {}, {"time_scale": 180}),
    "unit_unstated": ("awkward/unit_unstated", {}, {"time_scale": 60}),
} | {name: (f"awkward/{name}.csv", {}) for name in _AWKWARD}


def proposed_config(name, root, folder):
    pattern, *scales = PROPOSED[name]
    path = cellgrow.init(sorted(root.glob(pattern)), folder / f"{name}.toml")
    config = tomllib.loads(path.read_text("utf-8"))
    for block, added in zip(as_list(config["data"]), scales, strict=True):
        block |= added
        for key in {"path", "edges"} & block.keys():
            block[key] = [os.path.normpath(folder.resolve() / file) for file in as_list(block[key])]
    return config
