"""Several results, however a user names them."""

import os
from collections.abc import Iterable

import xarray as xr

from cellgrow.errors import InputError
from cellgrow.results.store import Result, open_result


def open_results(results: Result | Iterable[Result]) -> list[xr.DataTree]:
    """Results from paths, trees, and the tree of laws that `sample` returns; one or many."""
    given = [results] if isinstance(results, str | os.PathLike | xr.DataTree) else list(results)
    opened = [open_result(result) for result in given]
    trees = [
        leaf for tree in opened for leaf in ([tree] if "model" in tree.attrs else tree.children.values())
    ]
    if not trees or not all("model" in tree.attrs for tree in trees):
        raise InputError("No cellgrow results were given.", "Fit some with `cellgrow sample`.")
    return trees
