"""The record of how a result was made, which it carries as JSON in its `provenance` attribute."""

from typing import Any

from pydantic import BaseModel

from cellgrow.inference.runs import Run


class Provenance(BaseModel):
    config: dict[str, Any]  # whole, with its seed
    sources: dict[str, str]  # each file's SHA-256
    priors: dict[str, dict[str, str]]  # by condition, as used
    notes: list[str]  # on what was read and left out
    created: str
    versions: dict[str, str]
    # The rest is empty before a fit.
    runs: dict[str, list[Run]] = {}  # by condition; the last is the one whose draws were kept
    rate_runs: dict[str, list[Run]] = {}  # the same for the rate model
    program: str = ""  # the text of an edited program
    cmdstan: str = ""
    seconds: float = 0.0
