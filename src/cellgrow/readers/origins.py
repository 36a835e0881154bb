"""Where rows came from, and what the placeholders such as {folder} stand for there."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from cellgrow.errors import InputError
from cellgrow.readers.files import short_labels

_MONTH, _DAY = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# A date, or a numbered day or repeat, inside a name.
DAY_IN_NAME = re.compile(
    rf"(?<!\d)(((19|20)\d\d|[12]\d)([-_.]?){_MONTH}\4{_DAY}|\d\d?[-_.]\d\d?[-_.](19|20)\d\d)(?!\d)"
    r"|(?<![a-z])(day|rep(licate|eat)?|exp(eriment|t)?|batch|trial)[ _-]?\d+",
    re.I,
)
DAY_FOLDER = re.compile(rf"{_MONTH}[-_.]?{_DAY}|[dr][ _-]?\d\d?", re.I)


@dataclass(frozen=True)
class Origin:
    name: str  # for messages
    path: Path | None = None  # None for a DataFrame
    file: str = "all"  # as short as tells it from the others
    folder: str = ""
    tab: str = ""
    label: str = "all"  # of the file, and of the sheet if several are read

    def placeholder(self, text: str) -> str:
        if self.path is None:
            raise InputError(f"{self.name}: {text} has no meaning for a DataFrame.", "Name a column instead.")
        if text in ("{day}", "{name}"):
            day, rest = split_day(self.path.stem)
            if not day and text == "{day}":
                raise InputError(
                    f"{self.name}: its name has no date, nor a word such as day2 or rep2, for {{day}}.",
                    "Rename it, use {file}, or give it a [[data]] block with replicate_name.",
                )
            return day if text == "{day}" else rest
        if text[-2].isdigit():
            return (("/",) * 9 + self.path.parts)[-1 - int(text[-2])]
        return {"{file}": self.file, "{folder}": self.folder, "{sheet}": self.tab or self.file}[text]


def split_day(stem: str) -> tuple[str, str]:
    """'WT_rep2' as 'rep2' and 'WT'."""
    days = [found[0] for found in DAY_IN_NAME.finditer(stem)]
    rest = re.sub(r"([ _-])[ _-]+", r"\1", DAY_IN_NAME.sub("", stem)).strip(" _-.")
    return " ".join(days), rest or "all"


def file_origins(names: list[str], folder: Path) -> dict[str, Origin]:
    paths = [Path(os.path.abspath(folder / name)) for name in names]  # noqa: PTH100
    files, folders = short_labels(paths, stems=True), short_labels([path.parent for path in paths])
    return {
        name: Origin(name, path, file, above, label=file)
        for name, path, file, above in zip(names, paths, files, folders, strict=True)
    }
