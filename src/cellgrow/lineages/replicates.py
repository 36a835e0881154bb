"""What is fitted by itself: one condition in one replicate."""

import numpy as np
import pandas as pd

from cellgrow.readers.reading import Reading, combine


def condition_replicates(reading: Reading, key: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's unit (-1 if a label is missing), and the units' label, name and replicate."""
    rows = len(reading.line)
    named, repeated = reading.labels.get(key, []), reading.labels.get("replicate", [])
    unit = combine([*named, *repeated], rows)[0]
    labelled = np.flatnonzero(unit >= 0)
    example = np.zeros(unit.max() + 1, np.int64)
    example[unit[labelled]] = labelled

    def texts(columns: list[pd.Categorical]) -> list[str]:
        codes, labels = combine([column[example] for column in columns], len(example))
        return np.array(distinct(labels), dtype=object)[codes].tolist()

    names, replicates = texts(named), texts(repeated) if repeated else [""] * len(example)
    labels = [f"{name} / {day}" if day else name for name, day in zip(names, replicates, strict=True)]
    return unit, pd.DataFrame({"label": distinct(labels), "name": names, "replicate": replicates})


def distinct(labels: list[str]) -> list[str]:
    """Labels that differ although their parts, once joined, read the same: a/b with c, and a with b/c."""
    seen: dict[str, None] = {}
    for label in labels:
        while label in seen:
            label += "'"
        seen[label] = None
    return list(seen)
