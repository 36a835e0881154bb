"""The verbs. Each calls one public function, prints what it returns, and gives the exit status."""

import argparse

from cellgrow import __version__
from cellgrow.cli import answers, design, fitting, pages, rates, tables


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="cellgrow",
        description="How fast do my cells grow, by what law, and how sure is that?",
        epilog="Start with: init, sample, report. "
        "Exit status: 0 fine, 1 a fit failed its checks, 2 bad input or set-up.",
    )
    top.add_argument("--version", action="version", version=f"cellgrow {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (tables, fitting, answers, rates, pages, design):
        module.declare(commands)
    return top
