"""Methods to paste into a paper, written from what was fitted: the data, the models and the measurements."""

from pathlib import PurePath

from cellgrow.analysis.contest import LEAST_LEAD
from cellgrow.analysis.moments import OUTLYING_SDS
from cellgrow.analysis.replicates import DAY_PRIOR, RESIDUAL_PRIOR
from cellgrow.figures.study import Study
from cellgrow.inference.rates.quantities import BODY
from cellgrow.lineages.reasons import counted
from cellgrow.models.parameters import names_at
from cellgrow.reporting import references
from cellgrow.reporting.blocks import Bibliography, Block, Levels, Section
from cellgrow.reporting.methods_computation import approximations, rate_computation, sampling, software
from cellgrow.reporting.prose import in_prose

_MOST_FILES = 3
_NOISE_SCALES = {
    "lognormal": "Each event had its own noise scale sigma, lognormal about mu_sigma.",
    "normal": "Each event had its own noise scale sigma, normal about mu_sigma and truncated at zero.",
    "shared": "All events shared one noise scale, sigma.",
}
# As docs/quality.md defines them. The other reasons say all in their names.
_RULES = {
    "spike": "one or two frames over 10% and 5 noise sds off the median of their neighbours",
    "fragment": "events with fewer than 5 usable frames, or a quarter of the usual number if that is less",
    "jump in size": "events with a lasting rise of over 25% and 5 noise sds in one step, beyond growth",
    "filament": "events that end over twice the median division size, and 4 robust sds above it",
    "debris": "events that end under half the median birth size, and 4 robust sds below it",
}
# The release that wrote results of format 1 had only the rules above.
_RULES_SINCE_FORMAT_2 = {
    "debris": f"{_RULES['debris']}, and tracks that never reach a tenth of the typical size",
    "clump": "events that start at over ten times the median first size, and 4 robust sds above it",
}


def methods_section(study: Study) -> Section:
    if study.is_growth:
        steps = [_data(study), _rate_model(study), _laws(study), _comparison(study), _cycles(study)]
    else:
        steps = [_data(study), _eggs(study)]
    steps += [
        _replicates(study),
        sampling(study),
        approximations(study),
        rate_computation(study),
        software(study),
    ]
    paragraphs = [" ".join(filter(None, sentences)) for sentences in steps if sentences]
    cited = references.cited_in(" ".join(paragraphs))
    blocks: list[Block] = [*paragraphs]
    if study.is_growth and not study.fits[0].program:
        blocks.append(_levels(study))
    bibliography = Bibliography([work.entry() for work in cited], "\n".join(work.bibtex() for work in cited))
    return Section("Methods", [*blocks, bibliography])


def _data(study: Study) -> list[str]:
    data, design = study.data, study.design
    if study.is_growth:
        what = (
            f"{counted(len(data['size']), 'size measurement')} in "
            f"{counted(len(data['event']), 'growth event')} of {counted(len(data['cell']), 'cell')}, where "
            "an event is one cell cycle and a cell is one lineage"
        )
    else:
        what = f"the sizes of {counted(len(data['size']), 'egg')}"
    sources = study.fits[0].provenance.sources
    files = [f"{PurePath(name).name} (SHA-256 {digest[:12]}…)" for name, digest in sources.items()]
    if len(files) > _MOST_FILES:
        files = [*files[:_MOST_FILES], counted(len(files) - _MOST_FILES, "more file")]
    sentences = ["The data were simulated."] if study.simulated else []
    sentences.append(f"We analysed {what}, from {in_prose(files) or 'a table given in Python'}.")
    if len(design.units) > 1:
        kinds = counted(len(design.conditions), "condition" if study.is_growth else "group")
        counts = sorted({len(design.of(name)) for name in design.conditions})
        each = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        sentences.append(
            f"There were {each} replicates of each of {kinds}, and each replicate of each was fitted "
            "separately."
            if design.replicated
            else f"Each of {kinds} was fitted separately."
        )
    return sentences + _exclusions(study)


def _exclusions(study: Study) -> list[str]:
    counts = study.excluded["reason"].value_counts(sort=False)
    sentences = []
    if study.is_growth and study.config.get("quality", {}).get("exclude", True):
        applied = _RULES if study.tree.attrs["cellgrow_format"] == 1 else _RULES | _RULES_SINCE_FORMAT_2
        rules = "; ".join(f"{reason}, {rule}" for reason, rule in applied.items())
        sentences += [
            "Before any fit, missed and false divisions were repaired from the drops in size, and "
            "measurements were left out if missing, not positive, untracked, repeated or flagged by the "
            f"tracker, or by these rules, which use no growth law: {rules}."
        ]
    if counts.empty:
        return [*sentences, "No measurement was left out."]
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in counts.items())
    return [*sentences, f"We left out {counted(int(counts.sum()), 'further measurement')} ({reasons})."]


def _eggs(study: Study) -> list[str]:
    return ["Sizes were modelled as normal, with a mean mu and an sd sigma for each group.", _priors(study)]


def _rate_model(study: Study) -> list[str]:
    if not study.has_rates:
        return []
    sentences = [
        "Growth rates come from a model that assumes no growth law. The rate of change of log size was the "
        "sum of a mean, a profile against cell age, a trend in experiment time, an effect of the lineage, "
        "an effect of the cycle that daughters partly inherit, and an Ornstein-Uhlenbeck fluctuation "
        f"({references.ORNSTEIN_UHLENBECK}) that runs on through each division; terms that the data could "
        "not show were dropped.",
        "Profile and trend were piecewise linear, with random-walk priors. Measured log size had a white "
        "error and a slowly decaying one. All sds and correlation times had broad lognormal priors on the "
        "data's own scale.",
        f"Instantaneous rates are from the simulation smoother ({references.SMOOTHER}), with intervals of "
        "±1.96 posterior sds.",
        "The exponent is the slope of log elongation speed on log size as the average cell goes from "
        f"{BODY[0]:.0%} to {BODY[1]:.0%} of its cycle: 0 is linear and 1 exponential growth. Doubling time "
        "is ln 2 over the mean rate.",
        "A lag, a dip, a change of phase or a change in time was named only if it was at least 3.5 "
        "posterior sds from zero and large: 15% at an end of the cycle, 12% within it, or 10% between two "
        "eighths of the experiment.",
    ]
    quantities = study.rates("condition")["quantity"]
    if effects := [name for name in quantities.unique() if name.startswith("effect of ")]:
        sentences.insert(2, f"Covariates added linear terms to the rate ({'; '.join(effects)}).")
    return sentences


def _laws(study: Study) -> list[str]:
    if program := study.fits[0].program:
        return [
            f"Size was modelled by our own Stan program, {program}, which defines its law, noise and priors."
        ]
    variables, growth = study.tree["posterior"], study.config["growth"]
    laws = in_prose([f"the {fit.name} law (size = {fit.law.formula})" for fit in study.fits])
    levels = "its cell's means" if "mu_k" in variables else "the population's means"
    if "tau_k" in variables:
        levels += ", and the cells' means were normal about the population's"
    sentences = [
        f"Each event's sizes were modelled in a Bayesian hierarchy by {laws}, with t the time since its "
        "first frame.",
        f"Each event's initial size a0 and rate k were normally distributed about {levels}.",
    ]
    if growth["population"] and 0 < study.data["born"].mean() < 1:
        sentences.append("Events first seen after birth had a separate, broad prior for a0.")
    if "rho" in variables:
        noise = "correlated in time, as a first-order autoregressive drift plus a white part"
    else:
        noise = "independent between frames"
    return [
        *sentences,
        f"Measurement noise was Gaussian and {noise}.",
        _NOISE_SCALES[growth["noise_scale"]],
        "A law's doubling time is the age at which its curve, at the mean a0 and k, reaches twice a0.",
        _priors(study),
    ]


def _priors(study: Study) -> str:
    given = study.config["priors"]
    stated = [f"{name} ~ {text}" for name, text in given.items() if isinstance(text, str)]
    stated += [
        f"{name} ~ {text} ({law} law)"
        for law, texts in given.items()
        if isinstance(texts, dict)
        for name, text in texts.items()
    ]
    listed = "The supplementary table of priors lists every one as used."
    if not stated:
        return f"Priors were weakly informative and scaled to the data. {listed}"
    return (
        f"Priors were {in_prose(stated)}, each restricted to its parameter's range; any others were weakly "
        f"informative and scaled to the data. {listed}"
    )


def _comparison(study: Study) -> list[str]:
    if study.comparison is None:
        return []
    return [
        "Laws were compared by leave-one-event-out cross-validation with Pareto-smoothed importance "
        f"sampling ({references.LOO}), each event's own parameters being integrated out. A law was favoured "
        f"if its lead in expected log predictive density (elpd) exceeded {LEAST_LEAD} and the lead's 95% "
        "interval excluded zero, both with and without the events whose Pareto k was too high."
    ]


def _cycles(study: Study) -> list[str]:
    if study.physiology.empty:
        return []
    return [
        "Cell cycles were measured without a growth law. Birth and division were placed midway between the "
        "frames around them, and the sizes there were read from a line through the nearest sixth of the "
        "frames.",
        "Means and coefficients of variation (CVs) are of complete cycles, weighted by the inverse of the "
        f"chance that so long a cycle is seen whole before filming stops ({references.KAPLAN_MEIER}).",
        "The size-control slope is that of division size on birth size. CVs, slopes and mother-daughter "
        "correlations were corrected for frame-to-frame noise and for the frame interval; slopes and "
        f"correlations exclude cycles over {OUTLYING_SDS} robust sds from the median or the line.",
        "Their intervals are by jackknife over lineages or, where these were few, over runs of successive "
        "cycles.",
    ]


def _replicates(study: Study) -> list[str]:
    design = study.design
    if not design.replicated:
        if len(design.units) == 1:
            return []
        return [
            "Differences and ratios were computed from each sample's posterior. As no replicates were named, "
            "they are between these samples, and leave out variation from day to day."
        ]
    shared, priors = "", f"the residual's sd was gamma{RESIDUAL_PRIOR}"
    if design.paired:
        shared = ", a normal effect of the replicate that its conditions share,"
        priors += f", and that of the shared effect's gamma{DAY_PRIOR}"
    return [
        "Each quantity's estimates in the replicates, with their errors, were pooled in a second "
        f"hierarchical model, on the log scale where positive: the condition's mean{shared} and a normal "
        "residual.",
        f"The prior of {priors}, by shape and rate. The sds were put on a grid, given which the means were "
        "drawn exactly.",
        "Intervals of conditions, and of their differences and ratios, therefore include the variation "
        "between replicates; they are not corrected for multiple comparisons. Data are shown as SuperPlots "
        f"({references.SUPERPLOTS}).",
    ]


def _levels(study: Study) -> Levels:
    variables = study.tree["posterior"]
    titles = {
        "hyper": "Spreads and noise",
        "population": "Population",
        "cell": "Cell (a lineage)",
        "event": "Event (a cycle)",
    }
    levels = [
        (title, ", ".join(name for name in names_at(level) if name in variables))
        for level, title in titles.items()
    ]
    return Levels([*(level for level in levels if level[1]), ("Frame", "size")])
