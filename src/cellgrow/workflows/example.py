"""The `example` verb: simulated tables and their configs, to try cellgrow on."""

import os
import shlex
from pathlib import Path

from cellgrow.errors import InputError
from cellgrow.files import replacing
from cellgrow.results.findings import Findings

_EXAMPLES = {
    "simulated_growth": "two lineages that grow exponentially",
    "simulated_eggs": "egg areas of worms on two diets",
}


def example(folder: str | os.PathLike[str], force: bool = False) -> Findings:
    """Write the simulated examples into a folder, each a table with its config.

    Parameters
    ----------
    folder : path
        It is made if need be.
    force : bool
        Replace files of the same names that differ from the examples.

    Returns
    -------
    Findings
        One row per example, with its `config`, its `data` and what it `holds`.

    Examples
    --------
    >>> config = cellgrow.example("trial")["config"][0]
    >>> fits = cellgrow.sample(config)
    """
    folder, source, contents, rows = Path(folder), _shipped(), {}, []
    for name, about in _EXAMPLES.items():
        config, table = folder / f"{name}.toml", folder / f"{name}.csv"
        contents[config] = (source / "configs" / config.name).read_bytes().replace(b'"../data/', b'"')
        contents[table] = (source / "data" / table.name).read_bytes()
        rows.append({"config": str(config), "data": str(table), "holds": about})
    for path, content in contents.items():
        if not force and path.exists() and not (path.is_file() and path.read_bytes() == content):
            problem = f"{path} exists and differs from the example, so nothing was written."
            raise InputError(problem, "Choose another folder, or replace it with --force.")
    for path, content in contents.items():
        with replacing(path) as partial:
            partial.write_bytes(content)
    commands = [f"cd {shlex.quote(str(folder))}", "cellgrow sample *.toml", "cellgrow report results/*.nc"]
    return Findings.of(rows, ["These data are SIMULATED. To fit them and write report.html:", *commands])


def _shipped() -> Path:
    """The folder that has configs/ and data/: inside the package in a wheel, and at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parents[1]
