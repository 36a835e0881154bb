"""From a lab's files to checked events: reading, cutting and quality."""

from cellgrow.lineages.eggs import Eggs, load_eggs
from cellgrow.lineages.tracks import Tracks, load_tracks

__all__ = ["Eggs", "Tracks", "load_eggs", "load_tracks"]
