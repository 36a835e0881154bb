"""Each verb calls one public function, prints what it returns, and gives the exit status."""

from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.output import printable, show, show_checks, show_json


def init(args: Namespace) -> int:
    config = cellgrow.init(args.data, out=args.out, force=args.force)
    print(printable(config.read_text("utf-8").rstrip(), lines=True))
    return 0


def check(args: Namespace) -> int:
    show(cellgrow.check(args.config), args.json)
    return 0


def sample(args: Namespace) -> int:
    fits = cellgrow.sample_files(args.config, out=args.out, force=args.force, scheduler=args.scheduler)
    show(fits, args.json, below="message")
    if (fits["status"] == "failed").any():
        return 2
    return 0 if fits["converged"].all() else 1


def diagnose(args: Namespace) -> int:
    checks = cellgrow.diagnose(args.result)
    (show_json if args.json else show_checks)(checks)
    return 0 if checks.loc[checks["section"] == "convergence", "passed"].all() else 1


def summary(args: Namespace) -> int:
    show(cellgrow.summary(args.result, events=args.events), args.json)
    return 0


def compare(args: Namespace) -> int:
    show(cellgrow.compare(args.result), args.json)
    return 0


def report(args: Namespace) -> int:
    print(printable(str(cellgrow.report(args.result, out=args.out, calibrations=args.calibration))))
    return 0


def prior(args: Namespace) -> int:
    show(cellgrow.prior(args.config, out=_out(args, "prior.html")), args.json)
    return 0


def shrinkage(args: Namespace) -> int:
    show(cellgrow.shrinkage(args.config, out=_out(args, "shrinkage.html")), args.json)
    return 0


def simulate(args: Namespace) -> int:
    rows = cellgrow.simulate(
        args.config,
        out=_out(args, "simulated.csv"),
        law=args.law,
        seed=args.seed,
        values=dict(args.set) or None,
        force=args.force,
    )
    show(rows.iloc[:0], args.json)  # the rows are in the file
    return 0


def calibrate(args: Namespace) -> int:
    tests = cellgrow.calibrate(args.config, trials=args.trials, out=args.out, scheduler=args.scheduler)
    show(tests, args.json)
    return 0 if tests["passed"].all() else 1


def _out(args: Namespace, ending: str) -> Path:
    return args.out or Path("results", f"{args.config.stem}_{ending}")
