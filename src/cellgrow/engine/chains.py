"""NUTS chains as CmdStan processes, from data in memory to draws in memory."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from cellgrow.engine.compile import executable
from cellgrow.engine.programs import Program
from cellgrow.engine.progress import progress
from cellgrow.engine.workspace import TMPDIR_REMEDY, Workspace, ending, keep_log
from cellgrow.errors import SamplingError
from cellgrow.resources import usable_cores

_STATS = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", np.int32),
    "n_leapfrog__": ("n_steps", np.int32),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}
# Otherwise glibc hands a long vector's pages back at every gradient, which can double a program's time.
_KEEP_FREED_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=200",  # and NUTS makes many short ones
}
_PROGRESS_EVERY = 20  # iterations
_NO_STEP_SIZE = "Exception initializing step size"  # CmdStan's only sign of it: its exit status is 0
_NO_STEP_SIZE_CAUSE = (
    "found no step size, so the posterior is flat without end, or not continuous. "
    "Check that every parameter has a proper prior, in the data's units."
)


@dataclass(frozen=True)
class Nuts:
    """Sampler settings. Without `adapt_metric` the metric is the identity and only the step size adapts."""

    chains: int
    draws: int
    warmup: int
    seed: int
    adapt_delta: float = 0.8
    max_depth: int = 10
    adapt_metric: bool = False
    step_size: float = 1.0
    significant_figures: int = 8  # of the draws, which Stan writes as text
    first_window: int = 75  # warm-up iterations before the metric starts to adapt


@dataclass(frozen=True)
class Chains:
    """Draws as (chain, draw, *shape), and the sampler's statistics as (chain, draw) under ArviZ's names."""

    variables: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]


def run_chains(
    program: Program | Path,
    data: Mapping[str, Any],
    inits: Sequence[Mapping[str, Any]],
    nuts: Nuts,
    label: str = "",
) -> Chains:
    """Sample from one starting point per chain. The draws do not depend on how many chains run at once."""
    program = Program.of(program)
    binary = executable(program)
    label = label or program.name
    # The workspace closes first, ending the processes on which the pool's threads wait.
    with (
        progress(f"{label}: sampling", nuts.chains * (nuts.warmup + nuts.draws)) as advance,
        ThreadPoolExecutor(nuts.chains) as pool,
        Workspace() as workspace,
    ):
        write_json(workspace.folder / "data.json", data)
        chains = [
            partial(_run_chain, binary, workspace, chain, init, nuts, advance)
            for chain, init in zip(range(nuts.chains), inits, strict=True)
        ]
        table = None
        for chain, (status, output) in _as_cores_allow(pool, chains, advance):
            if status:
                raise _failure(label, chain, ending(status), output)
            if _NO_STEP_SIZE in output:
                raise _failure(label, chain, _NO_STEP_SIZE_CAUSE, output)
            try:
                columns, rows = _read_csv(workspace.folder / f"draws{chain}.csv", nuts.draws)
            except (OSError, ValueError) as error:
                cause = f"left incomplete draws ({error}). Is {workspace.folder.parent} full? {TMPDIR_REMEDY}"
                raise _failure(label, chain, cause, output) from error
            if table is None:
                table = np.empty((nuts.chains, *rows.shape))
            table[chain] = rows
            del rows
    assert table is not None
    variables = _split_columns(columns, table)
    stats: dict[str, np.ndarray] = {
        name: variables.pop(column).astype(kind) for column, (name, kind) in _STATS.items()
    }
    stats["reached_max_treedepth"] = stats["tree_depth"] >= nuts.max_depth
    return Chains(variables, stats)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write numbers and arrays as CmdStan reads them."""
    arrays = {name: np.asarray(value) for name, value in values.items()}
    plain = {name: (a.astype(int) if a.dtype == bool else a).tolist() for name, a in arrays.items()}
    path.write_bytes(to_json(plain))  # several times faster than json, for floats


def _as_cores_allow[T](
    pool: ThreadPoolExecutor, tasks: Sequence[Callable[[], T]], advance: Callable[[int], None]
) -> Iterator[tuple[int, T]]:
    """Numbered results as they come. Cores that other jobs give up on the way are put to use."""
    waiting = list(enumerate(tasks))
    running: dict[Future[T], int] = {}
    while waiting or running:
        advance(0)  # raises if the job has been withdrawn
        while waiting and len(running) < usable_cores():
            number, task = waiting.pop(0)
            running[pool.submit(task)] = number
        for finished in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            yield running.pop(finished), finished.result()


def _run_chain(
    binary: Path,
    workspace: Workspace,
    chain: int,
    init: Mapping[str, Any],
    nuts: Nuts,
    advance: Callable[[int], object],
) -> tuple[int, str]:
    write_json(workspace.folder / f"init{chain}.json", init)
    seed = np.random.SeedSequence(nuts.seed).generate_state(1)[0] >> 1  # CmdStan takes 31 bits
    arguments = f"""
        id={chain + 1} random seed={seed} data file=data.json init=init{chain}.json
        output file=draws{chain}.csv refresh={_PROGRESS_EVERY} sig_figs={nuts.significant_figures}
        method=sample num_samples={nuts.draws} num_warmup={nuts.warmup}
        adapt engaged={int(nuts.warmup > 0)} delta={nuts.adapt_delta}
        init_buffer={nuts.first_window} window={min(nuts.first_window + 4, 25)}
        algorithm=hmc engine=nuts max_depth={nuts.max_depth}
        metric={"diag_e" if nuts.adapt_metric else "unit_e"} stepsize={nuts.step_size}
    """
    output, done = [], 0
    with workspace.start([binary, *arguments.split()], _KEEP_FREED_MEMORY | dict(os.environ)) as process:
        for line in process.stdout or ():
            if line.startswith("Iteration:"):
                iteration = int(line.removeprefix("Iteration:").partition("/")[0])
                advance(iteration - done)
                done = iteration
            else:
                output.append(line)
    return process.returncode, "".join(output)


def _read_csv(path: Path, draws: int) -> tuple[list[str], np.ndarray]:
    with path.open("rb") as file:
        columns = next((line for line in file if not line.startswith(b"#")), b"").decode().strip().split(",")
        start = file.tell()
        file.seek(max(path.stat().st_size - 200, 0))
        if b"(Total)" not in file.read():  # CmdStan's last words; it does not notice a failed write
            raise ValueError("the file is cut short")
        file.seek(start)
        lines = (line for line in file if not line.startswith(b"#"))
        rows = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2, max_rows=draws)
    path.unlink()
    if rows.shape != (draws, len(columns)):
        raise ValueError(f"{len(rows)} of {draws}")
    return columns, rows


def _split_columns(columns: list[str], table: np.ndarray) -> dict[str, np.ndarray]:
    """Views of the table. A variable's columns run first index fastest, so its last one names its shape."""
    last_column = {column.partition(".")[0]: i for i, column in enumerate(columns)}
    variables, start = {}, 0
    for name, last in last_column.items():
        shape = [int(size) for size in columns[last].split(".")[1:]]
        variables[name] = table[..., start : last + 1].reshape(*table.shape[:2], *shape, order="F")
        start = last + 1
    return variables


def _failure(label: str, chain: int, cause: str, output: str) -> SamplingError:
    lines = [line.strip() for line in output.splitlines()]
    complaints = [line for line in lines if any(w in line.lower() for w in ("exception", "error", "failed"))]
    said = "".join(f"\n  {line[:300]}" for line in list(dict.fromkeys(complaints))[-3:])
    return SamplingError(f"{label}: chain {chain + 1} {cause}{said}", f"Stan's log is {keep_log(output)}")
