"""Writing the choices of `cellgrow init` as commented TOML."""

import glob
import json
import os
import re
import textwrap
from pathlib import Path

from cellgrow.workflows.init.roles import Choice

_ORDER = ["path", "format", "sheet", "edges", "time", "time_format", "time_scale", "time_unit"]
_ORDER += ["size", "size_scale", "size_unit", "group", "group_name"]
_ORDER += ["cell", "event", "division", "track", "parent"]
_ORDER += ["id", "predecessor", "condition", "condition_name", "replicate"]


def relative(files: list[str], home: Path) -> str | list[str]:
    """The files as seen from `home`; a folder's worth of them as a pattern."""
    paths = list(map(Path, files))
    ways = {folder: os.path.relpath(folder.resolve(), home) for folder in {path.parent for path in paths}}
    groups: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        groups.setdefault((Path(ways[path.parent]), path.suffix), []).append(
            Path(ways[path.parent], path.name)
        )
    listed = []
    for (folder, suffix), given in groups.items():
        pattern = Path(glob.escape(str(folder)), f"*{glob.escape(suffix)}")
        present = {path.name for path in Path(os.path.normpath(home / folder)).glob(pattern.name)}
        listed += [pattern] if len(given) > 3 and present == {name.name for name in given} else given
    return listed[0].as_posix() if len(listed) == 1 else [name.as_posix() for name in listed]


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one control character."""
    indent = 2 if isinstance(value, list) and len(str(value)) > 90 else None
    return json.dumps(value, ensure_ascii=False, indent=indent).replace("\x7f", "\\u007f")


def comment(text: str) -> str:
    lines = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", text).split("\n")
    return "".join(f"# {part}\n" for line in lines for part in textwrap.wrap(line, 108))


def render(model: str, sections: list[dict[str, Choice]]) -> str:
    text = f'model = "{model}"\n'
    if model == "egg_area":
        text = comment("No column is a time, so each row is taken as one measured size.") + text
    for choices in sections:
        text += "\n[data]\n" if len(sections) == 1 else "\n[[data]]\n"
        for key in filter(choices.__contains__, _ORDER):
            choice = choices[key]
            text += comment(("TO FILL IN. " if choice.value == "?" else "") + choice.why)
            text += "".join(comment(f"{key} = {_toml(other)}") for other in choice.others[:20])
            text += "" if choice.value is None else f"{key} = {_toml(choice.value)}\n"
    return text
