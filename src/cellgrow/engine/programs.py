"""Where the Stan programs are, and what they say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cellgrow.errors import InputError

_INCLUDE = re.compile(r"""^[ \t]*#include[ \t]+["'<]?([^\s"'>]+)["'>]?""", re.MULTILINE)


def stan_folder() -> Path:
    """stan/, which a wheel carries inside the package and a checkout at its top."""
    package = Path(__file__).resolve().parents[1]
    return package / "stan" if (package / "stan").is_dir() else package.parents[1] / "stan"


def program(name: str) -> Path:
    return stan_folder() / f"{name}.stan"


@dataclass(frozen=True, order=True)
class Program:
    """A program with its includes written out, which can go to a worker that lacks the files."""

    name: str
    text: str

    @classmethod
    def of(cls, given: "Program | Path") -> "Program":
        return given if isinstance(given, Program) else cls(given.stem, source(given))


def source(file: Path, instead: Mapping[str, str] | None = None) -> str:
    """The program's text with every #include written out, and those named in `instead` exchanged.

    An include is looked for beside the program, and then in stan/.
    """

    def expand(part: Path, chain: tuple[Path, ...]) -> str:
        if part in chain:
            raise InputError(f"{part} includes itself.", "Remove that #include.")
        try:
            text = part.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
            place = f", which {chain[-1]} includes" if chain else ""
            remedy = "Includes are looked for beside the program, and then in cellgrow's stan folder."
            raise InputError(f"Cannot read the Stan file {part}{place} ({cause}).", remedy) from None
        return _INCLUDE.sub(lambda match: expand(find(match[1]), (*chain, part)), text)

    def find(name: str) -> Path:
        name = (instead or {}).get(name, name)
        return next((folder / name for folder in folders if (folder / name).exists()), file.parent / name)

    folders = (file.parent, stan_folder())
    return expand(file, ())
