"""The verbs that answer from a result."""

from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, verb
from cellgrow.cli.output import show


def declare(commands: Commands) -> None:
    option = verb(commands, summary, "RESULT", "print estimates with their intervals")
    option("--events", metavar="FILE.csv", type=Path, help="also write a table with one row per event")

    verb(commands, compare, "RESULT...", "say which growth law the data support")

    option = verb(commands, contrasts, "RESULT...", "print differences and ratios between conditions")
    option("--reference", metavar="CONDITION", help="set the others against this one (default: the config's)")


def summary(args: Namespace) -> int:
    show(cellgrow.summary(args.result, events=args.events), args.json)
    return 0


def compare(args: Namespace) -> int:
    show(cellgrow.compare(args.result), args.json)
    return 0


def contrasts(args: Namespace) -> int:
    show(cellgrow.contrasts(args.result, reference=args.reference), args.json)
    return 0
