"""The one table of the growth model's parameters. stan/growth_model.stan declares the same names."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from cellgrow.models.priors import Prior


class DataScales(NamedTuple):
    """What default priors are scaled by, so that a change of units changes no conclusion."""

    size: float  # the median birth size
    rate: float  # the median k of the curves through each event's two ends
    rate_spread: float  # the larger of that and the k that adds 0.69 birth sizes in a median event
    noise_spread: float  # sigma_sigma's scale: relative if events' noise is lognormal, otherwise a size


@dataclass(frozen=True)
class Parameter:
    name: str
    level: Literal["hyper", "population", "cell", "event"]
    unit: Literal["size", "rate", "noise spread", ""]  # a noise spread is a size, unless it is lognormal
    meaning: str
    default_prior: Callable[[DataScales], Prior] | None = None  # None where the level above is its prior
    lower: float = -inf
    upper: float = inf


def _exponential(mean: float) -> Prior:
    return Prior("exponential", (1 / mean,))


def _uniform(_: DataScales) -> Prior:
    return Prior("beta", (1, 1))


# fmt: off
_TABLE = (
    Parameter("pop_a0", "population", "size", "mean of a0, the law's size at the first frame",
              lambda data: Prior("normal", (data.size, data.size / 3))),
    Parameter("pop_k", "population", "rate", "mean of k, the law's rate",
              lambda data: Prior("normal", (data.rate, data.rate_spread / 2))),
    Parameter("rho", "hyper", "", "noise correlation of successive frames", _uniform, 0, 1),
    Parameter("persistence", "hyper", "", "slowness of the noise's drift", _uniform, 0, 1),
    Parameter("gamma", "hyper", "", "shape: 0 is linear, 1 exponential",
              lambda _: Prior("normal", (0.5, 1.5))),
    Parameter("mu_sigma", "hyper", "size", "typical sd of the noise",
              lambda data: _exponential(data.size / 10), 0),
    Parameter("sigma_sigma", "hyper", "noise spread", "its spread between events",
              lambda data: _exponential(data.noise_spread), 0),
    Parameter("sigma_a0", "hyper", "size", "sd of a0 between events",
              lambda data: _exponential(data.size / 5), 0),
    Parameter("sigma_k", "hyper", "rate", "sd of k between events",
              lambda data: _exponential(data.rate_spread / 5), 0),
    Parameter("tau_a0", "hyper", "size", "sd of a0 between cells",
              lambda data: _exponential(data.size / 8), 0),
    Parameter("tau_k", "hyper", "rate", "sd of k between cells",
              lambda data: _exponential(data.rate_spread / 8), 0),
    Parameter("mu_a0", "cell", "size", "a cell's mean of a0"),
    Parameter("mu_k", "cell", "rate", "a cell's mean of k"),
    Parameter("a0", "event", "size", "the law's size at an event's first frame"),
    Parameter("k", "event", "rate", "an event's rate under the law"),
    Parameter("sigma", "event", "size", "sd of the noise", None, 0),
)
# fmt: on
PARAMETERS = {parameter.name: parameter for parameter in _TABLE}


def names_at(*levels: str) -> tuple[str, ...]:
    return tuple(name for name, parameter in PARAMETERS.items() if parameter.level in levels)


# The accelerators take these by position, in this order (stan/fast/hyper_values.stan).
HYPERPARAMETERS = names_at("hyper")
