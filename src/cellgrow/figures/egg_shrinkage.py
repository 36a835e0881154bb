"""How the egg posterior moves from the priors to the data as eggs are added."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from cellgrow.figures.chart import Labels, chart, groups
from cellgrow.figures.eggs import (
    STRENGTHS,
    density_panels,
    draw_regions,
    prior_densities,
    priors_of,
    regions,
    sizes_of,
)
from cellgrow.figures.panel import View, new_panel, share_axis
from cellgrow.figures.study import Choice, Study
from cellgrow.figures.style import GREY
from cellgrow.lineages.reasons import counted
from cellgrow.models.egg_grid import Grid, posterior_grid, sharpened
from cellgrow.models.priors import Prior

SAMPLE_SIZES = (0, 1, 10, 20, 30, 40, 50, 500, 5000)  # and the group's own
_CLOSE_UP_FROM = 10  # eggs
_COLUMNS = 5


@dataclass(frozen=True)
class Shrinkage:
    group: str
    sizes: np.ndarray
    priors: dict[str, dict[str, Prior]]
    grids: dict[tuple[str, int], Grid]  # by the priors' strength and the number of eggs

    def table(self) -> pd.DataFrame:
        rows = [(*key, *each.moments("mu"), *each.moments("sigma")) for key, each in self.grids.items()]
        return pd.DataFrame(rows, columns=["priors", "eggs", "mu", "mu_sd", "sigma", "sigma_sd"])


def shrink(study: Study, units: list[int] | None = None) -> Shrinkage:
    """Posteriors for ever more of the largest group's eggs: all in random order, then with replacement."""
    return _shrink(study, max(units or range(len(study.labels)), key=lambda unit: len(sizes_of(study, unit))))


@lru_cache(maxsize=1)
def _shrink(study: Study, unit: int) -> Shrinkage:
    sizes, rng = sizes_of(study, unit), np.random.default_rng(study.config["sampler"]["seed"])
    pool = np.append(rng.permutation(sizes), rng.choice(sizes, max(SAMPLE_SIZES)))
    priors = _both_priors(study)
    grids = {
        (strength, count): posterior_grid(pool[:count], pair)
        for strength, pair in priors.items()
        for count in sorted({*SAMPLE_SIZES, len(sizes)})
    }
    return Shrinkage(study.labels[unit], sizes, priors, grids)


def _both_priors(study: Study) -> dict[str, dict[str, Prior]]:
    return {"broad": priors_of(study), "sharp": sharpened(priors_of(study))}


def _both_densities(study: Study, choice: Choice) -> pd.DataFrame:
    return prior_densities(study, _both_priors(study))


@chart("Two pairs of priors", _both_densities, (), "egg_area", fitted=False)
def shrinkage_priors(rows: pd.DataFrame, label: Labels) -> View:
    """The config's priors (broad) and an overconfident pair (sharp), each scaled to its own peak."""
    return density_panels(rows)


def _regions_by_count(study: Study, choice: Choice) -> pd.DataFrame:
    found = shrink(study, choice.units)
    tables = {key: regions(grid) for key, grid in found.grids.items()}
    table = pd.concat(tables, names=["priors", "eggs"]).reset_index(["priors", "eggs"]).reset_index(drop=True)
    measured = {"measured_eggs": len(found.sizes), "mean": found.sizes.mean(), "sd": found.sizes.std()}
    return table.assign(group=found.group, **measured)


@chart("The posterior against the number of eggs", _regions_by_count, (), "egg_area", fitted=False)
def shrinkage(rows: pd.DataFrame, label: Labels) -> View:
    """The 50%, 80% and 95% regions of the posterior as eggs are added, on common axes from 10 eggs on.
    Broad priors soon give way to the data; sharp ones that are wrong stay confidently wrong for far longer.
    """
    first, panels = rows.iloc[0], {}
    for (strength, count), part in groups(rows, "priors", "eggs"):
        panel = new_panel(label("mu"), label("sigma"), counted(count, "egg") if count else "prior", 190)
        draw_regions(panel, part, STRENGTHS[strength], f"{strength} priors")
        panel.vertical(first["mean"], GREY, dash="dashed", series="the eggs' mean and sd")
        panel.horizontal(first["sd"], GREY, dash="dashed", series="the eggs' mean and sd")
        panels[strength, count] = panel
    for close in (False, True):
        alike = [panel for (_, count), panel in panels.items() if (count >= _CLOSE_UP_FROM) == close]
        share_axis(alike, "x")
        share_axis(alike, "y")
    counts = sorted(rows["eggs"].unique())
    # Each row of broad priors lies above the same counts under the sharp ones.
    order = sorted(panels, key=lambda key: (counts.index(key[1]) // _COLUMNS, key))
    note = f"Group {first['group']}; beyond its {first['measured_eggs']:,} eggs, they are resampled."
    return View([panels[key] for key in order], _COLUMNS, note)
