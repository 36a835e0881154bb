"""The TOML config: what may be said in it, and strict loading."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_serializer

from cellgrow.errors import InputError

Text = Annotated[str, Field(pattern=r"\S")]
Texts = Text | Annotated[list[Text], Field(min_length=1)]
Column = Text | Annotated[int, Field(ge=1)]
Columns = Column | Annotated[list[Column], Field(min_length=1)]

_COLUMN = "a column's name in quotes, or its number from 1"
_COLUMNS = f"{_COLUMN}, or a list of them"
_FILES = "a file name or pattern in quotes, or a list of them"
_WAYS_OF_CUTTING = ("event", "division", "track", "edges", "predecessor")
_GROWTH_ONLY: tuple[str, ...] = ("time", "time_scale", "time_unit", "cell", "condition", "parent")
_GROWTH_ONLY += ("covariates", "format", "time_format", "condition_name", "id", "ends_in_division")
_GROWTH_ONLY += _WAYS_OF_CUTTING
_TO_FILL_IN = "is still to be filled in. The comments above it list the candidates."
_NAMES_LISTED = 40
_IGNORED_BY = {
    "growth": [("data", "group"), ("data", "group_name")],
    "egg_area": [("", "growth"), *(("data", key) for key in _GROWTH_ONLY)],
}


def as_list[T](value: T | list[T] | None) -> list[T]:
    return [] if value is None else value if isinstance(value, list) else [value]


def is_placeholder(column: object) -> bool:
    """Whether this stands for a part of a file's name or place, and not for a column."""
    return re.fullmatch(r"\{(file|sheet|folder[1-9]?|day|name)\}", str(column)) is not None


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataConfig(Section):
    path: Texts | None = Field(default=None, description=_FILES)
    format: Text | None = Field(default=None, description="a format's name in quotes")
    size: Column | None = Field(default=None, description=_COLUMN)
    time: Column | None = Field(default=None, description=_COLUMN)
    group: Column | None = Field(default=None, description=_COLUMN)
    cell: Columns | None = Field(default=None, description=_COLUMNS)
    condition: Columns | None = Field(default=None, description=_COLUMNS)
    replicate: Columns | None = Field(default=None, description=_COLUMNS)
    # One label for all of a block's rows, where no column holds it.
    condition_name: Text | None = Field(default=None, description="a name in quotes")
    group_name: Text | None = Field(default=None, description="a name in quotes")
    replicate_name: Text | None = Field(default=None, description="a name in quotes")
    covariates: Columns | None = Field(default=None, description=_COLUMNS)
    event: Columns | None = Field(default=None, description=_COLUMNS)
    division: Column | None = Field(default=None, description=_COLUMN)
    track: Columns | None = Field(default=None, description=_COLUMNS)
    parent: Column | None = Field(default=None, description=_COLUMN)
    edges: Texts | None = Field(default=None, description=_FILES)
    id: Column | None = Field(default=None, description=_COLUMN)
    predecessor: Column | None = Field(default=None, description=_COLUMN)
    ends_in_division: bool | None = None  # None leaves it to the sizes
    time_format: Literal["h:mm", "m:ss"] | None = None
    time_scale: float | None = Field(default=None, gt=0)
    size_scale: float | None = Field(default=None, gt=0)
    time_unit: str | None = None
    size_unit: str | None = None
    sheet: Texts | None = Field(default=None, description="a sheet's name in quotes, or a list of them")
    decimal: Literal[".", ","] | None = None
    simulated: bool = False

    @property
    def is_plain_table(self) -> bool:
        """Whether these keys say how rows form cells, so that no tracker's format is looked for."""
        if self.format is not None or self.edges is not None:
            return self.format == "table"
        in_columns = any(not is_placeholder(column) for column in as_list(self.cell))
        return in_columns or any(getattr(self, key) is not None for key in _WAYS_OF_CUTTING)


class GrowthConfig(Section):
    laws: list[Text] = Field(
        default=["linear", "exponential"],
        min_length=1,
        description='a list such as ["linear", "exponential"]',
    )
    population: bool = True
    noise: Literal["correlated", "independent"] = "correlated"
    noise_scale: Literal["lognormal", "normal", "shared"] = "lognormal"
    program: Text | None = Field(default=None, description="a Stan file's name in quotes")
    rates: bool | None = None  # None leaves it to `fits_rates`

    @property
    def fits_rates(self) -> bool:
        """Whether the rate model is fitted too: unless told, only beside the default model."""
        if self.rates is not None:
            return self.rates
        return self.population and self.noise == "correlated"


class QualityConfig(Section):
    exclude: bool = True
    verify: bool = True


class ContrastsConfig(Section):
    reference: Text | None = Field(default=None, description="a condition's name in quotes")


class SamplerConfig(Section):
    chains: int = Field(default=4, ge=1, le=64)
    draws: int | None = Field(default=None, ge=10, le=100_000)  # None: 1,000, or fewer for large fits
    seed: int = Field(default=1, ge=0, lt=2**32)
    events: Literal["auto", "sampled", "exact"] = "auto"


class Config(Section):
    """A checked config, as `load_config` returns it. It cannot be changed.

    Attributes
    ----------
    model : {"growth", "egg_area"}
    title, description : str
        For the report.
    data : DataConfig or list of DataConfig
        The [data] section, or the [[data]] blocks. `blocks` gives either as a list.
    growth, quality, contrasts, sampler
        The sections of these names, with their defaults filled in.
    priors : dict
        The [priors] section, as written.
    source : Path or None
        The file that it was read from.
    """

    model: Literal["growth", "egg_area"]
    title: str = ""
    description: str = ""
    data: DataConfig | list[DataConfig]
    growth: GrowthConfig = GrowthConfig()
    quality: QualityConfig = QualityConfig()
    # A name maps to a prior, or a law's name maps to a table of priors for that law alone.
    priors: dict[str, str | dict[str, str]] = Field(
        default={}, description='a table of priors in quotes, such as mu_k = "normal(0.01, 0.003)"'
    )
    contrasts: ContrastsConfig = ContrastsConfig()
    sampler: SamplerConfig = SamplerConfig()
    # The file this was read from; not a key that users may write.
    source: Path | None = Field(default=None, exclude=True)

    @model_serializer(mode="wrap")
    def _without_ignored_keys(self, dump: Any) -> dict[str, Any]:
        """So that a dumped config loads again."""
        keys = dump(self)
        for section, key in _IGNORED_BY[self.model]:
            for table in as_list(keys.get(section) if section else keys):
                table.pop(key, None)
        return keys

    @property
    def blocks(self) -> list[DataConfig]:
        """The one [data] section, or each [[data]] block."""
        return as_list(self.data)

    @property
    def name(self) -> str:
        return self.source.stem if self.source else "config"

    @property
    def where(self) -> str:
        """How messages name it."""
        return str(self.source or "config")

    @property
    def folder(self) -> Path:
        """What the config's paths are relative to."""
        return self.source.parent if self.source else Path()


type ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]

_SECTIONS: dict[str, type[Section]] = {
    "": Config,
    "data": DataConfig,
    "growth": GrowthConfig,
    "quality": QualityConfig,
    "contrasts": ContrastsConfig,
    "sampler": SamplerConfig,
}


def nearest_names(name: object, valid: Iterable[str]) -> str:
    """The remedy for an unknown name: the closest valid names, then the others."""
    names = list(dict.fromkeys(valid))
    folded = {option.casefold(): option for option in names}
    typed = str(name).casefold()
    close = get_close_matches(typed, folded, n=3) or [key for key in folded if typed and typed in key][:3]
    guess = f"Did you mean {' or '.join(repr(folded[key]) for key in close)}? " if close else ""
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return f"{guess}Valid names: {', '.join(map(repr, names[:_NAMES_LISTED]))}{more}."


def load_config(config: ConfigLike) -> Config:
    """Read a config and check its keys. The data are not opened.

    Parameters
    ----------
    config : path, dict or Config
        A TOML file, or a dict of the same shape. A Config is returned as it is.

    Returns
    -------
    Config

    Raises
    ------
    CellgrowError
        With a line for each key that is unknown, missing or wrong.

    Examples
    --------
    >>> cellgrow.load_config("cellgrow.toml").growth.laws
    """
    if isinstance(config, Config):
        return config
    source = None if isinstance(config, Mapping) else Path(config)
    raw = _plain(config) if source is None else _read_toml(source)
    problems = [_unknown_key("", "source", "[data]")] if "source" in raw else []
    # Each block is checked as if it were the only one, so that its faults are told in the same words.
    several = isinstance(raw.get("data"), list) and len(raw["data"]) > 0
    singles = [raw | {"data": block} for block in raw["data"]] if several else [raw]
    checked = []
    for number, single in enumerate(singles, 1):
        block = f"[[data]] {number}:" if several else "[data]"
        try:
            checked.append(Config.model_validate(single | {"source": source}))
            problems += _conflicts(checked[-1], single, block)
        except ValidationError as invalid:
            problems += filter(None, (_explain(error, single, block) for error in invalid.errors()))
    if problems:
        raise InputError(f"{source or 'config'}: " + "\n".join(dict.fromkeys(problems)))
    return checked[0].model_copy(update={"data": [one.data for one in checked]}) if several else checked[0]


def _plain(value: Any) -> Any:
    """Python's paths and tuples as TOML would give them."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, PathLike) else value


def _read_toml(path: Path) -> dict[str, Any]:
    remedy = "A config is a TOML file in UTF-8; `cellgrow init DATA` writes one for a table."
    try:
        if path.stat().st_size > 1_000_000:
            raise InputError(f"{path}: over 1 MB, too large for a config.", remedy)
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read this config ({error.strerror}).", remedy) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text.", remedy) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}.", f"Put text in quotes, and write paths with /. {remedy}"
        ) from None


def _place(section: str, key: object, block: str) -> str:
    """How messages name a key. `block` is how they name the [data] section, or the block, being checked."""
    if section == "data":
        return f"{block} {key}"
    if section:
        return f"[{section}] {key}"
    return f"[{key}]" if key in _SECTIONS else str(key)


def _unknown_key(section: str, key: object, block: str) -> str:
    keys = {name: [k for k in kind.model_fields if k != "source"] for name, kind in _SECTIONS.items()}
    homes = [f"under [{name}]" if name else "above the first section" for name in keys if key in keys[name]]
    remedy = f"It belongs {homes[0]}." if homes else nearest_names(key, keys[section])
    return f"unknown key {_place(section, key, block)}. {remedy}"


def _explain(error: Any, raw: dict[str, Any], block: str) -> str:
    where = error["loc"]
    if where[0] == "data" and len(where) > 1:  # pydantic says next which of the two forms it tried
        if where[1] != "DataConfig":
            return ""
        where = ("data", *where[2:])
    section, key = where[:2] if where[0] in _SECTIONS and len(where) > 1 else ("", where[0])
    if key not in _SECTIONS[section].model_fields:
        return _unknown_key(section, key, block)
    place, expected = _place(section, key, block), _SECTIONS[section].model_fields[key].description
    if error["type"] == "missing":
        expected = expected or (
            '"growth" or "egg_area"' if key == "model" else "the table's path and columns"
        )
        return f"{place} is missing. Give {expected}."
    value = (raw[section] if section else raw)[key]
    if not section and key in _SECTIONS:
        return f"{key} must be a section, written [{key}], not {value!r}."
    if key == "priors" and len(where) > 1:
        place, value = f"[priors] {where[1]}", value.get(where[1])
    if value == "?":
        return f"{place} {_TO_FILL_IN}"
    expected = expected or error["msg"].removeprefix("Input should be ")
    return f"{place} is {value!r}, but must be {expected}."


def _conflicts(config: Config, raw: dict[str, Any], block: str) -> list[str]:
    data, laws = config.blocks[0], config.growth.laws
    problems = [f"{block} {key} {_TO_FILL_IN}" for key, value in data if value == "?"]
    for section, key in _IGNORED_BY[config.model]:
        if key in (raw.get(section, {}) if section else raw):
            other = {"group": " Use condition.", "condition": " Use group."}.get(key, " Remove it.")
            problems.append(
                f"{_place(section, key, block)} has no meaning for model = {config.model!r}.{other}"
            )
    for key in ("condition", "group", "replicate"):
        if getattr(data, key) is not None and getattr(data, f"{key}_name") is not None:
            problems.append(f"{block} {key} and {key}_name both say what the {key} is. Keep one.")
    needed = ["size"] if config.model == "egg_area" else ["size", "time"] if data.is_plain_table else []
    problems += [f"{block} {key} is missing. Give {_COLUMN}." for key in needed if getattr(data, key) is None]
    if config.model == "egg_area":
        return problems
    if data.id is not None and data.predecessor is None:
        problems.append(
            f"{block} id goes with predecessor. Name a column that follows cells as cell or track."
        )
    if len(ways := [key for key in _WAYS_OF_CUTTING if getattr(data, key) is not None]) > 1:
        problems.append(f"{block} {' and '.join(ways)} are different ways of cutting into events. Keep one.")
    if (data.track is None) != (data.parent is None):
        problems.append(f"{block} track and parent go together. Without parent ids, name the column as cell.")
    if len(set(laws)) < len(laws):
        problems.append(f"[growth] laws names a law twice: {laws}. Name each once.")
    return problems
