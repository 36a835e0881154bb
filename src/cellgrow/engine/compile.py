"""Stan programs compiled once, into a locked cache keyed by all that shapes the executable."""

import hashlib
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cellgrow.engine import toolchain
from cellgrow.engine.programs import Program
from cellgrow.engine.progress import progress
from cellgrow.engine.workspace import Workspace, keep_log
from cellgrow.errors import InputError, SetupError
from cellgrow.files import replacing
from cellgrow.resources import available_memory, usable_cores

STANC_FLAGS = ("O1",)
_COMPILER_MEMORY = 2_500_000_000
_CPP_ERROR = re.compile(r"\.(h|hpp):[\d:]+ error")
# cmdstanpy takes its settings from the environment and changes directory, so it gets a process to itself.
_BUILD = """
import sys, cmdstanpy
try:
    cmdstanpy.compile_stan_file(sys.argv[1], stanc_options=dict.fromkeys(sys.argv[2:], True))
except ValueError as error:
    sys.exit(str(error))
"""
log = logging.getLogger("cellgrow")


def executable(program: Program | Path) -> Path:
    """The compiled program, built now if the cache lacks it."""
    return executables([program])[0]


def executables(programs: Iterable[Program | Path]) -> list[Path]:
    """The compiled programs, in order. Missing ones are built side by side."""
    sources = [(program.name, program.text) for program in map(Program.of, programs)]
    targets = [toolchain.cache_folder() / "programs" / f"{name}-{_key(text)}" for name, text in sources]
    missing = {target: named for target, named in zip(targets, sources, strict=True) if not target.exists()}
    if missing:
        at_once = max(1, min(usable_cores(), available_memory() // _COMPILER_MEMORY))
        names = ", ".join(f"{name}.stan" for name, _ in missing.values())
        with (
            progress(f"compiling {names}"),
            ThreadPoolExecutor(at_once) as pool,
            Workspace(for_make=True) as workspace,
        ):
            list(pool.map(lambda target: _build(*missing[target], target, workspace), missing))
    return targets


def _key(text: str) -> str:
    cmdstan = toolchain.cmdstan_folder()
    local = cmdstan / "make" / "local"
    flags = (STANC_FLAGS, local.is_file() and local.read_bytes(), os.environ.get("CXXFLAGS"))
    # The executable loads libraries from CmdStan's folder, so that counts too.
    ingredients = (text, flags, toolchain.cmdstan_version(), str(cmdstan))
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:20]


def _build(name: str, text: str, target: Path, workspace: Workspace) -> None:
    with toolchain.locked(target, give_up=lambda: workspace.stopped):
        if target.exists():  # another run built it while we waited
            return
        env = toolchain.build_environment() | {"TMPDIR": str(workspace.folder)}
        built = workspace.folder / f"program_{target.name[-20:]}"
        copy = built.with_suffix(".stan")
        copy.write_text(text, "utf-8")

        def run(*command: str | Path) -> tuple[int, str]:
            process = workspace.start(command, env)
            output = process.communicate()[0]
            return process.returncode, output.replace(str(copy), f"{name}.stan").replace(
                copy.name, f"{name}.stan"
            )

        if (stanc := Path(env["CMDSTAN"], "bin", "stanc")).exists():
            status, output = run(stanc, copy, f"--o={os.devnull}")
            if status > 0:
                raise _invalid(name, output)
        log.info(f"Compiling {name}.stan (once; it takes up to a minute or so)")
        status, output = run(sys.executable, "-c", _BUILD, copy, *STANC_FLAGS)
        if status and _CPP_ERROR.search(output):  # stanc's optimiser makes bad C++ from some valid programs
            log.info(f"Compiling {name}.stan again, without Stan's optimiser")
            status, output = run(sys.executable, "-c", _BUILD, copy)
        if workspace.stopped:
            return
        if status and ("No space left on device" in output or "Disk quota exceeded" in output):
            raise workspace.full()
        if status:
            raise _failure(name, output, env["CMDSTAN"])
        with replacing(target) as partial:
            shutil.copy(built, partial)


def _invalid(name: str, output: str) -> InputError:
    said = "\n".join(line[:200] for line in output.splitlines() if line.strip())
    return InputError(
        f"{name}.stan is not a valid Stan program:\n{said}",
        "Correct it and run again. The line numbers count the lines of included files too.",
    )


def _failure(name: str, output: str, cmdstan: str) -> SetupError:
    if "Permission denied" in output or "Read-only file system" in output:
        return SetupError(
            f"Compiling {name}.stan needs to write in {cmdstan}, which is read-only.",
            "Have its owner run `make build` there, or unset CMDSTAN and cellgrow will download its own.",
        )
    lines = [line for line in output.splitlines() if line.strip()]
    first = next((i for i, line in enumerate(lines) if "error" in line.lower()), max(len(lines) - 12, 0))
    cause = "\n".join(line[:200] for line in lines[first : first + 12])
    return SetupError(f"Could not compile {name}.stan:\n{cause}", f"The full log is {keep_log(output)}")
