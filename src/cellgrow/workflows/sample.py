"""The `sample` verb: fit what has changed, keep what has not, and lose nothing when one fit fails."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cellgrow.config import Config, ConfigLike, load_config
from cellgrow.errors import CellgrowError, InputError
from cellgrow.files import origin, require_writable
from cellgrow.resources import require
from cellgrow.results.findings import Findings
from cellgrow.results.provenance import Provenance
from cellgrow.results.store import stored_attributes, write_result
from cellgrow.workflows.earlier import is_current, set_aside_dropped
from cellgrow.workflows.fitting import fit_jobs
from cellgrow.workflows.jobs import Job, plan_jobs

log = logging.getLogger("cellgrow")

_TOO_LARGE = "Lower [sampler] draws, or give each condition its own config."


def sample(
    config: ConfigLike,
    table: pd.DataFrame | None = None,
    *,
    law: str | None = None,
    scheduler: str | None = None,
) -> xr.DataTree:
    """Fit a config in memory, and save nothing.

    Parameters
    ----------
    config : path, dict or Config
    table : DataFrame, optional
        Takes the place of the config's files.
    law : str, optional
        Fit this growth law alone.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the fitting.

    Returns
    -------
    xarray.DataTree
        The result itself for the egg model or one `law`; otherwise each law's result as a child.

    Examples
    --------
    >>> fits = cellgrow.sample("cells.toml")
    >>> cellgrow.summary(fits["exponential"])
    """
    jobs = plan_jobs(load_config(config), table, [law] if law else None)
    held = sum(job.result_bytes for job in jobs[1:])
    require(jobs[0].memory_bytes + held, 0, Path(), jobs[0].config.name, _TOO_LARGE)
    results = {}
    with closing(fit_jobs(jobs, scheduler)) as outcomes:
        for job, outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            if not outcome.attrs["converged"]:
                log.warning("%s has not converged; cellgrow.diagnose() says why.", job.name)
            results[job.law] = outcome
    if law or not jobs[0].law:
        return results[jobs[0].law]
    return xr.DataTree(children={job.law: results[job.law] for job in jobs})


def sample_files(
    configs: ConfigLike | Iterable[ConfigLike],
    out: str | PathLike[str] = "results",
    force: bool = False,
    scheduler: str | None = None,
) -> Findings:
    """Fit configs and save the results, skipping those that are up to date.

    A config replaces only its own earlier results. Those for laws that it no longer names are moved into
    `out`/dropped.

    Parameters
    ----------
    configs : path, dict or Config, or several
    out : path
        The folder for `<config>.nc` or `<config>_<law>.nc`.
    force : bool
        Fit again what is up to date, and replace results that came from another config of the same name.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the fitting.

    Returns
    -------
    Findings
        A row per result: `result` (its path), `status` ("fitted", "unchanged" or "failed"), `converged`,
        `seconds` and `message`.

    Examples
    --------
    >>> fits = cellgrow.sample_files(["wild_type.toml", "mutant.toml"])
    >>> cellgrow.report(fits["result"])
    """
    many = [configs] if isinstance(configs, Config | dict | str | PathLike) else list(configs)
    loaded = [load_config(config) for config in many]
    _refuse_clashes(loaded)
    batch = _Batch(Path(out), force, scheduler)
    for config in loaded:
        try:
            jobs = plan_jobs(config)
        except CellgrowError as error:
            if len(loaded) == 1:
                raise
            batch.rows[config.name] = _failed(config.where, error)
            continue
        for line in dict.fromkeys(jobs[0].data.describe() + [note for job in jobs for note in job.notes]):
            log.info("%s: %s", config.name, line)
        batch.add(jobs)
    batch.fit()
    columns = ["result", "status", "converged", "seconds", "message"]
    return Findings.of(pd.DataFrame(list(batch.rows.values()), columns=columns), batch.notes)


@dataclass
class _Batch:
    """The results that one call is to leave in a folder."""

    folder: Path
    force: bool
    scheduler: str | None
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)  # by job, in the order given
    notes: list[str] = field(default_factory=list)
    pending: list[Job] = field(default_factory=list)

    def path(self, job: Job) -> Path:
        return self.folder / f"{job.name}.nc"

    def add(self, jobs: list[Job]) -> None:
        """One config's jobs. If one may not be saved, none is fitted, so that its laws stay comparable."""
        try:
            stale = [job for job in jobs if not is_current(self.path(job), job, self.force)]
            for count, job in enumerate(stale, 1):
                self._require_room(job, [*self.pending, *stale[:count]])
            self.notes += set_aside_dropped(self.folder, jobs, self.force)
        except CellgrowError as error:
            self.rows |= {job.name: _failed(self.path(job), error) for job in jobs}
            return
        self.pending += stale
        for job in jobs:
            if any(job is other for other in stale):
                self.rows[job.name] = {}
            else:
                self.rows[job.name] = _row(
                    self.path(job), "unchanged", stored_attributes(self.path(job)) or {}
                )

    def _require_room(self, job: Job, to_be_saved: list[Job]) -> None:
        require_writable(self.folder)
        memory = 2 * job.result_bytes if self.scheduler else job.memory_bytes
        require(memory, sum(each.result_bytes for each in to_be_saved), self.folder, job.name, _TOO_LARGE)

    def fit(self) -> None:
        with closing(fit_jobs(self.pending, self.scheduler)) as outcomes:
            for job, outcome in outcomes:
                try:
                    self.rows[job.name] = self._save(job, outcome)
                except Exception as error:  # whatever ended one fit, the others are still wanted
                    log.debug("%s failed", job.name, exc_info=True)
                    self.rows[job.name] = _failed(self.path(job), error)
                del outcome

    def _save(self, job: Job, outcome: xr.DataTree | Exception) -> dict[str, Any]:
        if isinstance(outcome, Exception):
            raise outcome
        outcome.attrs["origin"] = origin(job.config.source, self.folder)
        write_result(outcome, self.path(job))
        log.info("%s: written to %s", job.name, self.path(job))
        return _row(self.path(job), "fitted", outcome.attrs)


def _refuse_clashes(configs: list[Config]) -> None:
    """Two configs must not write one file, even where file names ignore case."""
    writers: dict[str, Config] = {}
    for config in configs:
        for suffix in [f"_{law}" for law in config.growth.laws] if config.model == "growth" else [""]:
            name = config.name + suffix
            if (other := writers.setdefault(name.casefold(), config)) is not config:
                problem = f"{other.where} and {config.where} would both write {name}.nc."
                raise InputError(problem, "Rename one, or sample them into different folders with --out.")


def _row(path: Path, status: str, attributes: Mapping[Any, Any]) -> dict[str, Any]:
    record = Provenance.model_validate_json(attributes["provenance"])
    notes = ["simulated data"] if attributes["simulated"] else []
    if (runs := max(map(len, record.runs.values()), default=0)) > 1:
        notes.append(f"took {runs} runs")
    if not attributes["converged"]:
        notes.append("see `cellgrow diagnose`")
    seconds = record.seconds if status == "fitted" else 0.0
    return {
        "result": str(path),
        "status": status,
        "converged": bool(attributes["converged"]),
        "seconds": seconds,
        "message": "; ".join(notes),
    }


def _failed(path: Path | str, error: Exception) -> dict[str, Any]:
    message = (
        str(error)
        if isinstance(error, CellgrowError | OSError)
        else f"cellgrow met a fault of its own: {error!r}"
    )
    return {"result": str(path), "status": "failed", "converged": False, "seconds": 0.0, "message": message}
