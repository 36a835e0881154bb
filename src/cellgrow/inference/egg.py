"""Fitting the egg-area model, whose plain program is fast as it stands."""

from dataclasses import dataclass, field, replace

import numpy as np

from cellgrow.inference.effort import MOST_RUNS, Effort
from cellgrow.inference.programs import PlainProgram, parameters_among, plain_program
from cellgrow.inference.runs import Run
from cellgrow.models.egg import EggModel


@dataclass(frozen=True)
class EggFit:
    draws: dict[str, np.ndarray]  # (chain, draw, group)
    stats: dict[str, np.ndarray]
    runs: list[Run]
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # an edited program's own


def fit_eggs(
    model: EggModel,
    effort: Effort,
    rng: np.random.Generator,
    label: str = "",
    plain: PlainProgram | None = None,
) -> EggFit:
    plain, data, runs = plain or plain_program("egg_area"), model.stan_data(), []
    effort = replace(effort, significant_figures=15)  # a large mean may have a small spread
    if plain.edited:
        effort = replace(effort, adapt_metric=True, warmup=1000, max_depth=10)

    def start(rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.uniform(-2, 2, len(model.groups)) for name in ("z_mu", "z_sigma")}

    for _ in range(MOST_RUNS):
        chains = effort.run(plain.program, data, start, rng, label)
        plain.require(chains.variables, dict.fromkeys(model.priors, len(model.groups)))
        extras = {name: values for name, values in chains.variables.items() if not name.startswith("z_")}
        draws = {name: extras.pop(name) for name in model.priors}
        failed, curable = effort.judge(draws | parameters_among(extras), chains.stats)
        runs.append(effort.record(failed))
        if not curable:
            break
        effort = effort.harder(failed)
    return EggFit(draws, chains.stats, runs, extras)
