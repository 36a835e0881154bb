"""The verbs and their options."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from cellgrow import __version__
from cellgrow.cli import verbs


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="cellgrow",
        description="How fast do my cells grow, by what law, and how sure is that?",
        epilog="Start with: init, sample, report. "
        "Exit status: 0 fine, 1 a fit failed its checks, 2 bad input or set-up.",
    )
    top.add_argument("--version", action="version", version=f"cellgrow {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def verb(
        action: Callable[[argparse.Namespace], int], takes: str, about: str, table: bool = True
    ) -> Callable[..., argparse.Action]:
        command = commands.add_parser(action.__name__, help=about, description=about)
        command.set_defaults(verb=action)
        name = takes.removesuffix("...")
        command.add_argument(name.lower(), metavar=name, type=Path, nargs="+" if name != takes else None)
        if table:
            command.add_argument("--json", action="store_true", help="print JSON instead of tables")
        return command.add_argument

    def out(option: Callable[..., argparse.Action], kind: str, default: str) -> None:
        fixed = None if "<" in default else default
        option("--out", metavar=kind, type=Path, default=fixed, help=f"where to write (default: {default})")

    def scheduler(option: Callable[..., argparse.Action]) -> None:
        option("--scheduler", metavar="ADDRESS", help="run the fits on this Dask scheduler's workers")

    option = verb(verbs.init, "DATA...", "propose a config for your data files", table=False)
    option("--out", metavar="FILE", type=Path, help="where to write the config")
    option("--force", action="store_true", help="replace an existing config")

    verb(verbs.check, "CONFIG", "show what was read and left out, without sampling")

    option = verb(verbs.sample, "CONFIG...", "fit the models and save the results")
    out(option, "DIR", "results")
    option("--force", action="store_true", help="fit again even if nothing has changed")
    scheduler(option)

    verb(verbs.diagnose, "RESULT...", "check that fits converged")

    option = verb(verbs.summary, "RESULT", "print estimates with their intervals")
    option("--events", metavar="FILE.csv", type=Path, help="also write a table with one row per event")

    verb(verbs.compare, "RESULT...", "say which growth law the data support")

    option = verb(verbs.report, "RESULT...", "write one self-contained HTML page", table=False)
    out(option, "FILE", "report.html")
    option(
        "--calibration",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="add a run of `calibrate` (may be repeated)",
    )

    option = verb(verbs.prior, "CONFIG", "show what the priors imply, before any fit")
    out(option, "FILE", "results/<config>_prior.html")

    option = verb(verbs.shrinkage, "CONFIG", "show the egg posterior against sample size")
    out(option, "FILE", "results/<config>_shrinkage.html")

    option = verb(verbs.simulate, "CONFIG", "write simulated data like the config's")
    out(option, "FILE", "results/<config>_simulated.csv")
    option("--law", help="the growth law to simulate")
    option("--seed", metavar="N", type=_at_least(0), help="the random seed")
    option(
        "--set",
        metavar="NAME=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="fix a parameter (may be repeated)",
    )
    option("--force", action="store_true", help="replace an existing file")

    option = verb(verbs.calibrate, "CONFIG", "check the model by simulation-based calibration")
    option("--trials", metavar="N", type=_at_least(1), default=200, help="data sets to fit (default: 200)")
    out(option, "DIR", "results")
    scheduler(option)
    return top


def _at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {lowest}")
        return int(text)

    return whole_number


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not name.strip() or not math.isfinite(number):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a number, such as rho=0.8")
    return name.strip(), number
