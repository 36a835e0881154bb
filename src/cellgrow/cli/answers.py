"""The verbs that answer from a result."""

from argparse import SUPPRESS, Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, verb
from cellgrow.cli.output import show
from cellgrow.errors import InputError


def declare(commands: Commands) -> None:
    option = verb(commands, summary, "RESULT", "print estimates with their intervals")
    option("--events", metavar="FILE.csv", type=Path, help="also write a table with one row per event")
    option("others", nargs="*", help=SUPPRESS)  # the other verbs take a glob, so users try one here

    verb(commands, compare, "RESULT...", "say which growth law the data support")

    option = verb(commands, contrasts, "RESULT...", "print differences and ratios between conditions")
    option("--reference", metavar="CONDITION", help="set the others against this one (default: the config's)")


def summary(args: Namespace) -> int:
    if args.others:
        raise InputError(
            f"summary describes the result of one law, but {1 + len(args.others)} files were given.",
            f"Name one, such as {args.result}. `cellgrow compare` says which law the data support.",
        )
    show(cellgrow.summary(args.result, events=args.events), args.json)
    return 0


def compare(args: Namespace) -> int:
    show(cellgrow.compare(args.result), args.json)
    return 0


def contrasts(args: Namespace) -> int:
    show(cellgrow.contrasts(args.result, reference=args.reference), args.json)
    return 0
