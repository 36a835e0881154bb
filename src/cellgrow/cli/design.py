"""The verbs that help to design an experiment."""

import argparse
import math
from argparse import Namespace

import cellgrow
from cellgrow.cli.options import Commands, at_least, out, out_or_default, verb
from cellgrow.cli.output import show


def declare(commands: Commands) -> None:
    option = verb(commands, simulate, "CONFIG", "write simulated data like the config's")
    out(option, "FILE", "results/<config>_simulated.csv")
    option("--law", help="the growth law to simulate")
    option("--seed", metavar="N", type=at_least(0), help="the random seed")
    option(
        "--set",
        metavar="NAME=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="fix a parameter (may be repeated)",
    )
    option("--force", action="store_true", help="replace an existing file")


def simulate(args: Namespace) -> int:
    rows = cellgrow.simulate(
        args.config,
        out=out_or_default(args, "simulated.csv"),
        law=args.law,
        seed=args.seed,
        values=dict(args.set) or None,
        force=args.force,
    )
    show(rows.iloc[:0], args.json)  # the rows are in the file
    return 0


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not name.strip() or not math.isfinite(number):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a number, such as rho=0.8")
    return name.strip(), number
