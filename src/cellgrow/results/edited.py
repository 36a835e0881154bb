"""What an edited Stan program wrote beyond the shipped one's parameters, as parts of a result."""

from collections.abc import Mapping

import numpy as np

from cellgrow.errors import InputError
from cellgrow.inference.programs import LOG_LIKELIHOOD, REPLICATES, parameters_among
from cellgrow.results.groups import Variables, predictive_draws

type Extras = Mapping[str, np.ndarray]  # (chain, draw, ...)


def own_parameters(runs: list[Extras], lengths: Mapping[str, list[int]]) -> Variables:
    """Of all conditions' runs. Each takes the first dimension whose lengths it has, or else its own."""
    variables: Variables = {}
    for name in parameters_among(runs[0]):
        parts = [run[name].reshape(*run[name].shape[:2], -1) for run in runs]
        if all(run[name].ndim == 2 for run in runs):
            variables[name] = ("condition", np.dstack(parts)) if len(runs) > 1 else (None, runs[0][name])
        else:
            own = [part.shape[2] for part in parts]
            dim = next((dim for dim, counts in lengths.items() if counts == own), f"{name}_element")
            variables[name] = dim, np.dstack(parts)
    return variables


def own_log_likelihood(run: Extras, unit_of_row: np.ndarray, file_name: str) -> np.ndarray:
    """By unit (an event, or an egg), from one value a unit or one a row."""
    values, first_rows = run[LOG_LIKELIHOOD], np.flatnonzero(np.diff(unit_of_row, prepend=-1))
    if values.shape[2:] == (len(first_rows),):
        return values
    _require_rows(values, len(unit_of_row), LOG_LIKELIHOOD, file_name)
    return np.add.reduceat(values, first_rows, axis=2)


def own_replicates(run: Extras, n_rows: int, all_rows: int, file_name: str) -> np.ndarray:
    """The first draws of each chain, as many as are stored of a table of `all_rows`."""
    values = run[REPLICATES]
    _require_rows(values, n_rows, REPLICATES, file_name)
    return values[:, : max(predictive_draws(all_rows) // len(values), 1)]


def _require_rows(values: np.ndarray, n_rows: int, name: str, file_name: str) -> None:
    if values.shape[2:] != (n_rows,):
        raise InputError(
            f"{file_name} generates {name} with the shape {values.shape[2:]}, but there are {n_rows:,} rows.",
            "Give it one value a row, or another name.",
        )
