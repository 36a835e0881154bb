"""TrackMate's project file. Only the tracks that passed its user's filters are followed."""

import re
from xml.etree import ElementTree

import pandas as pd

from cellgrow.errors import InputError
from cellgrow.readers.formats.protocol import Format, Request, Tracked
from cellgrow.readers.formats.trackmate import EDGE_ENDS, predecessors, spots_table
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.tables import frame_sheet

_SHORT = {"micrometer": "µm", "micron": "µm", "um": "µm", "pixel": "px", "minute": "min", "hour": "h"}


def open_file(content: bytes, name: str) -> Sheet | None:
    if not re.search(rb"<(TrackMate|Tracks)[ >]", content[:1000]):
        return None
    try:
        model = ElementTree.fromstring(content).find("Model")
    except ElementTree.ParseError as error:
        raise InputError(f"{name}: this XML is damaged ({error}).", "Save it again from TrackMate.") from None
    if model is None or model.find("AllSpots/*/Spot") is None:
        raise InputError(f"{name}: no spots with sizes.", "Use the file that TrackMate's Save button writes.")
    spots = pd.DataFrame([spot.attrib for spot in model.iterfind("AllSpots/*/Spot")])
    spots = spots.drop(columns=["name", "ROI_N_POINTS"], errors="ignore")
    spots = spots.apply(pd.to_numeric, errors="coerce")
    kept = {track.get("TRACK_ID") for track in model.iterfind("FilteredTracks/TrackID")}
    tracks = [track for track in model.iterfind("AllTracks/Track") if track.get("TRACK_ID") in kept]
    if not tracks:
        raise InputError(f"{name}: no tracks.", "Finish the tracking in TrackMate, and save the file again.")
    ends = pd.DataFrame([edge.attrib for track in tracks for edge in track], columns=list(EDGE_ENDS))
    plain = frame_sheet(spots, name)
    taken = plain.take(["FRAME"], ["ID"])
    before = predecessors(taken["ID"], taken["FRAME"], ends, plain, name)

    length, time = (_SHORT.get(unit := model.get(key, ""), unit) for key in ("spatialunits", "timeunits"))
    by_dimension = {"TIME": time, "LENGTH": length, "AREA": length and f"{length}²"}
    units = {
        feature.get("feature", ""): by_dimension.get(feature.get("dimension", ""), "")
        for feature in model.iterfind("FeatureDeclarations/SpotFeatures/Feature")
    }
    return plain.with_columns(before.to_frame("predecessor")).with_units(units | {"POSITION_T": time})


def read(sheet: Sheet, request: Request) -> Tracked:
    return spots_table(sheet, {"id": ["ID"], "predecessor": ["predecessor"]}, request)


FORMAT = Format("trackmate_xml", "TrackMate (XML)", lambda sheet: False, read, open_file)
