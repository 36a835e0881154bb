"""The verbs that help to design an experiment."""

import argparse
from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, at_least, json_option, out_named_after_input, verb
from cellgrow.cli.output import show
from cellgrow.errors import InputError
from cellgrow.files import replacing


def declare(commands: Commands) -> None:
    option = verb(commands, plan, "RESULT...", "say how many replicates and cycles would show a difference")
    option("--effect", metavar="X", type=float, default=0.05, help="the relative difference (default: 0.05)")
    option("--quantity", metavar="NAME", help="as `contrasts` names it (default: mean rate)")
    option("--power", metavar="P", type=float, default=0.8, help="the chance of seeing it (default: 0.8)")
    option("--day-cv", metavar="X", type=float, help="the CV between replicates (default: the pilot's)")
    option("--out", metavar="FILE.svg", type=Path, help="also draw power against replicates")
    option("--force", action="store_true", help="replace an existing figure")

    about = "write simulated data: like a config's, like a result's, or of cells that you describe"
    command = commands.add_parser("simulate", help=about, description=about)
    command.set_defaults(verb=simulate)
    option = command.add_argument
    option("config", metavar="CONFIG|RESULT", type=Path, nargs="?", help="without one, cells like E. coli")
    out_named_after_input(option, "results/<name>_simulated.csv")
    option("--law", help="the growth law to simulate")
    option("--seed", metavar="N", type=at_least(0), help="the random seed")
    option(
        "--set",
        metavar="NAME=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="fix a config's parameter, or else a setting such as lineages, generations, interval or "
        "replicates (may be repeated)",
    )
    option("--force", action="store_true", help="replace an existing file")
    json_option(option)


def plan(args: Namespace) -> int:
    table = cellgrow.plan(args.result, args.effect, args.quantity, args.power, args.day_cv)
    if args.out:
        _draw_power(table, args.out, args.force)
        table.attrs["notes"].append(f"The figure is in {args.out}.")
    show(table, args.json)
    return 0


def _draw_power(table: object, path: Path, force: bool) -> None:
    from cellgrow.figures import power  # here, so that --help does not load the numeric stack

    if path.suffix.lower() != ".svg":
        raise InputError(f"{path}: the figure is an SVG.", "Give --out a name that ends in .svg.")
    if path.exists() and not force:
        raise InputError(f"{path} exists, so it was left alone.", "Choose another --out, or pass --force.")
    with replacing(path) as partial:
        partial.write_text(power.svg(table), "utf-8")


def simulate(args: Namespace) -> int:
    name = args.config.stem if args.config else "cells"
    rows = cellgrow.simulate(
        args.config,
        out=args.out or Path("results", f"{name}_simulated.csv"),
        law=args.law,
        seed=args.seed,
        values=dict(args.set) or None,
        force=args.force,
    )
    show(rows.iloc[:0], args.json)  # the rows are in the file
    return 0


def _assignment(text: str) -> tuple[str, float | str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a value, such as rho=0.8")
    try:
        return name, float(value)
    except ValueError:
        return name, value
