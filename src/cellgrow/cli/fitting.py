"""The verbs that fit models."""

from argparse import Namespace

import cellgrow
from cellgrow.cli.options import Commands, Option, at_least, out, verb
from cellgrow.cli.output import show


def declare(commands: Commands) -> None:
    option = verb(commands, sample, "CONFIG...", "fit the models and save the results")
    out(option, "DIR", "results")
    option(
        "--force",
        action="store_true",
        help="fit again even if nothing has changed, and replace another config's results of the same name",
    )
    _scheduler(option)

    option = verb(commands, calibrate, "CONFIG", "check the model by simulation-based calibration")
    option("--trials", metavar="N", type=at_least(1), default=200, help="data sets to fit (default: 200)")
    out(option, "DIR", "results")
    _scheduler(option)


def sample(args: Namespace) -> int:
    fits = cellgrow.sample_files(args.config, out=args.out, force=args.force, scheduler=args.scheduler)
    show(fits, args.json, below="message")
    if (fits["status"] == "failed").any():
        return 2
    return 0 if fits["converged"].all() else 1


def calibrate(args: Namespace) -> int:
    tests = cellgrow.calibrate(args.config, trials=args.trials, out=args.out, scheduler=args.scheduler)
    show(tests, args.json)
    return 0 if tests["passed"].all() else 1


def _scheduler(option: Option) -> None:
    option("--scheduler", metavar="ADDRESS", help="run the fits on this Dask scheduler's workers")
