"""`make bench`: all the benchmarks, or the parts named. Run nothing else meanwhile."""

import argparse

import realtrace
import rivals
import width

PARTS = ("published", "default", "thousand", "realtrace", "verbs", "experiment", "first-run")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--events", type=int, nargs="+", default=[100, 1000, 10_000], help="sizes for `verbs`"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}; there are {', '.join(PARTS)}")
    for part in options.parts or PARTS:
        if part == "published":
            rivals.whole_command(sum(rivals.compare(law) for law in ("exponential", "linear")))
        elif part == "realtrace":
            realtrace.compare()
        elif part == "verbs":
            width.verbs(options.events)
        elif part in ("experiment", "first-run"):
            (width.experiment if part == "experiment" else width.first_run)()
        else:
            rivals.compare(part)
