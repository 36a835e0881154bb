"""Every real and awkward data set, from `cellgrow init` to a fit.

    python benchmarks/real_sets.py [--no-fit] [NAME...]

The sets are found through CELLGROW_REAL_DATA. Each config is what `init` proposes, plus the scales that the
files do not state. For each set this prints the gate's verdict, the counts, the rate and the seconds taken.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from real_datasets import PROPOSED, proposed_config  # noqa: E402

import cellgrow  # noqa: E402
from cellgrow.errors import CellgrowError  # noqa: E402


def real_sets(names=(), root=None):
    """Yields (name, config); each config is a dict with absolute paths."""
    root = Path(root or os.environ.get("CELLGROW_REAL_DATA", ROOT.parent / "shared" / "data"))
    for name in names or PROPOSED:
        with tempfile.TemporaryDirectory() as folder:
            yield name, proposed_config(name, root, Path(folder))


def fit(config):
    """The gate's verdict over all laws, and the last law's rate for each condition."""
    fits = cellgrow.sample(config)
    results = [fits] if config["model"] == "egg_area" else list(fits.children.values())
    passed = all(result.attrs["converged"] for result in results)
    summary = cellgrow.summary(results[-1])
    rows = summary[summary["quantity"].str.match("growth rate|mean size")]
    return "passed" if passed else "FAILED", ", ".join(f"{rate:.4g}" for rate in rows["estimate"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROPOSED))
    parser.add_argument("--no-fit", action="store_true", help="only read the sets")
    args = parser.parse_args()
    print("set | gate | events kept | whole cycles | rate | seconds")
    for name, config in real_sets(args.names):
        start = time.perf_counter()
        counts = cellgrow.check(config)
        kept, whole = (
            int(counts.get(column, counts["rows kept"]).sum()) for column in ("events kept", "whole cycles")
        )
        try:
            gate, rate = ("not fitted", "") if args.no_fit else fit(config)
        except CellgrowError as error:
            gate, rate = f"ERROR: {error.problem}", ""
        print(f"{name} | {gate} | {kept} | {whole} | {rate} | {time.perf_counter() - start:.1f}", flush=True)


if __name__ == "__main__":
    main()
