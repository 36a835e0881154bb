"""Running fits: each condition, under each law and the rate model, is a task, and tasks run side by side."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xarray as xr

from cellgrow.engine.compile import executables
from cellgrow.engine.executor import run_all, run_jobs
from cellgrow.errors import CellgrowError, InputError
from cellgrow.inference.effort import Effort
from cellgrow.inference.egg import EggFit, fit_eggs
from cellgrow.inference.growth.fit import ConditionFit, fit_condition
from cellgrow.inference.programs import PlainProgram
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.inference.rates.quantities import Rates, rates_of
from cellgrow.lineages import Tracks
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.specify import Condition
from cellgrow.models.rates.specify import RateCondition, specify_rates
from cellgrow.resources import available_memory, require
from cellgrow.results.growth import event_dtype
from cellgrow.workflows.jobs import Job, result_of

type Fit = ConditionFit | EggFit | Rates


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one posterior; it reads no file."""

    model: Condition | EggModel | RateCondition
    effort: Effort
    events: str
    seed: list[int]
    label: str
    plain: PlainProgram
    dtype: type = float

    @property
    def rows(self) -> int:
        if isinstance(self.model, RateCondition):
            return len(self.model.rows)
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


def rate_tasks_of(job: Job) -> list[Task]:
    """They are the same for all of a config's laws."""
    config = job.config
    if not (isinstance(job.data, Tracks) and config.growth.fits_rates):
        return []
    # The plain program takes hours on a large table, so it must be asked for by both keys.
    events = "exact" if config.sampler.events == "exact" and config.growth.rates else "auto"
    conditions = specify_rates(job.data)
    labels = [f"{config.name} ({each.name})" for each in conditions] if len(conditions) > 1 else [config.name]
    return [
        Task(condition, Effort.first(config.sampler), events, [config.sampler.seed, number], label, job.plain)
        for number, (condition, label) in enumerate(zip(conditions, labels, strict=True), 1)
    ]


def run_task(task: Task) -> tuple[Fit, float]:
    """The fit, and the seconds that it took."""
    started, rng = time.perf_counter(), np.random.default_rng(task.seed)
    fit: Fit
    if isinstance(task.model, EggModel):
        fit = fit_eggs(task.model, task.effort, rng, task.label, task.plain)
    elif isinstance(task.model, RateCondition):
        draws = fit_rates(task.model.model, task.effort, rng, task.label, exact=task.events == "exact")
        fit = rates_of(task.model, draws, rng)
    else:
        fit = fit_condition(task.model, task.effort, task.events, rng, task.label, task.dtype, task.plain)
    return fit, time.perf_counter() - started


def fit_jobs(jobs: list[Job], scheduler: str | None = None) -> Generator[tuple[Job, xr.DataTree | Exception]]:
    """Each job with its result, or the error that ended it, as soon as all its tasks are done."""
    if not jobs:
        return
    at_once = None
    if not scheduler:
        with suppress(InputError):  # a user's faulty program ends its own job's task, and not the others
            executables(sorted({program for job in jobs for program in job.programs}))
        at_once = available_memory() // max(job.memory_bytes + job.result_bytes for job in jobs)
    tasks, needs = _queue(jobs)
    waiting = dict(enumerate(needs))
    done: dict[int, tuple[Fit, float]] = {}
    with closing(run_jobs(run_task, tasks, scheduler, at_once)) as outcomes:
        for index, outcome in outcomes:
            owners = [owner for owner, needed in waiting.items() if index in needed]
            if isinstance(outcome, Exception):
                for owner in owners:
                    del waiting[owner]
                    yield jobs[owner], outcome
                continue
            done[index] = outcome
            del outcome
            for owner in owners:
                if not all(each in done for each in waiting[owner]):
                    continue
                finished = [(tasks[i], *done[i]) for i in waiting.pop(owner)]
                try:
                    result: xr.DataTree | Exception = _assembled(jobs[owner], finished, scheduler)
                except CellgrowError as error:  # the other jobs are still wanted
                    result = error
                yield jobs[owner], result
                del finished, result
            done = {i: fit for i, fit in done.items() if any(i in needed for needed in waiting.values())}


def _queue(jobs: list[Job]) -> tuple[list[Task], list[list[int]]]:
    """All tasks, and the positions among them of those that each job needs, in its own order.

    The largest job goes first, so that no core idles at the end; job by job, so that few are held in memory.
    """
    tasks: list[Task] = []

    def enqueue(new: list[Task]) -> list[int]:
        order = np.argsort([-task.rows for task in new], kind="stable")
        positions = len(tasks) + np.argsort(order)
        tasks.extend(new[i] for i in order)
        return positions.tolist()

    needs: list[list[int]] = [[] for _ in jobs]
    shared: dict[int, list[int]] = {}  # the rate tasks, by the identity of a config's data
    for owner, job in sorted(enumerate(jobs), key=lambda numbered: -numbered[1].result_bytes):
        if id(job.data) not in shared:
            shared[id(job.data)] = enqueue(rate_tasks_of(job))
        needs[owner] = enqueue(tasks_of(job)) + shared[id(job.data)]
    return tasks, needs


def _assembled(job: Job, finished: list[tuple[Task, Fit, float]], scheduler: str | None) -> xr.DataTree:
    rates = {
        task.model.name: fit
        for task, fit, _ in finished
        if isinstance(task.model, RateCondition) and isinstance(fit, Rates)
    }
    tasks = [task for task, fit, _ in finished if not isinstance(fit, Rates)]
    fits: list[Fit] = [fit for _, fit, _ in finished if not isinstance(fit, Rates)]
    # A condition that had to be lengthened sets the number of draws for all.
    seconds = sum(seconds for _, _, seconds in finished)
    while len(counts := {fit.runs[-1].draws for fit in fits}) > 1:
        shorter = [place for place, fit in enumerate(fits) if fit.runs[-1].draws < max(counts)]
        again = [replace(tasks[place], effort=replace(job.effort, draws=max(counts))) for place in shorter]
        grown = job.memory_bytes * max(counts) / job.effort.draws
        require(grown, 0, Path(), job.name, "Give each condition its own config.")
        with closing(run_all(run_task, again, scheduler)) as outcomes:
            for index, outcome in outcomes:
                longer, earlier = outcome[0], fits[shorter[index]]
                longer.runs[:0] = earlier.runs
                fits[shorter[index]], seconds = longer, seconds + outcome[1]
    return result_of(job, fits, rates, seconds)
