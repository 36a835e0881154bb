"""The TOML config: what may be said in it, and strict loading."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

type Column = str | int


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataConfig(Section):
    path: str | list[str] | None = None
    size: Column
    time: Column | None = None
    group: Column | None = None
    cell: Column | list[Column] | None = None
    event: Column | list[Column] | None = None
    condition: Column | None = None
    simulated: bool = False


class GrowthConfig(Section):
    laws: list[str] = ["linear", "exponential"]
    population: bool = True
    noise: Literal["correlated", "independent"] = "correlated"
    noise_scale: Literal["lognormal", "normal", "shared"] = "lognormal"


class QualityConfig(Section):
    exclude: bool = True


class SamplerConfig(Section):
    chains: int = Field(4, ge=1, le=64)
    draws: int = Field(1000, ge=10, le=100_000)
    seed: int = Field(1, ge=0)
    events: Literal["auto", "sampled", "integrated"] = "auto"


class Config(Section):
    model: Literal["growth", "egg_area"]
    data: DataConfig
    growth: GrowthConfig = GrowthConfig()
    quality: QualityConfig = QualityConfig()
    # A name maps to a prior, or a law's name maps to a table of priors for that law alone.
    priors: dict[str, str | dict[str, str]] = {}
    sampler: SamplerConfig = SamplerConfig()
    # The file this was read from; not a key that users may write.
    source: Path | None = Field(None, exclude=True)

    @property
    def name(self) -> str:
        return self.source.stem if self.source else "config"


type ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]


def load_config(config: ConfigLike) -> Config:
    """A checked config, from a TOML file or from a dict of the same shape."""
    if isinstance(config, Config):
        return config
    if isinstance(config, Mapping):
        return Config.model_validate(dict(config))
    path = Path(config)
    return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")) | {"source": path})
