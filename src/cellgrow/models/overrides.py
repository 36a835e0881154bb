"""The [priors] table of a config, checked against the parameters that a model has."""

from collections.abc import Collection, Mapping

from cellgrow.config import Config, nearest_names
from cellgrow.errors import InputError
from cellgrow.models.priors import Prior, parse_prior


def user_priors(config: Config, names: Collection[str], law: str = "") -> dict[str, str]:
    """The priors that the config gives, with a law's own table laid over the common ones."""
    laws = [*config.growth.laws, law] if config.model == "growth" else []
    for table, given in config.priors.items():
        if isinstance(given, Mapping) and table not in laws:
            problem = f"[priors.{table}] is not for one of the laws being fitted."
            raise InputError(
                f"{config.where}: {problem}",
                nearest_names(table, laws) if laws else "Remove it.",
            )
    own = config.priors.get(law, {})
    common = {name: text for name, text in config.priors.items() if isinstance(text, str)}
    given = common | dict(own if isinstance(own, Mapping) else {})
    for name in given:
        if name not in names:
            raise InputError(
                f"{config.where}: [priors] {name} is not a parameter of this model.",
                nearest_names(name, names),
            )
    return given


def checked_prior(config: Config, name: str, text: str, lower: float, upper: float) -> Prior:
    try:
        return parse_prior(text, lower, upper)
    except ValueError as error:
        problem = f"{config.where}: [priors] {name} = {text!r} cannot be used: {error}."
        raise InputError(problem, "Spell it as in Stan; see docs/config.md.") from None
