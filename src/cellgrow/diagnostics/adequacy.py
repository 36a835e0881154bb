"""Whether the model suits the data. A check is flagged only if its finding is both clear and large."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from cellgrow.diagnostics.residuals import relative_age, residuals_at
from cellgrow.results.rates import has_rates
from cellgrow.results.reader import FittedCondition, by_element, fitted_conditions, provenance

MAX_CORRELATION = 0.1
MAX_TREND = 0.01  # of the mean size
MAX_PRIOR_SHIFT = 0.75  # posterior sds; an exponential prior with no data at all gives ln 2
MAX_PRIOR_SHARE = 0.5

_FALSE_ALARMS = 1e-3  # for each lag or age, before the size of the finding is asked about
_DRAWS = 8
_LAGS = 5
_AGES = 6
_NAMED = 3
# Spreads of few cells always lean on their priors, and matter little.
_ANSWERS = ("mu", "pop_a0", "pop_k", "mu_a0", "mu_k", "gamma")

type Row = dict[str, Any]


def model_checks(tree: xr.DataTree) -> list[Row]:
    """Rows with check, value, limit, passed, worst and advice."""
    has_residuals = tree.attrs["model"] == "growth" and not tree.attrs.get("program")
    rows, conditions = [], fitted_conditions(tree) if has_residuals else []
    for condition in conditions:
        # At a posterior draw, unlike at the mean, a right model's residuals are exactly its noise.
        draws = residuals_at(condition, lambda x: x[..., np.linspace(0, x.shape[-1] - 1, _DRAWS, dtype=int)])
        whitened, residual = (np.array([draw[name] for draw in draws]) for name in ("whitened", "residual"))
        place = f"{condition.name}: " if len(conditions) > 1 else ""
        for row in (_correlation(condition, whitened), _trend(condition, residual.mean(axis=0))):
            rows.append(row | {"worst": place + row["worst"], "condition": condition.name})
    if "log_prior" in tree.children:
        rows += _prior_checks(tree)
    return rows


def checks_left_out(tree: xr.DataTree) -> list[str]:
    """Why a fit of a user's edited program lacks some of the checks."""
    program, reasons = tree.attrs.get("program"), []
    if program:
        reasons.append(f"Residuals are not checked, as {program} may have changed the law or the noise.")
    if "log_prior" not in tree.children:
        reasons.append(f"Priors are not checked, as {program or 'the result'} gives no log prior.")
    return reasons


def prior_sensitivity(draws: np.ndarray, log_prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per row of draws: its mean's shift in sds if its prior were squared, and the prior's weight in it.

    Both are derivatives in the power that the prior is raised to, which are covariances with its log
    (Kallioinen et al. 2024, Statistics and Computing 34:57).
    """
    z = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    centred = log_prior - log_prior.mean(axis=1, keepdims=True)
    return np.log(2) * (z * centred).mean(axis=1), -(z * z * centred).mean(axis=1)


def _row(check: str, value: float, limit: float, worst: str, advice: str) -> Row:
    passed = bool(abs(value) <= limit)
    row = {"check": check, "value": round(float(value), 4), "limit": round(float(limit), 4), "passed": passed}
    return row | {"worst": worst, "advice": "" if passed else advice}


def _clearest(sums: np.ndarray, totals: np.ndarray, least: float | np.ndarray) -> tuple[int, float, float]:
    """Of ratios summed over events (columns), the one furthest towards its limit: index, value and limit.

    The limit is `least`, or what chance could give, judged by how the events differ.
    """
    events = (totals > 0).sum(axis=1)
    total, n = np.maximum(totals.sum(axis=1), 1e-300), np.maximum(events, 2)
    value = sums.sum(axis=1) / total
    # The standard error of a ratio estimator, with events as the independent clusters.
    squares = np.square(sums - value[:, None] * totals).sum(axis=1)
    error = np.sqrt(squares * n / (n - 1)) / total
    limit = np.maximum(least, stdtrit(n - 1, 1 - _FALSE_ALARMS / 2) * error)
    limit[events < 2] += np.abs(value).max()  # one event shows no pattern
    worst = int(np.argmax(np.abs(value) / limit))
    return worst, value[worst], limit[worst]


def _correlation(condition: FittedCondition, whitened: np.ndarray) -> Row:
    series, squares = condition.series, np.square(whitened).mean(axis=0)
    position = np.arange(len(squares)) - series.first[series.event]
    sums, totals = [], []
    for lag in range(1, _LAGS + 1):
        paired = position >= lag
        sums.append(series.by_event(paired * (whitened * np.roll(whitened, lag, axis=1)).mean(axis=0)))
        totals.append(series.by_event(paired * (squares + np.roll(squares, lag)) / 2))
    index, value, limit = _clearest(np.array(sums), np.array(totals), MAX_CORRELATION)
    if provenance(condition.tree).config["growth"]["noise"] == "independent":
        advice = (
            "The residuals are correlated in time, but the model takes them as independent, so the events' "
            'intervals and the evidence between laws are wrong. Set noise = "correlated" under [growth].'
        )
    else:
        advice = (
            "The residuals are correlated in a way that the noise model does not capture, so the events' "
            "intervals are less sure than they look. A wrong law, or sizes that were smoothed, can cause it."
        )
    return _row("residual correlation", value, limit, f"lag {index + 1}", advice)


def _trend(condition: FittedCondition, residual: np.ndarray) -> Row:
    series = condition.series
    complete = series.born & condition.constant("divided")
    used = (complete | (complete.mean() < 0.5))[series.event]
    age = np.minimum(relative_age(condition) * _AGES, _AGES - 1).astype(int)
    inside = used & (age == np.arange(_AGES)[:, None])
    sums, totals = (series.by_event(inside * x) for x in (residual, np.abs(series.size)))
    index, value, limit = _clearest(sums, totals, MAX_TREND)
    ages = f"{index / _AGES:.0%} to {(index + 1) / _AGES:.0%} of the cycle"
    advice = (
        f"From {ages}, cells are {abs(value):.1%} {'larger' if value > 0 else 'smaller'} than the "
        f"{condition.tree.attrs['law']} law says, so it misses the shape of growth. "
        f"{_on_shape(condition.tree)}"
    )
    return _row("residual trend", value, limit, ages, advice)


def _on_shape(tree: xr.DataTree) -> str:
    """Where to learn the true shape: from what has been fitted already, if anything has."""
    if has_rates(tree):
        return "`cellgrow rates` tells the shape, and assumes no law."
    if "gamma" in tree["posterior"].dataset:
        return "Take gamma as a rough account of the shape."
    if "flexible" in provenance(tree).config["growth"]["laws"]:
        return "The flexible law's gamma tells the shape."
    return 'Add "flexible" to [growth] laws, and run `cellgrow compare`.'


def _prior_checks(tree: xr.DataTree) -> list[Row]:
    labels, measures, answers = [], [], []
    for name, log_prior in tree["log_prior"].dataset.data_vars.items():
        elements = log_prior[log_prior.dims[2]].values if log_prior.ndim > 2 else [""]
        posterior = tree["posterior"].dataset[name]
        present = np.setdiff1d(np.arange(len(elements)), posterior.attrs.get("absent", []))
        labels += [f"{name}[{elements[i]}]" if len(elements) > 1 else str(name) for i in present]
        measures.append(prior_sensitivity(by_element(posterior)[present], by_element(log_prior)[present]))
        answers += [name in _ANSWERS] * len(present)
    shift, share = np.hstack(measures)

    def check(name: str, values: np.ndarray, limit: float, advice: str) -> Row:
        ranked, flagged = np.argsort(-values), int((values > limit).sum())
        named = ", ".join(labels[i] for i in ranked[: np.clip(flagged, 1, _NAMED)])
        more = f" and {flagged - _NAMED:,} more" if flagged > _NAMED else ""
        return _row(name, values[ranked[0]], limit, named + more, advice)

    return [
        check(
            "prior conflict",
            np.abs(shift),
            MAX_PRIOR_SHIFT,
            "These priors are in conflict with the data, and pull the estimates away from them. Widen them "
            "under [priors], and check that they are in the data's units.",
        ),
        check(
            "prior weight",
            np.where(answers, np.clip(share, 0, 1), -np.inf),
            MAX_PRIOR_SHARE,
            "These estimates owe more to their priors than to the data. Widen the priors, or add data.",
        ),
    ]
