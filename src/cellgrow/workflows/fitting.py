"""Running fits: each condition of each job is a task of its own, and tasks run side by side."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from cellgrow.engine.compile import executables
from cellgrow.engine.executor import run_jobs
from cellgrow.inference.effort import Effort
from cellgrow.inference.egg import EggFit, fit_eggs
from cellgrow.inference.growth.fit import ConditionFit, fit_condition
from cellgrow.inference.programs import PlainProgram
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.specify import Condition
from cellgrow.resources import available_memory
from cellgrow.results.growth import event_dtype
from cellgrow.workflows.jobs import Job, result_of

type Fit = ConditionFit | EggFit


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one posterior; it reads no file."""

    model: Condition | EggModel
    effort: Effort
    events: str
    seed: list[int]
    label: str
    plain: PlainProgram
    dtype: type = float

    @property
    def rows(self) -> int:
        return len(self.model.size if isinstance(self.model, EggModel) else self.model.series.size)


def tasks_of(job: Job) -> list[Task]:
    sampler, effort = job.config.sampler, job.effort
    if isinstance(job.model, EggModel):
        return [Task(job.model, effort, "exact", [*job.seed, 1], job.name, job.plain)]
    conditions, dtype = job.model.conditions, event_dtype(job.model)
    labels = [f"{job.name} ({each.name})" for each in conditions] if len(conditions) > 1 else [job.name]
    return [
        Task(condition, effort, sampler.events, [*job.seed, number], label, job.plain, dtype)
        for number, (condition, label) in enumerate(zip(conditions, labels, strict=True), 1)
    ]


def run_task(task: Task) -> tuple[Fit, float]:
    """The fit, and the seconds that it took."""
    started, rng = time.perf_counter(), np.random.default_rng(task.seed)
    fit: Fit
    if isinstance(task.model, EggModel):
        fit = fit_eggs(task.model, task.effort, rng, task.label, task.plain)
    else:
        fit = fit_condition(task.model, task.effort, task.events, rng, task.label, task.dtype, task.plain)
    return fit, time.perf_counter() - started


def fit_jobs(jobs: list[Job], scheduler: str | None = None) -> Generator[tuple[Job, xr.DataTree | Exception]]:
    """Each job with its result, or the error that ended it, as soon as all its tasks are done."""
    if not jobs:
        return
    at_once = None
    if not scheduler:
        executables(sorted({program for job in jobs for program in job.programs}))
        at_once = available_memory() // max(job.memory_bytes + job.result_bytes for job in jobs)
    tasks = [tasks_of(job) for job in jobs]
    # The largest job first, so that no core idles at the end; job by job, so that few are held in memory.
    queue = sorted(
        ((owner, place) for owner, own in enumerate(tasks) for place in range(len(own))),
        key=lambda at: (-jobs[at[0]].result_bytes, at[0], -tasks[at[0]][at[1]].rows),
    )
    done: dict[int, dict[int, tuple[Fit, float]]] = {owner: {} for owner in range(len(jobs))}
    with closing(run_jobs(run_task, [tasks[i][j] for i, j in queue], scheduler, at_once)) as outcomes:
        for index, outcome in outcomes:
            owner, place = queue[index]
            if owner not in done:  # another of its tasks has failed
                continue
            if isinstance(outcome, Exception):
                del done[owner]
                yield jobs[owner], outcome
                continue
            done[owner][place] = outcome
            del outcome
            if len(done[owner]) == len(tasks[owner]):
                yield jobs[owner], _assembled(jobs[owner], tasks[owner], done.pop(owner), scheduler)


def _assembled(
    job: Job, tasks: list[Task], done: dict[int, tuple[Fit, float]], scheduler: str | None
) -> xr.DataTree | Exception:
    # A condition that had to be lengthened sets the number of draws for all.
    draws = max(fit.runs[-1].draws for fit, _ in done.values())
    shorter = [place for place, (fit, _) in done.items() if fit.runs[-1].draws < draws]
    again = [replace(tasks[place], effort=replace(job.effort, draws=draws)) for place in shorter]
    with closing(run_jobs(run_task, again, scheduler)) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, Exception):
                return outcome
            done[shorter[index]] = outcome
    fits, seconds = zip(*(done.pop(place) for place in range(len(tasks))), strict=True)
    return result_of(job, list(fits), sum(seconds))
