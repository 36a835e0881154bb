"""Rate models of simulated films, and an oracle for them that uses no filter: one dense covariance matrix."""

import numpy as np

from cellgrow.analysis.rate_words import Observed, law_sentences, other_sentences
from cellgrow.analysis.rates import named_draws
from cellgrow.config import load_config
from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.inference.rates.quantities import rates_of
from cellgrow.lineages import load_tracks
from cellgrow.models.film import film_cells
from cellgrow.models.rates.parameters import Hyperparameters
from cellgrow.models.rates.specify import specify_rates


def rate_model(biology, film, seed=0, **data):
    experiment = film_cells(biology, film, seed)
    config = load_config(experiment.config(data=data, quality={"exclude": False, "verify": False}))
    return specify_rates(load_tracks(config, experiment.table))[0].model


def fitted(config, table=None):
    """The model, its fit and its named draws, without fitting any law."""
    (condition,), rng = specify_rates(load_tracks(load_config(config), table)), np.random.default_rng(0)
    rates = rates_of(condition, fit_rates(condition.model, Effort(4, 1000), rng), rng)
    return condition.model, rates, named_draws(rates.draws, rates.effects)


def sentences(model, rates):
    share = model.elapsed / model.duration[model.cycle]
    seen = Observed(model.time, np.exp(model.log_size), share, model.whole.any(), "", "")
    return law_sentences(rates, seen) + other_sentences(rates, seen)


def _relatives(model):
    """For each pair of cycles: the divisions between them, the time along the tree between the frames at
    which their paths leave them, and whether the path leaves the first by its last frame."""
    paths = []
    for cycle in range(model.n_cycles):
        path = [cycle]
        while model.mother[path[-1]] >= 0:
            path.append(model.mother[path[-1]])
        paths.append(path)
    for i, mine in enumerate(paths):
        for j, theirs in enumerate(paths):
            up, down = ([c for c in a if c not in b] for a, b in ((mine, theirs), (theirs, mine)))
            if i != j and mine[-1] == theirs[-1]:
                time = model.gap[up + down].sum() + model.duration[up[1:] + down[1:]].sum()
                yield i, j, len(up + down), time, not up, not down


def dense_covariances(model, logs):
    """Of the excess growth at each frame with itself, and of the rate at each frame with it; and the rate's
    variance."""
    h = Hyperparameters.from_logs(logs)
    t, cycle, tau = model.elapsed, model.cycle, h.memory
    same, a, b = cycle[:, None] == cycle, t[:, None], t[None, :]
    # The fluctuation's covariance, integrated once and twice.
    twice = 2 * np.minimum(a, b) / tau - 1 + np.exp(-a / tau) + np.exp(-b / tau) - np.exp(-abs(a - b) / tau)
    once = 1 - np.exp(-a / tau) - np.sign(a - b) * (1 - np.exp(-abs(a - b) / tau))
    growth, rate = same * tau**2 * twice, same * tau * once
    lasting = same * h.cycle_sd**2

    def seen_from(frames, the_end):
        decay = np.exp(-abs(t[frames] - the_end * t[frames][-1]) / tau)
        return decay, tau * abs(decay - decay[0])

    for i, j, divisions, time, i_by_end, j_by_end in _relatives(model):
        (decay, mine), (_, theirs) = seen_from(cycle == i, i_by_end), seen_from(cycle == j, j_by_end)
        pair = np.ix_(cycle == i, cycle == j)
        growth[pair] = np.exp(-time / tau) * np.outer(mine, theirs)
        rate[pair] = np.exp(-time / tau) * np.outer(decay, theirs)
        lasting[pair] = h.cycle_sd**2 * h.cycle_correlation**divisions
    if model.n_lineages:
        lasting += h.lineage_sd**2 * (model.lineage[cycle][:, None] == model.lineage[cycle])

    errors = same * h.slow_error**2 * np.exp(-abs(a - b) / h.error_memory) + h.white_error**2 * np.eye(len(t))
    from_first = np.eye(len(t)) - np.eye(len(t))[model.first[cycle]]
    terms = np.column_stack(
        [
            np.ones_like(t),
            model.profile.hats(model.age[:, None], np.arange(model.profile.count))
            * (model.cycle_time > 0)[cycle, None],
            *(covariate.values for covariate in model.covariates),
            model.trend.hats(model.time[:, None], np.arange(model.trend.count)),
        ]
    )
    design, slopes = model.design() * model.coefficient_sd(h), terms @ model.basis * model.coefficient_sd(h)
    growth = (
        h.fluctuation_sd**2 * growth
        + lasting * a * b
        + design @ design.T
        + from_first @ errors @ from_first.T
    )
    rate = h.fluctuation_sd**2 * rate + lasting * b + slopes @ design.T
    later = t > 0
    return (
        growth[np.ix_(later, later)],
        rate[:, later],
        h.fluctuation_sd**2 + lasting.diagonal() + (slopes**2).sum(1),
    )


def dense_log_likelihood(model, logs):
    covariance, y = dense_covariances(model, logs)[0], model.excess_growth[model.elapsed > 0]
    return -0.5 * (np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y))
