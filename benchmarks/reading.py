"""CPU seconds to read very wide tables, very many files and very many rows, all simulated.

python benchmarks/reading.py
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from tables.synthetic import lineages

import cellgrow


def cases(folder):
    """Yields what each input is, and where it was written."""
    cycles = lineages(cells=10_000, cycles=2).round(4)
    cycles.pivot(index="time", columns="cell", values="size").add_prefix("cell ").to_csv(folder / "wide.csv")
    yield "10,000 columns, one for each cell", folder / "wide.csv"

    long = lineages(cells=2, cycles=4)[["time", "size", "cell"]]
    features = pd.DataFrame(np.random.default_rng(0).random((len(long), 10_000)).round(4)).add_prefix(
        "feature "
    )
    long.join(features).to_csv(folder / "features.csv", index=False)
    yield "10,000 columns of features", folder / "features.csv"

    (folder / "many").mkdir()
    for cell, rows in cycles[cycles.cell <= 5000].groupby("cell"):
        rows[["time", "size"]].to_csv(folder / "many" / f"{cell}.csv", index=False)
    yield "5,000 files", folder / "many"

    lineages(cells=1000, cycles=33).drop(columns="age").round(4).to_csv(folder / "long.csv", index=False)
    yield "a million rows", folder / "long.csv"


def main():
    print("input | init, s | check, s | rows")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in cases(Path(folder)):
            start = time.process_time()
            config = cellgrow.init(path, Path(folder, "cellgrow.toml"), force=True)
            middle = time.process_time()
            rows = cellgrow.check(config)["rows"].sum()
            print(
                f"{name} | {middle - start:.1f} | {time.process_time() - middle:.1f} | {rows:,}", flush=True
            )


if __name__ == "__main__":
    main()
