"""MoMA's older export: named .csv, but a block of key=value lines for each cell."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cellgrow.readers.formats.protocol import Format, Keys, Request, Tracked
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.tables import decode, frame_sheet
from cellgrow.readers.units import FRAME

_CELL = re.compile(r"id=(-?\d+); *pid=(-?\d+)")
_FRAME = re.compile(r"\s*frame=(\d+);.*?pixel_limits=\[(-?\d+), ?(-?\d+)\](?:; *cell_height=([\d.,]+))?")


def open_file(content: bytes, name: str) -> Sheet | None:
    if not re.search(rb"[\r\n]id=\d+; *pid=-?\d+; *birth_frame=", content[:20_000]):
        return None
    rows, lines = [], []
    cell: tuple = (None, None)
    for number, line in enumerate(decode(content).split("\n"), 1):
        if found := _FRAME.match(line):
            box = int(found[3]) - int(found[2]) + 1
            height = float(found[4].replace(",", ".")) if found[4] else np.nan
            rows.append((*cell, int(found[1]), height, box, int(found[2]) <= 1))
            lines.append(number)
        elif found := _CELL.match(line):
            cell = found.groups()
    table = pd.DataFrame(rows, lines, ["id", "pid", "frame", "length", "box height", "leaving"])
    # Once a cell reaches the lane's open end, only the part that is still inside is measured.
    table["leaving"] = table.groupby("id", dropna=False)["leaving"].cummax()
    notes = []
    if table["length"].isna().all():
        table["length"] = table["box height"]
        notes.append(f"{name} has no cell_height, so length is the height of each cell's box.")
    sheet = frame_sheet(table, name)
    sheet = replace(sheet, parse=lambda wanted: table.set_axis(range(table.shape[1]), axis=1)[list(wanted)])
    return replace(sheet, row_word="line", notes=notes)


def read(sheet: Sheet, request: Request) -> Tracked:
    sheet = sheet.with_units({"frame": FRAME, "length": "px", "box height": "px"})
    keys: Keys = {"time": ["frame"], "track": ["id"], "parent": ["pid"], "rejected": ["leaving"]}
    return Tracked(sheet, keys, ["length", "box height"])


FORMAT = Format("moma_legacy", "MoMA (older export)", lambda sheet: False, read, open_file)
