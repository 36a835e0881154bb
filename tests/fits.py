"""Small real fits of simulated data, each made once a session. Copy a result before changing it."""

from functools import cache

import numpy as np
import pandas as pd

import cellgrow
from cellgrow.models.growth.synthetic import synthetic_table

PUBLISHED = {"population": False, "noise": "independent", "noise_scale": "normal"}
SHARP_EGG_PRIORS = {"mu": "normal(4000, 100)", "sigma": "normal(0, 10)"}


def growth_config(growth=None, **data):
    """For the columns of `synthetic_table`."""
    columns = {name: name for name in ("time", "size", "cell", "event")}
    labels = {"time_unit": "min", "size_unit": "µm²", "simulated": True}
    return {"model": "growth", "data": columns | labels | data, "growth": growth or {}}


@cache
def growth_table():
    """Four lineages of 15 events that grow exponentially, with correlated noise."""
    return synthetic_table("exponential", (15,) * 4, frames=40, seed=1, mu_sigma=0.02, rho=0.6)


@cache
def growth_fit(law="exponential"):
    return cellgrow.sample(growth_config(), growth_table(), law=law)


@cache
def published_fit(law="exponential"):
    """The same table with no population level, and noise wrongly taken as independent."""
    return cellgrow.sample(growth_config(PUBLISHED), growth_table(), law=law)


@cache
def conditions_table():
    """Condition "slow" is `growth_table`; "fast" grows linearly, and its cycles take half the time."""
    fast = synthetic_table("linear", (15,) * 3, frames=40, seed=2, mu_sigma=0.02, rho=0.6)
    fast = fast.assign(time=fast["time"] / 2, cell=fast["cell"] + 4, medium="fast")
    return pd.concat([growth_table().assign(medium="slow"), fast], ignore_index=True)


@cache
def conditions_fit(law="exponential"):
    return cellgrow.sample(growth_config(condition="medium"), conditions_table(), law=law)


@cache
def egg_table():
    rng = np.random.default_rng(1)
    area = np.append(rng.normal(2100, 150, 57), rng.normal(1820, 130, 44))
    return pd.DataFrame({"food": ["low"] * 57 + ["high"] * 44, "area": area})


@cache
def egg_fit(sharp=False):
    priors = SHARP_EGG_PRIORS if sharp else {"mu": "normal(4000, 1200)", "sigma": "normal(0, 300)"}
    data = {"size": "area", "group": "food", "size_unit": "µm²", "simulated": True}
    return cellgrow.sample({"model": "egg_area", "data": data, "priors": priors}, egg_table())
