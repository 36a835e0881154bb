"""Hierarchical Bayesian models of cell growth and egg size. Each verb is one function."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `cellgrow --help` does not load the numeric stack.
_HOMES = {
    "CellgrowError": "errors",
    "Config": "config",
    "check": "workflows.check",
    "init": "workflows.init.propose",
    "load_config": "config",
    "simulate": "workflows.simulate",
    "calibrate": "workflows.calibrate",
    "sample": "workflows.sample",
    "sample_files": "workflows.sample",
    "diagnose": "diagnostics.diagnose",
    "summary": "analysis.summary",
    "physiology": "analysis.physiology",
    "event_table": "analysis.cycles",
    "compare": "analysis.compare",
    "rates": "analysis.rates",
    "contrasts": "analysis.contrasts",
    "plan": "analysis.plan",
    "export": "reporting.export",
    "example": "workflows.example",
    "stan_data": "workflows.stan_data",
    "Findings": "results.findings",
    "pointwise_loo": "analysis.loo",
    "residuals": "diagnostics.residuals",
    "open_result": "results.store",
    "report": "reporting.report",
    "figures": "reporting.report",
    "prior": "reporting.priors",
    "shrinkage": "reporting.priors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cellgrow' has no attribute {name!r}")
    return getattr(import_module(f"cellgrow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
