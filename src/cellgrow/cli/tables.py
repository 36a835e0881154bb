"""The verbs that read tables."""

from argparse import Namespace
from pathlib import Path

import cellgrow
from cellgrow.cli.options import Commands, verb
from cellgrow.cli.output import printable, show


def declare(commands: Commands) -> None:
    option = verb(commands, init, "DATA...", "propose a config for your data files", table=False)
    option("--out", metavar="FILE", type=Path, help="where to write the config")
    option("--force", action="store_true", help="replace an existing config")

    verb(commands, check, "CONFIG", "show what was read and left out, without sampling")


def init(args: Namespace) -> int:
    config = cellgrow.init(args.data, out=args.out, force=args.force)
    print(printable(config.read_text("utf-8").rstrip(), lines=True))
    return 0


def check(args: Namespace) -> int:
    show(cellgrow.check(args.config), args.json)
    return 0
