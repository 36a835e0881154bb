"""What an output folder holds already: a config may replace or set aside its own results, and no others."""

import json
from itertools import count
from pathlib import Path
from typing import Any

from cellgrow.errors import InputError
from cellgrow.files import origin, require_writable
from cellgrow.results.store import is_whole, stored_attributes
from cellgrow.workflows.jobs import Job

SET_ASIDE = "dropped"  # a folder inside the output folder


def is_current(path: Path, job: Job, force: bool) -> bool:
    """Whether `path` has the job's result. Raises InputError if it has something that must be kept."""
    stored = stored_attributes(path)
    if stored is None or force:
        return False
    if stored.get("fingerprint") == job.fingerprint:
        return is_whole(path)
    if not (_is_own(stored, job, path.parent) or _is_same_fit(stored, job)):
        made = _record(stored).get("created", "")[:10]
        source = "another config of the same name" if stored.get("origin") else "other data"
        raise InputError(
            f"{path} was fitted on {made} from {source}, so {job.config.where} does not replace it.",
            "Choose another folder with --out, or rename the config. --force replaces it.",
        )
    return False


def set_aside_dropped(folder: Path, jobs: list[Job], force: bool) -> list[str]:
    """Move away the config's results for laws that it no longer names. Returns a sentence on each."""
    if jobs[0].config.source is None:  # dicts all have one name, and a script may give them a law each
        return []
    name, wanted = jobs[0].config.name, {job.name for job in jobs}
    sentences = []
    for path in sorted(folder.glob("*.nc")):
        if path.stem in wanted or name not in (path.stem, path.stem.rpartition("_")[0]):
            continue
        try:
            stored = stored_attributes(path)
        except InputError:  # not a result, so not ours
            continue
        # A file that the user has renamed or copied is theirs.
        if not stored or path.stem != stored.get("name"):
            continue
        named_alike = path.stem == "_".join(filter(None, [name, stored.get("law")]))
        if named_alike and (force or _is_own(stored, jobs[0], folder)):
            place = _free_name(folder / SET_ASIDE, path)
            require_writable(place.parent)
            path.rename(place)
            sentences.append(f"{jobs[0].config.where} no longer asks for {path.name}; it is now {place}.")
    return sentences


def _is_own(stored: dict[str, Any], job: Job, folder: Path) -> bool:
    if stored.get("origin"):
        return stored["origin"] == origin(job.config.source, folder)
    # Format 1, or fitted from a dict: only the data can tell. More files may have been added since.
    checksums = set(_record(stored).get("sources", {}).values())
    return bool(checksums) and checksums <= set(job.data.sources.values())


def _is_same_fit(stored: dict[str, Any], job: Job) -> bool:
    """Only cellgrow has changed, so nothing is lost, wherever the config now lies."""
    record = _record(stored)
    return (record.get("config"), record.get("sources")) == (job.settings, job.data.sources)


def _record(stored: dict[str, Any]) -> dict[str, Any]:
    return json.loads(stored.get("provenance") or "{}")


def _free_name(folder: Path, path: Path) -> Path:
    names = (path.name if number == 1 else f"{path.stem}.{number}{path.suffix}" for number in count(1))
    return next(folder / name for name in names if not (folder / name).exists())
