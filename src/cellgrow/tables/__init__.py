"""From a lab's files to checked events: reading, cutting and quality."""

from cellgrow.tables.eggs import Eggs, load_eggs
from cellgrow.tables.tracks import Tracks, load_tracks

__all__ = ["Eggs", "Tracks", "load_eggs", "load_tracks"]
