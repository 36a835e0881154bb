"""A methods paragraph, and a diagram of the levels, written from what was fitted."""

from pathlib import PurePath

from cellgrow.lineages.reasons import counted
from cellgrow.reporting.page import Levels, Section
from cellgrow.reporting.study import Study

_SCALES = {
    "lognormal": "Each event had its own noise scale sigma, lognormal about mu_sigma.",
    "normal": "Each event had its own noise scale sigma, normal about mu_sigma and truncated at zero.",
    "shared": "All events shared one noise scale, sigma.",
}


def methods_section(study: Study) -> Section:
    model = _growth(study) if study.is_growth else _eggs(study)
    simulated = ["The data were simulated."] * study.simulated
    paragraph = " ".join([*simulated, *model, _priors(study), *_sampling(study)])
    sources = study.fits[0].provenance.sources
    listed = [f"{PurePath(name).name} (SHA-256 {digest[:12]}…)" for name, digest in list(sources.items())[:3]]
    listed += [counted(len(sources) - 3, "more file")] * (len(sources) > 3)
    origin = f"Data: {in_prose(listed) or 'a table given in Python'}."
    return Section("Methods", [paragraph, *([_levels(study)] if study.is_growth else []), origin])


def in_prose(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _eggs(study: Study) -> list[str]:
    return [
        f"Sizes of {counted(len(study.data['size']), 'egg')} in {counted(len(study.conditions), 'group')} "
        "were modelled as normally distributed, with a mean mu and an sd sigma for each group."
    ]


def _growth(study: Study) -> list[str]:
    data, variables = study.data, study.tree["posterior"]
    growth, excluded = study.fits[0].provenance.config["growth"], study.tree["excluded"].dataset
    laws = in_prose([f"{fit.name} (size = {fit.law.formula})" for fit in study.fits])
    sentences = [
        f"We analysed {counted(len(data['size']), 'size measurement')} in "
        f"{counted(len(data['event']), 'growth event')} of {counted(len(data['cell']), 'cell')}"
        + f" under {len(study.conditions)} conditions, each fitted separately" * (len(study.conditions) > 1)
        + "."
    ]
    if reasons := sorted(set(excluded["reason"].values.tolist())):
        rows = counted(excluded.sizes["row"], "further measurement")
        sentences += [f"We left out {rows} beforehand, by rules common to all laws ({', '.join(reasons)})."]
    sentences += [
        f"Size was modelled in a Bayesian hierarchy by the {laws} growth law{'s' * (len(study.fits) > 1)}, "
        "with t the time since the event's first frame."
    ]
    about = "its cell's means" if "mu_k" in variables else "the population's means"
    cells = ", and the cells' means were normal about the population's" * ("tau_k" in variables)
    sentences += [f"Each event's initial size a0 and rate k were normally distributed about {about}{cells}."]
    if growth["population"] and not data["born"].all():
        sentences += ["Events first seen after birth had a separate, broad prior for a0."] * bool(
            data["born"].any()
        )
    sentences += [
        "Measurement noise was Gaussian and correlated in time, as a first-order autoregressive drift plus a "
        "white part."
        if "rho" in variables
        else "Measurement noise was Gaussian and independent between frames.",
        _SCALES[growth["noise_scale"]],
    ]
    return sentences


def _priors(study: Study) -> str:
    provenance = study.fits[0].provenance
    given = provenance.config["priors"]
    stated = [f"{name} ~ {text}" for name, text in given.items() if isinstance(text, str)]
    stated += [
        f"{name} ~ {text} ({law} law)"
        for law, texts in given.items()
        if isinstance(texts, dict)
        for name, text in texts.items()
    ]
    if not stated:
        return "Priors were weakly informative and scaled to the data."
    used = {name for fit in study.fits for texts in fit.provenance.priors.values() for name in texts}
    if (study.is_growth and study.data["born"].all()) or not provenance.config.get("growth", {}).get(
        "population"
    ):
        used.discard("cut_a0")
    rest = "; the others were weakly informative and scaled to the data" * bool(used - set(given))
    return f"Priors were {in_prose(stated)}, each restricted to its parameter's range{rest}."


def _sampling(study: Study) -> list[str]:
    provenance = study.fits[0].provenance
    runs = [attempts[-1] for fit in study.fits for attempts in fit.provenance.runs.values()]

    def span(name: str) -> str:
        least, most = min(getattr(run, name) for run in runs), max(getattr(run, name) for run in runs)
        return f"{least:,}" if least == most else f"{least:,} to {most:,}"

    thinned = f", thinned by {span('thin')}," * (span("thin") != "1")
    sentences = [
        f"Posteriors were sampled with the No-U-Turn sampler of CmdStan {provenance.cmdstan} through "
        f"cellgrow {provenance.versions['cellgrow']}, in {span('chains')} chains of {span('draws')} "
        f"draws{thinned} after {span('warmup')} warm-up iterations "
        f"(seed {provenance.config['sampler']['seed']})."
    ]
    if any(run.events == "integrated" for run in runs):
        which = "Event" if all(run.events == "integrated" for run in runs) else "In some fits, event"
        sentences += [f"{which}-level parameters were integrated out, then drawn from their conditionals."]
    sentences += [
        "Convergence was judged by divergences, rank-normalised R-hat, bulk and tail effective sample sizes, "
        "tree depth and E-BFMI."
    ]
    if len(study.fits) > 1:
        sentences += [
            "Laws were compared by leave-one-event-out cross-validation with Pareto-smoothed importance "
            "sampling, each event's own parameters being integrated out."
        ]
    return [*sentences, "Intervals are central 95% intervals."]


def _levels(study: Study) -> Levels:
    variables = study.tree["posterior"]

    def present(*names: str) -> str:
        return ", ".join(name for name in names if name in variables)

    levels = [
        ("Population", present("pop_a0", "pop_k") + "; cells vary by tau_a0, tau_k" * ("tau_k" in variables)),
        ("Cell", present("mu_a0", "mu_k")),
        ("Growth event", "a0, k; events vary by sigma_a0, sigma_k"),
        ("Frame", f"size; noise of {present('sigma', 'rho', 'persistence')}"),
    ]
    return Levels([level for level in levels if level[1]])
