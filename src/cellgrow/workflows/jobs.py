"""One fit: a model, its data and its settings in; a complete result out."""

import hashlib
import json
import platform
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow import __version__
from cellgrow.config import Config
from cellgrow.engine.programs import Program, stan_folder
from cellgrow.engine.progress import progress
from cellgrow.engine.toolchain import cmdstan_version
from cellgrow.errors import InputError
from cellgrow.inference.effort import Effort, ended_well
from cellgrow.inference.growth.fit import first_program, routes
from cellgrow.inference.programs import PlainProgram, plain_program, program_for
from cellgrow.inference.rates.quantities import Rates
from cellgrow.lineages import Eggs, Tracks, load_eggs, load_tracks
from cellgrow.models.egg import EggModel, specify_eggs
from cellgrow.models.growth.specify import GrowthSpec, specify
from cellgrow.results.egg import egg_groups, egg_prior_groups
from cellgrow.results.growth import event_dtype, growth_groups, growth_prior_groups
from cellgrow.results.provenance import Provenance
from cellgrow.results.rates import rate_groups
from cellgrow.results.store import FORMAT_VERSION

MOST_EVENTS = 250_000
_READ_ONLY = ("diagnostics", "analysis", "figures", "reporting", "cli")  # these shape no result
_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "cmdstanpy")


@dataclass(frozen=True)
class Job:
    """All that a worker needs; it reads no file."""

    config: Config
    data: Tracks | Eggs
    model: GrowthSpec | EggModel
    plain: PlainProgram

    @property
    def law(self) -> str:
        return self.model.law.name if isinstance(self.model, GrowthSpec) else ""

    @property
    def name(self) -> str:
        return f"{self.config.name}_{self.law}" if self.law else self.config.name

    @property
    def notes(self) -> list[str]:
        return self.model.notes if isinstance(self.model, GrowthSpec) else []

    @property
    def programs(self) -> set[Program]:
        """The Stan programs that it will most likely need."""
        if isinstance(self.model, EggModel):
            return {self.plain.program}
        return {first_program(self.config.sampler.events, self.plain)}

    @property
    def result_bytes(self) -> int:
        draws = self.effort.chains * self.effort.draws
        if isinstance(self.model, EggModel):
            per_draw = 8 * (len(self.model.size) + 4 * len(self.model.groups))
        else:
            every, width = (
                [c.series for c in self.model.conditions],
                np.dtype(event_dtype(self.model)).itemsize,
            )
            per_draw = sum(4 * width * series.n_events + 16 * series.n_cells + 300 for series in every)
        return draws * per_draw + 70 * len(self.data.rows) + 20_000_000

    @property
    def memory_bytes(self) -> int:
        """The draws, their copy on the way to the file, and the rows' and cells' working arrays."""
        cells = (
            max(c.series.n_cells for c in self.model.conditions) if isinstance(self.model, GrowthSpec) else 0
        )
        of_cells = 200 * cells * self.effort.chains * self.effort.draws
        return 300_000_000 + 3 * self.result_bytes + 400 * len(self.data.rows) + of_cells

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json")

    @property
    def fingerprint(self) -> str:
        """Changes with the data, the config or the code; but adding a law leaves the others' alone."""
        settings = self.settings
        settings.get("growth", {}).pop("laws", None)
        described = [settings, self.name, self.data.sources, self.data.simulated, cmdstan_version(), _code()]
        described.append(self.plain.program.text)
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        frames = [self.data.rows]
        if isinstance(self.data, Tracks):
            frames += [self.data.events, self.data.columns]
        for frame in frames:
            digest.update(json.dumps(list(map(str, frame.columns))).encode())
            if not frame.empty:
                digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()

    @property
    def effort(self) -> Effort:
        if (
            isinstance(self.model, GrowthSpec)
            and routes(self.config.sampler.events, self.plain)[0] == "integrated"
        ):
            n_frames = np.concatenate([each.series.n_frames for each in self.model.conditions])
            return Effort.first(self.config.sampler, n_frames)
        return Effort.first(self.config.sampler)

    @property
    def seed(self) -> list[int]:
        return [self.config.sampler.seed, zlib.crc32(self.law.encode())]

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@progress("reading the data")
def plan_jobs(config: Config, table: pd.DataFrame | None = None, laws: list[str] | None = None) -> list[Job]:
    """The config's fits, with the data read and every setting checked."""
    if config.model == "egg_area":
        if laws:
            raise InputError(f"{config.where}: the egg-area model has no growth law.", "Leave the law out.")
        eggs = load_eggs(config, table)
        return [Job(config, eggs, specify_eggs(config, eggs), program_for(config, ""))]
    tracks = load_tracks(config, table)
    if (events := int((tracks.events["excluded"] == "").sum())) > MOST_EVENTS:
        problem = f"{config.where}: {events:,} events; one fit takes at most {MOST_EVENTS:,}."
        raise InputError(problem, "Give each condition or experiment its own config.")
    laws = laws or config.growth.laws
    if config.growth.fits_rates and plain_program("rates").edited:
        problem = (
            f"{config.where}: stan/rates.stan was edited, but cellgrow's rates follow only the shipped model."
        )
        raise InputError(problem, "Restore that file, or set rates = false under [growth].")
    if config.growth.program and len(laws) > 1:
        problem = f"{config.where}: [growth] program stands for one law, but laws has {len(laws)}."
        raise InputError(problem, 'Name the law that it is closest to, as in laws = ["exponential"].')
    return [Job(config, tracks, specify(config, tracks, law), program_for(config, law)) for law in laws]


@progress("putting the result together")
def result_of(job: Job, fits: list[Any], rates: dict[str, Rates], seconds: float) -> xr.DataTree:
    """The complete result, from the fit of the eggs or those of the conditions and their rate models."""
    rng = job.generator()
    if isinstance(job.model, GrowthSpec):
        groups, runs = (
            growth_groups(job.model, fits, job.plain, rng),
            {fit.condition.name: fit.runs for fit in fits},
        )
    else:
        assert isinstance(job.data, Eggs)
        groups, runs = egg_groups(job.model, job.data, fits[0], job.plain, rng), {"all": fits[0].runs}
    if rates:
        assert isinstance(job.data, Tracks)
        groups |= rate_groups(job.data, rates)
    rate_runs = {name: fit.runs for name, fit in rates.items()}
    tree = _tree(
        job,
        groups,
        runs=runs,
        rate_runs=rate_runs,
        cmdstan=cmdstan_version(),
        seconds=round(seconds, 2),
        program=job.plain.program.text if job.plain.edited else "",
    )
    tree.attrs["fingerprint"] = job.fingerprint
    if job.plain.edited:
        tree.attrs["program"] = job.plain.file_name
    tree.attrs["converged"] = int(ended_well([*runs.values(), *rate_runs.values()]))
    return tree


@progress("drawing from the priors")
def before_fitting(job: Job) -> xr.DataTree:
    """A result's data, prior and prior predictive groups, which need no Stan."""
    if isinstance(job.model, GrowthSpec):
        return _tree(job, growth_prior_groups(job.model, job.generator()))
    assert isinstance(job.data, Eggs)
    return _tree(job, egg_prior_groups(job.model, job.data, job.generator()))


def _tree(job: Job, groups: dict[str, xr.Dataset], **record: Any) -> xr.DataTree:
    if isinstance(study := job.model, GrowthSpec):
        priors = {
            c.name: {study.public_name(k): str(p) for k, p in c.model.priors.items()}
            for c in study.conditions
        }
    else:
        priors = {"all": {name: str(prior) for name, prior in study.priors.items()}}
    provenance = Provenance(
        config=job.settings,
        sources=job.data.sources,
        priors=priors,
        notes=job.data.describe() + job.notes,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"cellgrow": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        **record,
    )
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "cellgrow_format": FORMAT_VERSION,
        "model": job.config.model,
        "law": job.law,
        "name": job.name,
        "simulated": int(job.data.simulated),
        "size_unit": job.data.size_unit,
        "time_unit": job.data.time_unit if isinstance(job.data, Tracks) else "",
        "provenance": provenance.model_dump_json(),
    }
    return tree


@cache
def _code() -> str:
    """A digest of all that shapes a result."""
    package = Path(__file__).parents[1]
    # Named by what is left out, so that code that is moved or added cannot escape the digest.
    files = [file for file in package.rglob("*.py") if file.relative_to(package).parts[0] not in _READ_ONLY]
    files += stan_folder().rglob("*.stan")
    return hashlib.sha256(
        b"".join(sorted(hashlib.sha256(file.read_bytes()).digest() for file in files))
    ).hexdigest()
