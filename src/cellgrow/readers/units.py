"""Units of time and size as labs spell them, and the factors between them."""

import re
from dataclasses import dataclass

from cellgrow.readers.values import name_key, words

FRAME = "frame"


@dataclass(frozen=True)
class Unit:
    kind: str  # units of one kind convert into each other
    factor: float  # in seconds, in a power of micrometres, or in picograms


_TIMES = {
    "ms|msec|millisecond": 1e-3,
    "s|sec|second": 1,
    "min|minute|mn": 60,
    "h|hr|hour": 3600,
    "d|day": 86400,
}
_LENGTHS = {"nm|nanomet(er|re)": 1e-3, "um|micron|micromet(er|re)": 1, "mm|millimet(er|re)": 1e3, "cm": 1e4}
_OTHERS = {spellings: Unit("time", factor) for spellings, factor in _TIMES.items()} | {
    "frame|slice|timepoint": Unit(FRAME, 1),
    "fl|femtolit(er|re)": Unit("length^3", 1),
    "pl|picolit(er|re)": Unit("length^3", 1e3),
    "nl": Unit("length^3", 1e6),
    "fg": Unit("mass", 1e-3),
    "pg|picogram": Unit("mass", 1),
    "ng": Unit("mass", 1e3),
}
# How a unit is shown, by the last words of a name such as "area_um2".
_IN_NAMES = {
    "s|sec|seconds": "s",
    "min|mins|minutes": "min",
    "h|hr|hrs|hours": "h",
    "um|μm|microns?": "µm",
    "(um|μm) 2": "µm²",
    "(um|μm) 3": "µm³",
    "px|pxl|pixels": "px",
    "fl": "fL",
}


def parse_unit(text: str) -> Unit | None:
    """None for a unit that is not known, such as "a.u."."""
    found = re.fullmatch(r"(sq(?:uare)?|cubic)?(.+?)(?:\*\*)?([23])?", name_key(text))
    if not found:
        return None
    power = int(found[3] or {None: 1, "cubic": 3}.get(found[1], 2))
    if re.fullmatch(r"(px|pxl|pixel|vox|voxel)s?", found[2]):
        return Unit("pixel", 1)  # an area in "px" and in "px²" is the same count
    for spellings, factor in _LENGTHS.items():
        if re.fullmatch(f"({spellings})s?", found[2]):
            return Unit(f"length^{power}", factor**power)
    known = (unit for spellings, unit in _OTHERS.items() if re.fullmatch(f"({spellings})s?", found[0]))
    return next(known, None)


def conversion(source: str, target: str) -> float | None:
    """What turns a value in `source` into one in `target`; None if nothing is known to."""
    if name_key(source) == name_key(target):
        return 1.0
    one, other = parse_unit(source), parse_unit(target)
    return one.factor / other.factor if one and other and one.kind == other.kind else None


def unit_in_name(name: str, key: str) -> str:
    """The unit that ends a column's name, if it is one of time (or, for size, one of anything else)."""
    for spellings, shown in _IN_NAMES.items():
        is_time = shown in ("s", "min", "h")
        if is_time == (key == "time") and re.search(rf"(^| )({spellings})$", words(name)):
            if shown == "µm" and "area" in words(name):
                return "µm²"
            if shown == "µm" and "vol" in words(name):
                return "µm³"
            return shown
    return ""
