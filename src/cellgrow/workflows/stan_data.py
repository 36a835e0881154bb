"""`stan_data`: the plain programs' input, for those who run Stan themselves."""

from typing import Any

import pandas as pd

from cellgrow.config import ConfigLike, load_config, nearest_names
from cellgrow.errors import InputError
from cellgrow.inference.growth.exact import plain_data
from cellgrow.inference.growth.pilot import pilot_draws
from cellgrow.models.egg import EggModel
from cellgrow.workflows.jobs import plan_jobs


def stan_data(
    config: ConfigLike,
    table: pd.DataFrame | None = None,
    law: str | None = None,
    condition: str | None = None,
) -> dict[str, Any]:
    """The data block of a plain program in stan/, ready for cmdstanpy.

    Parameters
    ----------
    config : path or dict
    table : DataFrame, optional
        Stands in for the config's files.
    law : str, optional
        The growth law, which sets the priors' units. By default the config's last.
    condition : str, optional
        Conditions are fitted apart, so one must be named if there are several.

    Returns
    -------
    dict
        The fitted rows, the model's settings and priors, and least-squares guesses for noncentring. Events
        are in the order of a result's `event` dimension.

    Examples
    --------
    >>> data = cellgrow.stan_data("configs/simulated_published.toml", law="exponential")
    >>> fit = cmdstanpy.CmdStanModel(stan_file="stan/exponential.stan").sample(data)
    """
    job = plan_jobs(load_config(config), table, [law] if law else None)[-1]
    if isinstance(job.model, EggModel):
        return job.model.stan_data()
    conditions = {each.name: each for each in job.model.conditions}
    if condition is None and len(conditions) == 1:
        (condition,) = conditions
    if condition not in conditions:
        problem = "name one with condition=..." if condition is None else f"none is called {condition!r}."
        raise InputError(
            f"{job.config.where}: of its conditions, {problem}", nearest_names(condition or "", conditions)
        )
    chosen = conditions[condition]
    return plain_data(chosen, pilot_draws(chosen.series, chosen.model, job.generator()))
