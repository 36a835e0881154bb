"""Joining [[data]] blocks, each of which was read, cut and judged by itself."""

import numpy as np
import pandas as pd

from cellgrow.lineages.replicates import distinct
from cellgrow.readers.columns import stack_columns
from cellgrow.readers.reading import Reading

type Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]  # rows, events and columns, as in Tracks


def block_notes(readings: list[Reading]) -> list[str]:
    if len(readings) == 1:
        return readings[0].notes
    return [f"Block {number}: {note}" for number, reading in enumerate(readings, 1) for note in reading.notes]


def merge_blocks(blocks: list[Tables]) -> Tables:
    """Conditions come in the order of their blocks. Blocks that name the same one are pooled in it."""
    before = np.cumsum([0] + [len(events) for _, events, _ in blocks])
    every_row, every_event = [], []
    for number, ((rows, events, _), offset) in enumerate(zip(blocks, before, strict=False), 1):
        every_row.append(rows.assign(event=rows.event.where(rows.event < 0, rows.event + offset)))
        mother = events.mother.where(events.mother < 0, events.mother + offset)
        every_event.append(events.assign(mother=mother, block=number))
    rows, events = pd.concat(every_row, ignore_index=True), pd.concat(every_event, ignore_index=True)
    block = events.pop("block")
    if any(block.groupby(events[name]).nunique().max() > 1 for name in ("cell", "label")):
        for name in ("cell", "label"):
            events[name] = "block " + block.astype(str) + "/" + events[name]
        events["label"] = distinct(events["label"].tolist())

    order = np.lexsort((pd.factorize(events.condition)[0], pd.factorize(events.condition_name)[0]))
    position = np.append(np.argsort(order), -1)
    events = events.iloc[order].reset_index(drop=True).assign(mother=lambda table: position[table.mother])
    rows["event"] = position[rows.event]
    by_event = np.argsort(rows.event.to_numpy(), kind="stable")
    others = [{str(name): np.asarray(column) for name, column in columns.items()} for _, _, columns in blocks]
    columns = stack_columns(others, [len(rows) for rows, _, _ in blocks])
    return rows.take(by_event).reset_index(drop=True), events, columns.take(by_event).reset_index(drop=True)
