"""Fit experiments drawn at random, with default settings, and show how often and how fast they pass.

Give a new seed each time, so that nothing can be tuned to the designs. Run nothing else meanwhile.
"""

import argparse
import faulthandler
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import random_designs
from measure import ROOT, command, cpu_seconds, show
from real_sets import PROPOSED, real_sets
from scipy.optimize import least_squares

import cellgrow
from cellgrow.diagnostics.gate import convergence
from cellgrow.engine.toolchain import cache_folder
from cellgrow.files import replacing
from cellgrow.results.reader import open_results, provenance

SMALL_CYCLES = 500
COSTS_PER = {"rows": 100_000, "cycles": 1000, "units": 1}  # a unit is one replicate of one condition
_GRACE_SECONDS = 60  # for a fit that does not stop when its time is up


class OutOfTime(BaseException):
    """Not an Exception, which cellgrow would take for one job's failure."""


def fit(name, options):
    """The record of one design or real set. This runs in a process of its own."""
    if name.isdecimal():
        design, table, config = random_designs.experiment(options.seed, int(name), options.most_cycles)
        record = design.describe() | {"rows": len(table), "cycles": table["event"].nunique()}
    else:
        [(_, config)] = real_sets([name], options.real)
        table, record = None, {"layout": "from files"}

    def out_of_time(*_):
        raise OutOfTime

    sample = cellgrow.sample  # imports it, before the clock starts
    signal.signal(signal.SIGALRM, out_of_time)
    signal.alarm(options.time_out)
    faulthandler.dump_traceback_later(options.time_out + _GRACE_SECONDS, exit=True)
    started, cpu_at_start = time.perf_counter(), cpu_seconds()
    try:
        fits, problem = sample(config, table), ""
    except OutOfTime:
        fits, problem = None, "out of time"
    except cellgrow.CellgrowError as error:
        fits, problem = None, error.problem.splitlines()[0]
    signal.alarm(0)
    faulthandler.cancel_dump_traceback_later()
    record |= {"seconds": time.perf_counter() - started, "cpu_seconds": cpu_seconds() - cpu_at_start}
    if fits is None:
        return record | {"passed": False, "first_run": False, "problem": problem}
    return record | judge(open_results(fits))


def judge(trees):
    """The size of what was fitted, the routes taken, and the gate's verdict."""
    records = [provenance(tree) for tree in trees]
    law_runs = [runs for record in records for runs in record.runs.values()]
    every = law_runs + list(records[0].rate_runs.values())  # the laws share one fit of the rate model
    checks = pd.concat(map(convergence, trees))
    passed = bool(checks["passed"].all() and all(tree.attrs["converged"] for tree in trees))
    repeats = sum(len(runs) - 1 for runs in every)
    sizes = trees[0]["constant_data"].sizes
    return {
        "rows": trees[0]["observed_data"]["size"].size,
        "cycles": sizes.get("event", 0),
        "passed": passed,
        "first_run": passed and not repeats,
        "repeats": repeats,
        "units": len(records[0].runs),
        "posteriors": len(every),
        "posteriors_repeated": sum(len(runs) > 1 for runs in every),
        "route": ", ".join(sorted({" > ".join(run.events for run in runs) for runs in law_runs})),
        "repeated_for": ", ".join(sorted({cause for runs in every for run in runs for cause in run.failed})),
        "problem": ", ".join(checks.loc[~checks["passed"], "check"].unique()),
    }


def measured(name):
    """Fit one in a fresh process, so that its memory is its own and a crash is only its failure."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        card = Path(scratch, "record.json")
        try:
            _, megabytes = command([sys.executable, __file__, *sys.argv[1:], "--fit", name, card])
        except SystemExit as crash:
            print(crash, file=sys.stderr)
            return {
                "seconds": time.perf_counter() - started,
                "passed": False,
                "first_run": False,
                "problem": "crash",
            }
        return json.loads(card.read_text()) | {"peak_mb": megabytes}


def measured_warm(name):
    """A run that had to compile a Stan program does not count."""
    compiled = set(cache_folder().glob("programs/*"))
    record = measured(name)
    return record if set(cache_folder().glob("programs/*")) == compiled else measured(name)


def trend(records, by):
    """Seconds as a sum of costs, fitted to their logarithms so that small designs count equally."""
    terms = np.column_stack([np.ones(len(records)), *(records[name] / COSTS_PER[name] for name in by)])
    seconds = records["seconds"].to_numpy()
    found = least_squares(lambda log_cost: np.log(terms @ np.exp(log_cost) / seconds), np.zeros(1 + len(by)))
    return terms @ np.exp(found.x), np.exp(found.x)


def report(records):
    counts = ["posteriors", "posteriors_repeated"]
    records = records.reindex(columns=[*dict.fromkeys([*records, *COSTS_PER, *counts, "layout"])])
    timed = records.dropna(subset=["rows", "cycles"])
    posteriors, repeated = records[counts].sum()
    figures = {
        "designs that pass the gate": f"{records['passed'].mean():.1%} of {len(records)}",
        "designs that repeat no run": f"{records['first_run'].mean():.1%}",
        "posteriors (a unit under a model) that repeat one": f"{repeated:.0f} of {posteriors:.0f}",
    }
    for column, by in (("over_trend", ["rows", "cycles"]), ("over_trend_in_units", list(COSTS_PER))):
        if len(known := records.dropna(subset=by)) > 3:
            expected, (fixed, *costs) = trend(known, by)
            records[column] = known["seconds"] / expected
            parts = [
                f"{cost:.2g} s per {COSTS_PER[name]:,} {name}" for name, cost in zip(by, costs, strict=True)
            ]
            figures[f"slowest over {fixed:.2g} s + {' + '.join(parts)}"] = _worst(records, column, "×")
    if len(small := timed[timed["cycles"] <= SMALL_CYCLES]):
        figures[f"slowest up to {SMALL_CYCLES} cycles"] = _worst(small, "seconds", " s")
    columns = "design layout cycles rows units seconds over_trend peak_mb route repeated_for problem"
    worst = records.sort_values(
        ["passed", "over_trend" if len(timed) > 3 else "seconds"], ascending=[True, False]
    )
    show("Failed, then slowest", worst.filter(columns.split()).head(15))
    show("With default settings", [{"figure": name, "value": value} for name, value in figures.items()])


def _worst(records, column, unit):
    row = records.loc[records[column].idxmax()]
    at_least = "over " if row["problem"] == "out of time" else ""
    return f"{at_least}{row[column]:.1f}{unit} (design {row['design']})"


def main(options):
    real = list(PROPOSED) if options.real else []
    names = options.only or [*map(str, range(1, options.count + 1)), *real]
    out = options.out or ROOT / "results" / f"designs_{options.seed}_{options.most_cycles}.csv"
    earlier = pd.read_csv(out, dtype={"design": str}).to_dict("records") if out.exists() else []
    records = {record["design"]: record for record in earlier}
    for name in names:
        if name in records and not options.only:
            continue
        records[name] = record = {"design": name} | measured_warm(name)
        with replacing(out) as partial:
            pd.DataFrame(list(records.values())).to_csv(partial, index=False)
        verdict = "passed" if record["passed"] else f"FAILED ({record['problem']})"
        print(f"{name}: {record.get('cycles', '?')} cycles, {record['seconds']:.1f} s, {verdict}", flush=True)
    report(pd.DataFrame([records[name] for name in names]))
    print(f"\nThe records are in {out}; running again goes on from them.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=200, help="random designs (default: 200)")
    parser.add_argument("--most-cycles", type=int, default=random_designs.MOST_CYCLES)
    parser.add_argument("--only", nargs="+", metavar="N", help="fit these designs or real sets, even if done")
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="add the real data sets in this folder")
    parser.add_argument(
        "--time-out", type=int, default=300, metavar="SECONDS", help="for each (default: 300)"
    )
    parser.add_argument("--out", type=Path, metavar="CSV", help="default: in results/, named by the seed")
    parser.add_argument(
        "--fit", nargs=2, metavar=("N", "JSON"), help="fit one in this process, for a profiler"
    )
    options = parser.parse_args()
    if options.fit:
        Path(options.fit[1]).write_text(json.dumps(fit(options.fit[0], options)))
    else:
        main(options)
