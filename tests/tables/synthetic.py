"""Simulated lineages with known cycles, and plain least squares to measure what was kept."""

import numpy as np
import pandas as pd

import cellgrow
from cellgrow.config import load_config
from cellgrow.lineages import load_tracks


def lineages(
    cells=8, cycles=25, frames=30, noise=0.02, rho=0.0, fold=2.0, law="exponential", seed=0, spread=0.0
):
    """Columns cell, cycle, flag, time, age, size. Noise is in size units; `spread` varies it by event."""
    rng = np.random.default_rng(seed)
    count = np.maximum(2, np.round(frames * rng.lognormal(0, 0.1, cells * cycles))).astype(int)
    event = np.repeat(np.arange(len(count)), count)
    age = np.arange(len(event)) - (np.cumsum(count) - count)[event]
    birth, speed = rng.lognormal(0, 0.08, (2, len(count)))[:, event]
    progress = speed * age / frames
    size = birth * (fold**progress if law == "exponential" else 1 + (fold - 1) * progress)
    error = rng.normal(size=len(event))
    for i in range(1, len(error) if rho else 0):
        error[i] = rho * error[i - 1] + np.sqrt(1 - rho**2) * error[i]
    size += error * noise * rng.lognormal(0, spread, len(count))[event]
    table = pd.DataFrame({"cell": event // cycles + 1, "cycle": event % cycles + 1, "flag": (age == 0) * 1})
    return table.assign(time=table.groupby("cell").cumcount() * 2.0, age=age * 2.0, size=size)


def load(source, exclude=True, **data):
    """Tracks from a DataFrame or from files; a key given as None is left out."""
    table = source if isinstance(source, pd.DataFrame) else None
    data = {"time": "time", "size": "size", "cell": "cell", "path": source if table is None else None} | data
    return load_tracks(load_config({"model": "growth", "data": data, "quality": {"exclude": exclude}}), table)


def least_squares(tracks):
    """Per kept event: both laws' rates and squared errors, and the first and last size."""
    rows = tracks.rows[tracks.rows.excluded == ""]
    event, size = rows.event, rows["size"]
    time = rows.time - rows.time.groupby(event).transform("mean")
    fits = {"first": size.groupby(event).first(), "last": size.groupby(event).last()}
    for law, y, back in (("linear", size, lambda y: y), ("exponential", np.log(size), np.exp)):
        fits[law] = (time * y).groupby(event).sum() / (time**2).groupby(event).sum()
        fitted = back(y.groupby(event).transform("mean") + event.map(fits[law]) * time)
        fits[f"{law}_error"] = ((size - fitted) ** 2).groupby(event).sum()
    return pd.DataFrame(fits).join(tracks.events)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.rows, other.rows)
    pd.testing.assert_frame_equal(one.events.drop(columns="file"), other.events.drop(columns="file"))


def colony(founders=2, frames=45, seed=0, rate=0.06):
    """Trees in a film: frame, track, parent (0 for none), root, size, before (an index) and label."""
    rng = np.random.default_rng(seed)
    rows, waiting, tracks = [], [(0, 0, root, 100 * rng.uniform(1, 1.6)) for root in range(founders)], 1
    while waiting:
        start, parent, root, birth = waiting.pop(0)
        tracks += 1
        length = max(6, round(np.log(rng.normal(200, 10) / birth) / rate))
        shown = range(min(length, frames - start))
        rows += [(start + age, tracks, parent, root, birth * np.exp(rate * age)) for age in shown]
        if start + length < frames:
            waiting += [(start + length, tracks, root, birth * np.exp(rate * length) / 2)] * 2
    table = pd.DataFrame(rows, columns=["frame", "track", "parent", "root", "size"])
    table["size"] = (table["size"] * rng.lognormal(0, 0.01, len(table))).round(2)
    table = table.sample(frac=1, random_state=seed).sort_values("frame", kind="stable", ignore_index=True)
    table.index += 1
    row = pd.Series(table.index, pd.MultiIndex.from_frame(table[["track", "frame"]]))
    own, mothers = (row.reindex(zip(table[key], table.frame - 1, strict=True)) for key in ("track", "parent"))
    before = np.nan_to_num(np.fmax(own.to_numpy(), mothers.to_numpy())).astype(int)
    return table.assign(before=before, label=table.groupby("frame").cumcount() + 1)


def whole_cycles(tracks):
    """The sizes of each cycle that runs from birth to division, with its mother's last, in a fixed order."""
    sizes = tracks.rows.query("event >= 0").groupby("event")["size"].agg(lambda size: tuple(size.round(2)))
    whole = tracks.events.query("born and divided and excluded == ''")
    return sorted((sizes[event], sizes[mother][-1]) for event, mother in whole.mother.items())


def true_cycles(table):
    sizes = table.groupby("track")["size"].agg(tuple)
    parents = table.groupby("track").parent.first()
    return sorted((sizes[t], sizes[p][-1]) for t, p in parents.items() if p and t in parents.to_numpy())


def unaided(paths, folder, **added):
    """The tracks that `init`'s config gives, with these keys added to it."""
    config = cellgrow.load_config(cellgrow.init(paths, folder / "proposed.toml", force=True))
    return load_tracks(
        config.model_copy(update={"data": config.data.model_copy(update=added)}) if added else config
    )
