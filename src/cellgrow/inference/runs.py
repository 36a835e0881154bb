"""The record of one run of the sampler."""

from collections.abc import Iterable

from pydantic import AliasChoices, BaseModel, ConfigDict, Field


class Run(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    chains: int
    draws: int  # kept, per chain
    thin: int
    warmup: int
    adapt_delta: float
    max_depth: int
    adapt_metric: bool
    events: str = "exact"  # the route: exact, sampled or integrated
    nodes: int = 0  # to which each event was compressed
    # The checks that it failed. Format 1 has them under the second name.
    failed: list[str] = Field(validation_alias=AliasChoices("failed", "fell_short"))
    # Measured errors in the log density, which docs/method.md defines. None where there is no such step.
    compression_error: float | None = None
    integration_error: float | None = None
    surrogate_error: float | None = None
    level_error: float | None = None
    unmoved: float | None = None
    truncated: float | None = None  # the share of the rate model's proposals' weight: see docs/rates.md
    weights_sd: float | None = None  # if the rate model's draws were weighed by its exact likelihood


def in_words(failed: Iterable[str]) -> str:
    """Why a run is repeated, for a user."""
    words = {
        "divergences": "some steps diverged",
        "rhat": "the chains did not yet agree",
        "ess": "there were too few independent draws",
        "tree_depth": "some steps were cut short",
        "bfmi": "the spreads were poorly explored",
        "nan": "a parameter did not move",
        "chains": "there is only one chain",
    }
    return ", and ".join(
        sorted({words.get(name, "an approximation was not accurate enough") for name in failed})
    )
