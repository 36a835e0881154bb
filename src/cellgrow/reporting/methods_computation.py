"""The methods' paragraphs on sampling, approximations and software."""

from cellgrow.figures.study import Study
from cellgrow.inference.convergence import MAX_RHAT, MIN_BFMI, MIN_ESS
from cellgrow.inference.growth import compress, metropolis, quadrature
from cellgrow.inference.rates import checks as rate_checks
from cellgrow.inference.resampling import MAX_WEIGHTS_SD
from cellgrow.inference.runs import Run
from cellgrow.reporting import references
from cellgrow.reporting.prose import in_prose

_SPELLINGS = {
    "python": "Python",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "arviz": "ArviZ",
    "cmdstanpy": "CmdStanPy",
}


def sampling(study: Study) -> list[str]:
    runs = _kept_runs(study)

    def span(name: str) -> str:
        least, most = min(getattr(run, name) for run in runs), max(getattr(run, name) for run in runs)
        return f"{least:,}" if least == most else f"{least:,} to {most:,}"

    thinned = "" if span("thin") == "1" else f", thinned by {span('thin')},"
    whose = "The laws' posteriors" if study.has_rates else "Posteriors"
    converged = all(fit.tree.attrs["converged"] for fit in study.fits)
    sentences = [
        f"{whose} were sampled with the No-U-Turn sampler ({references.NUTS}) of Stan "
        f"({references.STAN}), in {span('chains')} chains of {span('draws')} draws{thinned} after "
        f"{span('warmup')} warm-up iterations (seed {study.config['sampler']['seed']}).",
        "A fit had to have no divergence and no saturated tree depth; for every parameter a "
        f"rank-normalised R-hat of at most {MAX_RHAT} and bulk and tail effective sample sizes of at least "
        f"{MIN_ESS} ({references.RHAT}); and an E-BFMI of at least {MIN_BFMI} ({references.BFMI}).",
        "Every fit met these conditions." if converged else "NOT EVERY FIT MET THESE CONDITIONS.",
    ]
    if "log_prior" in study.tree.children:
        sentences.append(
            f"Sensitivity to the priors was checked by power-scaling ({references.POWER_SCALING})."
        )
    return [*sentences, "Intervals are central 95% intervals."]


def approximations(study: Study) -> list[str]:
    """Each one that was used, with its bound and the largest error that was measured."""
    runs, sentences = _kept_runs(study), []
    if not study.is_growth:
        return []
    if all(run.events == "exact" for run in runs):
        sentences.append("The sampler followed the likelihood of every measurement, with no approximation.")
    if (error := _largest(runs, "compression_error")) is not None:
        sentences.append(
            "To save time, each event's likelihood was reduced to a quadratic form in the law's values at "
            "a few ages. Between posterior draws this changed the whole log likelihood by at most "
            f"{error:.1g}, against a bound of {compress.MAX_ERROR}."
        )
    if (error := _largest(runs, "integration_error")) is not None:
        which = "Events'" if all(run.events == "integrated" for run in runs) else "In some fits, events'"
        sentences.append(
            f"{which} own parameters were integrated out by adaptive Gauss-Hermite quadrature "
            f"({references.QUADRATURE}). Over the posterior, the sd of the error in the whole log density "
            f"was at most {error:.1g}, against a bound of {quadrature.MAX_ERROR}."
        )
    if (error := _largest(runs, "surrogate_error")) is not None:
        sentences.append(
            "The cells' and the population's means were integrated out by expectation propagation "
            f"({references.EXPECTATION_PROPAGATION}). The sampler followed a polynomial surrogate of the "
            "resulting likelihood, and its draws were weighted by that likelihood itself and resampled "
            f"({references.IMPORTANCE_CORRECTION}); the weights' sd was at most {error:.1g}, against a "
            f"bound of {MAX_WEIGHTS_SD}."
        )
    if any(run.events == "integrated" for run in runs):
        sentences.append("What had been integrated out was then drawn from its conditional distribution.")
    if (share := _largest(runs, "unmoved")) is not None:
        sentences.append(
            f"That used independence Metropolis steps ({references.METROPOLIS}), after which at most "
            f"{share:.1%} of draws were still at their start, against a bound of "
            f"{metropolis.MAX_UNMOVED:.1%}."
        )
    if (error := _largest(runs, "level_error")) is not None:
        sentences.append(
            f"Each law's total log likelihood over the events was within {error:.1g} of a finer "
            f"quadrature's, against a bound of {quadrature.MAX_LEVEL_ERROR}."
        )
    return sentences


def rate_computation(study: Study) -> list[str]:
    runs = [attempts[-1] for attempts in study.fits[0].provenance.rate_runs.values()]
    if not runs:
        return []
    filtered = "The rate model's likelihood was computed by a Kalman filter"
    if (error := _largest(runs, "surrogate_error")) is None:
        return [f"{filtered} in Stan, and sampled and checked as above, with no approximation."]
    sentences = [
        f"{filtered}, with everything but its sds and correlation times integrated out exactly. These were "
        f"sampled by independence Metropolis chains ({references.METROPOLIS}) on an emulator of that "
        "likelihood, and had to meet the same limits on R-hat and effective sample size.",
    ]
    if spread := _largest(runs, "weights_sd"):
        sentences.append(
            "Where the emulator was not accurate enough, the draws were weighted by the likelihood itself "
            f"and resampled ({references.IMPORTANCE_CORRECTION}); the weights' sd was at most {spread:.1g}, "
            f"against a bound of {MAX_WEIGHTS_SD}."
        )
    if error:
        sentences.append(
            f"{'Elsewhere' if spread else 'Over the posterior'}, the sd of the emulator's error in the log "
            f"likelihood was at most {error:.1g}, against a bound of {rate_checks.MAX_ERROR}."
        )
    if share := _largest(runs, "truncated"):
        sentences.append(
            f"The heaviest proposals' weights were truncated, which took at most {100 * share:.1g}% of all "
            f"the weight, against a bound of {rate_checks.MAX_TRUNCATED:.1%}."
        )
    drawn = "The other terms were then drawn from their Gaussian conditionals, given a subset of those draws."
    return [*sentences, drawn]


def software(study: Study) -> list[str]:
    provenance = study.fits[0].provenance
    versions = {"CmdStan": provenance.cmdstan} | provenance.versions
    ours = versions.pop("cellgrow")
    others = in_prose([f"{_SPELLINGS.get(name, name)} {version}" for name, version in versions.items()])
    return [f"The analysis used cellgrow {ours}, with {others}."]


def _kept_runs(study: Study) -> list[Run]:
    return [attempts[-1] for fit in study.fits for attempts in fit.provenance.runs.values()]


def _largest(runs: list[Run], name: str) -> float | None:
    return max((abs(error) for run in runs if (error := getattr(run, name)) is not None), default=None)
