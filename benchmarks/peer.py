"""The peer: the same posteriors in PyMC, centred and well scaled, sampled by nutpie.

Runs in an environment of its own, as `peer.py PROBLEM.npz OUT.json SEED...`. run.py writes the problem.
"""

import json
import sys
import time

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt


def scaled(name, prior, shape=()):
    """A parameter with one of cellgrow's priors, given in its spelling."""
    family, first, *rest = prior
    if family == "exponential":
        return pm.Deterministic(name, pm.Exponential(f"_{name}", 1, shape=shape) / first)
    if family == "lognormal":
        return pm.LogNormal(name, first, rest[0], shape=shape)
    assert family == "normal"
    return pm.Deterministic(name, first + rest[0] * pm.Normal(f"_{name}", shape=shape))


def centred(name, mean, sd, unit, start):
    """x ~ normal(mean, sd), sampled in units of its typical size."""
    return pm.Deterministic(name, unit * pm.Normal(f"_{name}", mean / unit, sd / unit, initval=start / unit))


def drifting_noise(residual, sigma, rho, persistence, data):
    """The Kalman filter, a frame at a time for all events at once, which is PyMC's fastest way to it."""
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
        sequences=[residual[row] * seen, pt.exp(lag * pt.log(drift))],
        outputs_info=[pt.zeros(shape[1]), pt.ones(shape[1]) * (1 - white), None, None],
        non_sequences=[white],
        return_updates=False,
    )
    return -0.5 * (seen * (surprise**2 / (total * sigma**2) + pt.log(total) + 2 * pt.log(sigma))).sum()


def build(data, about):
    priors, cell, event, age = about["priors"], data["cell"], data["event"], data["age"]
    n_cells = cell.max() + 1
    with pm.Model() as model:
        own = {}
        for name in ("a0", "k"):
            if f"tau_{name}" in priors:  # two cells say little about tau, so this level is left noncentred
                offset = scaled(f"tau_{name}", priors[f"tau_{name}"]) * pm.Normal(f"_z_{name}", shape=n_cells)
                mean = pm.Deterministic(f"mu_{name}", scaled(f"pop_{name}", priors[f"top_{name}"]) + offset)
                if n_cells > 4:
                    raise NotImplementedError
            else:
                mean = scaled(f"mu_{name}", priors[f"top_{name}"], n_cells)
            spread = scaled(f"sigma_{name}", priors[f"sigma_{name}"])
            own[name] = centred(name, mean[cell], spread, np.abs(data[name]).mean(), data[name])
        a0, k = own["a0"][event], own["k"][event]
        curve = a0 + k * age if about["law"] == "linear" else a0 * pt.exp(k * age)

        mu_sigma, sigma_sigma = (scaled(name, priors[name]) for name in ("mu_sigma", "sigma_sigma"))
        start = np.full(len(cell), 0.02 * data["a0"].mean())
        if "rho" in priors:
            sigma = pm.LogNormal("sigma", pt.log(mu_sigma), sigma_sigma, shape=len(cell), initval=start)
            persistence = pm.Uniform("persistence", 0, about["drift_limit"])
            ceiling = (about["drift_limit"] - persistence) / (1 - persistence)
            rho = pm.Deterministic("rho", ceiling * pm.Uniform("_rho", 0, 1))
            noise = drifting_noise(data["size"] - curve, sigma, rho, persistence, data)
            pm.Potential("_likelihood", noise + pt.log(ceiling))
        else:
            sigma = pm.TruncatedNormal(
                "sigma", mu_sigma, sigma_sigma, lower=0, shape=len(cell), initval=start
            )
            pm.Normal("size", curve, sigma[event], observed=data["size"])
    return model


def main(problem, out, *seeds):
    data = dict(np.load(problem))
    about = json.loads(str(data.pop("about")))
    compiled = nutpie.compile_pymc_model(build(data, about))
    runs = []
    for seed in seeds:
        started, wall = time.process_time(), time.perf_counter()
        trace = nutpie.sample(
            compiled, chains=4, draws=about["draws"], seed=int(seed), progress_bar=False, save_warmup=False
        )
        cpu, wall = time.process_time() - started, time.perf_counter() - wall
        posterior = trace["posterior"].to_dataset()
        posterior = posterior[
            [name for name in posterior if not name.startswith("_") and not name.endswith("__")]
        ]
        ess = min(
            float(az.ess(posterior, method=kind, **prob).min().to_dataarray().min())
            for kind, prob in (("bulk", {}), ("tail", {"prob": (0.05, 0.95)}))
        )
        runs.append(
            {
                "cpu": cpu,
                "wall": wall,
                "ess": ess,
                "leapfrogs": float(trace["sample_stats"]["n_steps"].mean()),
                "divergences": int(trace["sample_stats"]["diverging"].sum()),
                "moments": {
                    name: [
                        float(x.values.reshape(*x.shape[:2], -1)[..., 0].mean()),
                        float(x.values.reshape(*x.shape[:2], -1)[..., 0].std()),
                    ]
                    for name, x in posterior.items()
                },
            }
        )
    with open(out, "w") as file:  # noqa: PTH123
        json.dump(runs, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
