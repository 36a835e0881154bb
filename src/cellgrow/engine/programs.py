"""Where the Stan programs are, and what they say."""

import re
from pathlib import Path

_INCLUDE = re.compile(r"""^[ \t]*#include[ \t]+["'<]?([^\s"'>]+)["'>]?""", re.MULTILINE)


def program(name: str) -> Path:
    """The file stan/<name>.stan, which a wheel carries inside the package and a checkout at its top."""
    package = Path(__file__).resolve().parents[1]
    folder = package / "stan" if (package / "stan").is_dir() else package.parents[1] / "stan"
    return folder / f"{name}.stan"


def source(program: Path) -> str:
    """The program's text with every #include, relative to the program's folder, written out."""

    def expand(file: Path) -> str:
        return _INCLUDE.sub(lambda match: expand(program.parent / match[1]), file.read_text("utf-8"))

    return expand(program)
