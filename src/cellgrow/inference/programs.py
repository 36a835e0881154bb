"""The plain Stan programs, and whether one is still the model that cellgrow's own code describes.

`python -m cellgrow.inference.programs` records the programs in stan/ as being that model. It is for
maintainers, once the tests have tied a change in Stan to its twin in Python.
"""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellgrow.config import Config
from cellgrow.engine.programs import Program, program, source, stan_folder
from cellgrow.errors import InputError
from cellgrow.models.laws import LAWS

# What an edited program may generate in place of the groups that cellgrow would compute.
LOG_LIKELIHOOD, REPLICATES = "log_lik", "size_rep"

_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIGESTS = "digests.json"


@dataclass(frozen=True)
class PlainProgram:
    program: Program
    file_name: str
    edited: bool  # then nothing may be assumed of its model

    def require(self, variables: Mapping[str, np.ndarray], sizes: Mapping[str, int]) -> None:
        """Refuse output that lacks one of these parameters, or has it in another size."""
        for name, size in sizes.items():
            if name not in variables or math.prod(variables[name].shape[2:]) != size:
                raise InputError(
                    f"{self.file_name} must output {name} with {size:,} elements, as cellgrow's does.",
                    "Keep it as a parameter or a generated quantity, and give a new one another name.",
                )


def plain_program(name: str, own: Path | None = None) -> PlainProgram:
    """stan/<name>.stan, or the user's own program in its place."""
    file = own or program(name)
    text = source(file)
    recorded = json.loads((stan_folder() / _DIGESTS).read_text("utf-8"))
    return PlainProgram(
        Program(file.stem, text), file.name, own is not None or recorded.get(name) != digest(text)
    )


def program_for(config: Config, law: str) -> PlainProgram:
    own = config.growth.program
    return plain_program(law or "egg_area", config.folder / Path(own).expanduser() if own else None)


def sampled_program(law: str) -> Program:
    """The law's own program, with the accelerator in place of the plain model."""
    instead = {
        "growth_model.stan": "fast/sampled.stan",
        "functions/growth.stan": "fast/growth_functions.stan",
    }
    return Program(f"{law}_sampled", source(program(law), instead))


def parameters_among(extras: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: values for name, values in extras.items() if name not in (LOG_LIKELIHOOD, REPLICATES)}


def digest(text: str) -> str:
    """Blind to comments and spacing."""
    return hashlib.sha256(" ".join(_COMMENTS.sub(" ", text).split()).encode()).hexdigest()


def current_digests() -> dict[str, str]:
    return {name: digest(source(program(name))) for name in ("egg_area", "rates", *LAWS)}


if __name__ == "__main__":
    (stan_folder() / _DIGESTS).write_text(json.dumps(current_digests(), indent=2) + "\n", "utf-8")
