"""Opening files. Runs of small files with one layout are read as one, since each parse costs milliseconds."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cellgrow.readers.files import read_file
from cellgrow.readers.formats import open_tracker_file
from cellgrow.readers.layout import split_line
from cellgrow.readers.sheets import SUMMARY, Sheet
from cellgrow.readers.tables import open_sheets
from cellgrow.readers.values import is_number

_SMALL_FILE = 200_000  # bytes
_FILES_IN_A_RUN = 500


@dataclass(frozen=True)
class Book:
    """One file's sheets, or one sheet that holds the rows of several files."""

    names: list[str]
    sheets: list[Sheet]
    skipped: list[int] = field(default_factory=lambda: [0])  # per file, what its line numbers are raised by


def open_book(name: str, content: bytes, wanted: Sequence[str] = (), decimal: str | None = None) -> Book:
    own = open_tracker_file(content, name)
    return Book([name], [own] if own else open_sheets(content, name, wanted, decimal))


def open_books(
    names: list[str],
    folder: Path,
    checksums: dict[str, str],
    open_one: Callable[[str, bytes], Book],
    stands_alone: Callable[[Sheet], bool],
) -> Iterator[Book]:
    """Each file in turn, joined to those that follow it if they are alike and it need not stand alone."""
    run: _Run | None = None
    owners: dict[str, str] = {}
    for name in names:
        content = read_file(name, folder, checksums, owners)
        if run and run.add(name, content):
            continue
        if run:
            yield run.book(open_one)
        run = _Run(open_one(name, content), content, stands_alone)
    if run:
        yield run.book(open_one)


class _Run:
    """Consecutive small text files with one header, whose bodies are parsed together."""

    def __init__(self, first: Book, content: bytes, stands_alone: Callable[[Sheet], bool]) -> None:
        self.first, self.sheet, self.names = first, first.sheets[0], list(first.names)
        self.stands_alone = stands_alone
        self.bodies: list[bytes] = []
        self.shape = None
        if self.sheet.separator and len(content) < _SMALL_FILE and not self.sheet.notes:
            lines = _with_newlines(content).split(b"\n", len(self.sheet.above))
            self.header = b"".join(line + b"\n" for line in lines[:-1])
            self.bodies, self.shape = [lines[-1]], self._shape(lines[-1])

    def _shape(self, body: bytes) -> tuple | None:
        """What a file must share with the first to be read in the same way; None if it must be read alone."""
        if not body.strip() or not body.isascii() or re.search(rb"[#`\0]", body):
            return None
        lines = body.decode().strip("\n").split("\n")
        if b'"' in body and any(line.count('"') % 2 for line in lines):
            return None
        first, last = (split_line(line, self.sheet.separator) for line in (lines[0], lines[-1]))
        comma = re.search(rb'"-?[\d.]+,\d[\d.]*"' if self.sheet.separator == "," else rb"\d,\d", body)
        if (comma and b"." in body) or any(SUMMARY.fullmatch(cell.strip(":")) for cell in last):
            return None
        return bool(comma), b"." in body, [cell and is_number(cell) for cell in first]

    def add(self, name: str, content: bytes) -> bool:
        if self.shape is None or len(content) >= _SMALL_FILE or len(self.names) >= _FILES_IN_A_RUN:
            return False
        content = _with_newlines(content)
        body = content[len(self.header) :]
        if not content.startswith(self.header) or self._shape(body) != self.shape:
            return False
        if len(self.names) == 1 and self.stands_alone(self.sheet):
            return False
        self.names.append(name)
        self.bodies.append(body)
        return True

    def book(self, open_one: Callable[[str, bytes], Book]) -> Book:
        if len(self.names) == 1:
            return self.first
        skipped = [0]
        for body in self.bodies[:-1]:
            skipped.append(skipped[-1] + body.count(b"\n"))
        return Book(self.names, open_one(self.names[0], self.header + b"".join(self.bodies)).sheets, skipped)


def _with_newlines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\n") + b"\n"
