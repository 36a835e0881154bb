"""The `sample` verb: fit what has changed, keep what has not, and lose nothing when one fit fails."""

import logging
from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cellgrow.config import Config, ConfigLike, load_config
from cellgrow.errors import CellgrowError, InputError
from cellgrow.resources import require
from cellgrow.results.reader import provenance
from cellgrow.results.store import open_result, stored_fingerprint, write_result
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
    """Fit a config in memory, to its own files or to `table`.

    The egg model, or one `law`, gives the result itself. Otherwise the tree has each law's result as a
    child, as in `fits["exponential"]`.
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
) -> pd.DataFrame:
    """Fit configs into `out`, skipping results that are up to date. Returns a row per result."""
    many = [configs] if isinstance(configs, Config | dict | str | PathLike) else list(configs)
    folder, rows = Path(out), {}
    pending: list[Job] = []

    def path_of(job: Job) -> Path:
        return folder / f"{job.name}.nc"

    loaded = [load_config(config) for config in many]
    _refuse_clashes(loaded)
    for config in loaded:
        try:
            jobs = plan_jobs(config)
        except CellgrowError as error:
            if len(loaded) == 1:
                raise
            rows[config.name] = _failed(config.where, error)
            continue
        for line in dict.fromkeys(jobs[0].data.describe() + [note for job in jobs for note in job.notes]):
            log.info("%s: %s", config.name, line)
        for job in jobs:
            try:
                if stored_fingerprint(path_of(job)) == job.fingerprint and not force:
                    with open_result(path_of(job)) as result:
                        rows[job.name] = _row(path_of(job), "unchanged", result)
                    continue
                folder.mkdir(parents=True, exist_ok=True)
                disk = sum(other.result_bytes for other in [*pending, job])
                require(
                    job.memory_bytes * (not scheduler) or 2 * job.result_bytes,
                    disk,
                    folder,
                    job.name,
                    _TOO_LARGE,
                )
                rows[job.name] = {}
                pending.append(job)
            except CellgrowError as error:
                rows[job.name] = _failed(path_of(job), error)

    with closing(fit_jobs(pending, scheduler)) as outcomes:
        for job, outcome in outcomes:
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                write_result(outcome, path_of(job))
                rows[job.name] = _row(path_of(job), "fitted", outcome)
                log.info("%s: written to %s", job.name, path_of(job))
            except Exception as error:  # whatever ended one fit, the others are still wanted
                log.debug("%s failed", job.name, exc_info=True)
                rows[job.name] = _failed(path_of(job), error)
            del outcome
    return pd.DataFrame(list(rows.values()), columns=["result", "status", "converged", "seconds", "message"])


def _refuse_clashes(configs: list[Config]) -> None:
    """Two configs must not write one file, even where file names ignore case."""
    writers: dict[str, Config] = {}
    for config in configs:
        for suffix in [f"_{law}" for law in config.growth.laws] if config.model == "growth" else [""]:
            name = config.name + suffix
            if (other := writers.setdefault(name.casefold(), config)) is not config:
                problem = f"{other.where} and {config.where} would both write {name}.nc."
                raise InputError(problem, "Rename one, or sample them into different folders with --out.")


def _row(path: Path, status: str, result: xr.DataTree) -> dict[str, Any]:
    record = provenance(result)
    notes = ["simulated data"] * result.attrs["simulated"]
    if (runs := max(map(len, record.runs.values()))) > 1:
        notes.append(f"took {runs} runs")
    if not result.attrs["converged"]:
        notes.append("see `cellgrow diagnose`")
    seconds = record.seconds if status == "fitted" else 0.0
    return {
        "result": str(path),
        "status": status,
        "converged": bool(result.attrs["converged"]),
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
