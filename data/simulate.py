"""Writes the simulated stand-ins in this folder: `.venv/bin/python data/simulate.py`."""

from pathlib import Path

import numpy as np
import pandas as pd

from cellgrow.models.growth.synthetic import synthetic_table

# The count, mean and sd of the real groups (Harvey & Orbidans 2011), which are all that the model sees.
EGG_GROUPS = {"low": (57, 2097.0175, 153.0875), "high": (44, 1819.3864, 128.7560)}


def eggs() -> pd.DataFrame:
    rng, groups = np.random.default_rng(1), []
    for food, (count, mean, sd) in EGG_GROUPS.items():
        z = rng.standard_normal(count)
        groups.append(pd.DataFrame({"food": food, "area (µm²)": mean + sd * (z - z.mean()) / z.std(ddof=1)}))
    return pd.concat(groups)


def growth() -> pd.DataFrame:
    names = {"time": "time (min)", "size": "area (µm²)", "cell": "bacterium", "event": "growth event"}
    return synthetic_table(seed=1, gaps=0.015).rename(columns=names)


def write(name: str, table: pd.DataFrame, about: str) -> None:
    text = f"# SIMULATED by cellgrow: {about}\n" + table.round(4).to_csv(index=False, lineterminator="\n")
    (Path(__file__).parent / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write("simulated_eggs.csv", eggs(), "egg areas with the count and mean and sd of the real groups")
    write(
        "simulated_growth.csv", growth(), "two Caulobacter-like cells growing exponentially at 0.0062 per min"
    )
