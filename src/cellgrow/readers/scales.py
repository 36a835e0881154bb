"""Bringing a block's files to one unit, and that to the unit which the config asks for."""

from cellgrow.config import DataConfig
from cellgrow.errors import InputError
from cellgrow.readers.parts import Part
from cellgrow.readers.refusals import DifferentScales
from cellgrow.readers.units import FRAME, conversion, parse_unit


def scale_and_unit(source: str, key: str, data: DataConfig, name: str, notes: list[str]) -> tuple[float, str]:
    """What values in `source` are multiplied by, and their unit then. A scale is taken as it is written."""
    scale, asked = getattr(data, f"{key}_scale"), getattr(data, f"{key}_unit")
    unit = asked or (source if scale in (None, 1) else "")
    return scale or _factor_to_asked(source, key, data, name, notes), unit


def to_one_unit(parts: list[Part], key: str, data: DataConfig, notes: list[str]) -> str:
    """Bring the files that state a unit to that of the first, and return it."""
    stating = [part for part in parts if part.units[key]]
    target = stating[0].units[key] if stating else ""
    for part in stating:
        factor = conversion(part.units[key], target)
        if factor is None or (factor != 1 and getattr(data, f"{key}_scale")):
            problem = f"{key} is in {target} in {stating[0].name}, but in {part.units[key]} in {part.name}."
            alike = [one for each in stating if each.units[key] == part.units[key] for one in each.origins]
            raise DifferentScales.of(problem, key, [one.path for one in alike])
        if factor != 1:
            part.columns[key][0] *= factor
            notes.append(f"{part.name}: {key} was converted from {part.units[key]} to {target}.")
    return target


def _factor_to_asked(source: str, key: str, data: DataConfig, name: str, notes: list[str]) -> float:
    """From the files' unit to the config's, where the config gives no scale."""
    target = getattr(data, f"{key}_unit")
    if not source or not target:
        return 1.0
    factor, known = conversion(source, target), parse_unit(source)
    if factor is None and known and parse_unit(target):
        if known.kind != FRAME:
            raise InputError(
                f"{name}: {key} is in {source}, which does not convert to {key}_unit = {target!r}.",
                f"Give {key}_scale too: how many {target} there are in one {source}.",
            )
        notes.append(f"Frames are taken to be 1 {target} apart. If they are not, set time_scale.")
    if factor and factor != 1:
        notes.append(f"{key.capitalize()} was converted from {source} to {target}.")
    return factor or 1.0
