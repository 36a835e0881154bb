"""Build the Stan programs that the tests will need, side by side."""

from pathlib import Path

from cellgrow.engine.compile import executables
from cellgrow.engine.programs import program
from cellgrow.inference.programs import sampled_program
from cellgrow.models.laws import LAWS

OWN = Path(__file__).parent / "programs"

if __name__ == "__main__":
    shipped = map(program, (*LAWS, "egg_area", "rates", "replicates", "fast/integrated"))
    executables(
        [
            *shipped,
            *map(sampled_program, LAWS),
            *(OWN / name for name in ("toy.stan", "joint_replicates.stan")),
        ]
    )
