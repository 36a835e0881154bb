"""Hierarchical Bayesian models of cell growth and egg size. Each verb is one function."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `cellgrow --help` does not load the numeric stack.
_HOMES = {
    "CellgrowError": "errors",
    "Config": "config",
    "check": "tables.check",
    "init": "tables.propose",
    "load_config": "config",
    "simulate": "checks.simulate",
    "calibrate": "checks.calibrate",
    "sample": "fitting.sample",
    "sample_files": "fitting.sample",
    "diagnose": "checks.diagnose",
    "summary": "checks.summary",
    "physiology": "checks.physiology",
    "event_table": "checks.cycles",
    "compare": "checks.compare",
    "pointwise_loo": "checks.loo",
    "residuals": "checks.residuals",
    "open_result": "results.store",
    "report": "reporting.report",
    "figures": "reporting.report",
    "prior": "reporting.before",
    "shrinkage": "reporting.before",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cellgrow' has no attribute {name!r}")
    return getattr(import_module(f"cellgrow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
