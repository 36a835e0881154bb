"""The peer: the same posteriors in PyMC, well scaled, sampled by nutpie.

Runs in an environment of its own, as `peer.py PROBLEM.npz FOLDER`; rivals.py writes the problem.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt


def scaled(name, prior, shape=()):
    """A parameter with the given prior, sampled at unit scale."""
    family, first, *rest = prior
    if family == "exponential":
        return pm.Deterministic(name, pm.Exponential(f"_{name}", 1, shape=shape) / first)
    if family == "lognormal":
        return pm.LogNormal(name, first, rest[0], shape=shape)
    assert family == "normal"
    return pm.Deterministic(name, first + rest[0] * pm.Normal(f"_{name}", shape=shape))


def level(name, mean, sd, start, noncentred):
    """x ~ normal(mean, sd): centred, in units of its typical size, unless the data say little about it."""
    if name in noncentred:
        return pm.Deterministic(name, mean + sd * pm.Normal(f"_{name}", shape=len(start)))
    unit = np.abs(start).mean()
    raw = pm.Normal(f"_{name}", mean / unit, sd / unit, shape=len(start), initval=start / unit)
    return pm.Deterministic(name, unit * raw)


def drifting_noise(residual, sigma, rho, persistence, data):
    """The Kalman filter, a frame at a time for all events at once."""
    event, frame = data["event"], data["frame"]
    shape = (frame.max() + 1, event.max() + 1)
    seen, lag, row = np.zeros(shape), np.ones(shape), np.zeros(shape, int)
    seen[frame, event], row[frame, event] = 1, np.arange(len(event))
    lag[frame, event] = np.where(frame > 0, data["lag"], 1)
    drift = rho + persistence * (1 - rho)
    white = 1 - rho / drift

    def step(value, carry, mean, variance, white):
        mean, variance = carry * mean, carry**2 * variance + (1 - carry**2) * (1 - white)
        total, surprise = variance + white, value - mean
        return mean + variance / total * surprise, variance * white / total, surprise, total

    *_, surprise, total = pytensor.scan(
        step,
        sequences=[residual[row], pt.exp(lag * pt.log(drift))],
        outputs_info=[pt.zeros(shape[1]), pt.ones(shape[1]) * (1 - white), None, None],
        non_sequences=[white],
        return_updates=False,
    )
    misfit = (seen * surprise**2 / total).sum(0) / sigma**2
    return -0.5 * (misfit.sum() + (seen * pt.log(total)).sum()) - seen.sum(0) @ pt.log(sigma)


def build(data, about):
    priors, noncentred = about["priors"], about["noncentred"]
    cell, event, age = data["cell"], data["event"], data["age"]
    with pm.Model() as model:
        own = {}
        for name in ("a0", "k"):
            if f"tau_{name}" in priors:
                top, tau = (
                    scaled(f"pop_{name}", priors[f"pop_{name}"]),
                    scaled(f"tau_{name}", priors[f"tau_{name}"]),
                )
                mean = level(f"mu_{name}", top, tau, np.full(cell.max() + 1, data[name].mean()), noncentred)
            else:
                mean = scaled(f"mu_{name}", priors[f"pop_{name}"], int(cell.max()) + 1)
            spread = scaled(f"sigma_{name}", priors[f"sigma_{name}"])
            own[name] = level(name, mean[cell], spread, data[name], noncentred)
        a0, k = own["a0"][event], own["k"][event]
        curve = a0 + k * age if about["law"] == "linear" else a0 * pt.exp(k * age)

        sigma_sigma = scaled("sigma_sigma", priors["sigma_sigma"])
        start = {"shape": len(cell), "initval": np.full(len(cell), 0.02 * data["a0"].mean())}
        if "rho" in priors:
            limit = about["drift_limit"]
            rho = pm.Uniform("rho", 0, limit)
            lowest = 0.2 * (1 - rho / limit) ** 4
            room = (limit - rho) / (1 - rho) - lowest
            persistence = pm.Deterministic("persistence", lowest + room * pm.Uniform("_persistence", 0, 1))
            # The data pin down the noise from frame to frame. Sampled as such, it has no ridge with rho.
            step = pt.sqrt(1 - rho)
            mu_step = pm.Exponential("_mu_sigma", priors["mu_sigma"][1] / step)
            pm.Deterministic("mu_sigma", mu_step / step)
            own_step = pm.LogNormal("_sigma", pt.log(mu_step), sigma_sigma, **start)
            sigma = pm.Deterministic("sigma", own_step / step)
            noise = drifting_noise(data["size"] - curve, sigma, rho, persistence, data)
            pm.Potential("_likelihood", noise + pt.log(room))
        else:
            mu_sigma = scaled("mu_sigma", priors["mu_sigma"])
            sigma = pm.TruncatedNormal("sigma", mu_sigma, sigma_sigma, lower=0, **start)
            pm.Normal("size", curve, sigma[event], observed=data["size"])
    return model


def main(problem, folder):
    data = dict(np.load(problem))
    about = json.loads(str(data.pop("about")))
    model = build(data, about)
    # Jitter would undo the good starting values, and can trap a chain.
    unset = {rv for rv, value in model.rvs_to_initial_values.items() if value is None}
    compiled = nutpie.compile_pymc_model(model, jitter_rvs=unset)
    for seed in about["seeds"]:
        cpu, wall = time.process_time(), time.perf_counter()
        trace = nutpie.sample(
            compiled, chains=about["chains"], seed=seed, progress_bar=False, save_warmup=False
        )
        seconds = [time.process_time() - cpu, time.perf_counter() - wall]
        draws = {name: x.values for name, x in trace["posterior"].items() if "_" not in (name[0], name[-1])}
        stats = {name: trace["sample_stats"][name].values for name in ("n_steps", "diverging")}
        np.savez(Path(folder, f"{seed}.npz"), seconds=seconds, **stats, **draws)


if __name__ == "__main__":
    main(*sys.argv[1:])
