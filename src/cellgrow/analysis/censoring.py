"""Cycles that the end of the film cut off. Long ones are cut off most, so those seen count more."""

import numpy as np
import pandas as pd

_LAST_FRAMES = 1.5  # a track that ends this near the film's end was cut off by it


def cut_off(events: pd.DataFrame, end: np.ndarray, file: np.ndarray, interval: float) -> np.ndarray:
    """Marks the events that were born and still growing when filming stopped. `end` is each one's last time.

    Filming stopped at a file's last frame, or where several tracks of one lineage end with it. A track that
    ends elsewhere may have ended at a division that was not marked, which says nothing of long cycles.
    """
    ends, cell = pd.Series(end), events["cell"].to_numpy()
    open_ended = (events["birth_size"].notna() & ~events["complete"]).to_numpy()
    with_file, with_lineage = (
        (ends.groupby(group).transform("max") - ends).to_numpy() < _LAST_FRAMES * interval
        for group in (file, cell)
    )
    several = np.bincount(cell, open_ended & with_lineage)[cell] > 1
    return open_ended & (with_file | (with_lineage & several))


def censoring_weights(cycle_times: np.ndarray, cut_off_ages: np.ndarray) -> np.ndarray:
    """For each complete cycle, the inverse of the chance that one so long is seen whole. They average 1.

    Weighted averages are then those of the Kaplan-Meier distribution (Satten and Datta 2001, The American
    Statistician 55:207), among cycles no longer than the longest that was seen.
    """
    ages, count = np.unique(cut_off_ages, return_counts=True)
    still_seen = len(cycle_times) - np.searchsorted(np.sort(cycle_times), ages, side="right")
    still_seen += np.cumsum(count[::-1])[::-1]
    followed = np.append(1, np.cumprod(1 - count / still_seen))
    weights = 1 / followed[np.searchsorted(ages, cycle_times)]
    return weights / weights.mean()


def share_beyond_view(cycle_times: np.ndarray, cut_off_ages: np.ndarray) -> float:
    """The Kaplan-Meier share of cycles that last longer than any that was seen whole."""
    times, count = np.unique(cycle_times, return_counts=True)
    still_seen = len(cut_off_ages) - np.searchsorted(np.sort(cut_off_ages), times)
    return float(np.prod(1 - count / (still_seen + np.cumsum(count[::-1])[::-1])))
