"""The verbs that present results."""

from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, out, out_or_default, verb
from cellgrow.cli.output import printable, show, show_checks, show_json


def declare(commands: Commands) -> None:
    verb(commands, diagnose, "RESULT...", "check that fits converged")

    option = verb(commands, report, "RESULT...", "write one self-contained HTML page", table=False)
    out(option, "FILE", "report.html")
    option(
        "--calibration",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="add a run of `calibrate` (may be repeated)",
    )

    option = verb(commands, prior, "CONFIG", "show what the priors imply, before any fit")
    out(option, "FILE", "results/<config>_prior.html")

    option = verb(commands, shrinkage, "CONFIG", "show the egg posterior against sample size")
    out(option, "FILE", "results/<config>_shrinkage.html")


def diagnose(args: Namespace) -> int:
    checks = cellgrow.diagnose(args.result)
    (show_json if args.json else show_checks)(checks)
    return 0 if checks.loc[checks["section"] == "convergence", "passed"].all() else 1


def report(args: Namespace) -> int:
    print(printable(str(cellgrow.report(args.result, out=args.out, calibrations=args.calibration))))
    return 0


def prior(args: Namespace) -> int:
    show(cellgrow.prior(args.config, out=out_or_default(args, "prior.html")), args.json)
    return 0


def shrinkage(args: Namespace) -> int:
    show(cellgrow.shrinkage(args.config, out=out_or_default(args, "shrinkage.html")), args.json)
    return 0
