"""Declaring a verb, and the options that several verbs share."""

import argparse
from collections.abc import Callable
from pathlib import Path

type Commands = argparse._SubParsersAction
type Option = Callable[..., argparse.Action]


def verb(
    commands: Commands,
    action: Callable[[argparse.Namespace], int],
    takes: str,
    about: str,
    table: bool = True,
) -> Option:
    """Add a verb named after `action`, and return the function that adds its options."""
    command = commands.add_parser(action.__name__, help=about, description=about)
    command.set_defaults(verb=action)
    name = takes.removesuffix("...")
    command.add_argument(name.lower(), metavar=name, type=Path, nargs="+" if name != takes else None)
    if table:
        json_option(command.add_argument)
    return command.add_argument


def out(option: Option, kind: str, default: str) -> None:
    option("--out", metavar=kind, type=Path, default=default, help=f"where to write (default: {default})")


def out_named_after_input(option: Option, pattern: str) -> None:
    """An --out that is None unless given. `pattern` shows in the help what the verb then chooses."""
    option("--out", metavar="FILE", type=Path, help=f"where to write (default: {pattern})")


def json_option(option: Option) -> None:
    option("--json", action="store_true", help="print JSON instead of tables")


def out_or_default(args: argparse.Namespace, ending: str) -> Path:
    return args.out or Path("results", f"{args.config.stem}_{ending}")


def at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {lowest}")
        return int(text)

    return whole_number
