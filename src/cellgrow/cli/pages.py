"""The verbs that present results."""

from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, Option, at_least, out, out_named_after_input, out_or_default, verb
from cellgrow.cli.output import printable, show, show_checks, show_json


def declare(commands: Commands) -> None:
    option = verb(commands, diagnose, "RESULT...", "check that fits converged")
    option("--all", action="store_true", help="list every check, not only those that failed")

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
    _force(option)

    option = verb(commands, export, "RESULT...", "write every figure and table as files for a paper")
    out(option, "DIR", "export")
    option(
        "--width",
        metavar="MM",
        type=at_least(1),
        help="the figures' width (default: 180, or 88 for one panel)",
    )
    option(
        "--dpi",
        metavar="N",
        type=at_least(0),
        default=300,
        help="of the PNG files; 0 writes none (default: 300)",
    )
    option("--force", action="store_true", help="replace files that this export did not write")

    option = verb(commands, prior, "CONFIG", "show what the priors imply, before any fit")
    out_named_after_input(option, "results/<config>_prior.html")
    _force(option)

    option = verb(commands, shrinkage, "CONFIG", "show the egg posterior against sample size")
    out_named_after_input(option, "results/<config>_shrinkage.html")
    _force(option)

    option = verb(commands, example, "DIR", "write simulated data and their configs, to try cellgrow on")
    option("--force", action="store_true", help="replace files of the same names")


def diagnose(args: Namespace) -> int:
    checks = cellgrow.diagnose(args.result)
    if args.json:
        show_json(checks)
    else:
        show_checks(checks, args.all)
    return 0 if checks.loc[checks["section"] == "convergence", "passed"].all() else 1


def report(args: Namespace) -> int:
    page = cellgrow.report(args.result, out=args.out, calibrations=args.calibration, force=args.force)
    print(printable(str(page)))
    return 0


def export(args: Namespace) -> int:
    files = cellgrow.export(args.result, out=args.out, width=args.width, dpi=args.dpi, force=args.force)
    show(files if args.json else files.iloc[:0], args.json)  # people are told only where they are
    return 0


def prior(args: Namespace) -> int:
    show(cellgrow.prior(args.config, out=out_or_default(args, "prior.html"), force=args.force), args.json)
    return 0


def shrinkage(args: Namespace) -> int:
    show(
        cellgrow.shrinkage(args.config, out=out_or_default(args, "shrinkage.html"), force=args.force),
        args.json,
    )
    return 0


def example(args: Namespace) -> int:
    show(cellgrow.example(args.dir, force=args.force), args.json)
    return 0


def _force(option: Option) -> None:
    option("--force", action="store_true", help="replace a page that cellgrow did not write")
