"""The verb that answers from the rate model."""

from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, verb
from cellgrow.cli.output import printable, show


def declare(commands: Commands) -> None:
    option = verb(
        commands, rates, "RESULT...", "print growth rates: overall, through the cycle, or frame by frame"
    )
    choices = ("condition", "age", "size", "time", "cycle", "frame")
    option("--by", choices=choices, default="condition", help="what a row is (default: condition)")
    option("--out", metavar="FILE.csv", type=Path, help="write the rows there instead of printing them")
    option("--force", action="store_true", help="replace a file that is not an earlier table of this kind")


def rates(args: Namespace) -> int:
    found = cellgrow.rates(args.result, by=args.by, out=args.out, force=args.force)
    if args.out and not args.json:
        print("\n".join(map(printable, found.notes)))
    else:
        show(found, args.json)
    return 0
