import json

import arviz as az
import numpy as np
import pytest
from fits import conditions_fit, egg_fit, egg_table, growth_fit, growth_table, published_fit

import cellgrow
from cellgrow.cli import main
from cellgrow.diagnostics.adequacy import prior_sensitivity
from cellgrow.results.store import write_result


def flagged(fit):
    checks = cellgrow.diagnose(fit)
    return checks[~checks["passed"]].set_index("check")


def status(fit, folder):
    write_result(fit, folder / "fit.nc")
    return main(["diagnose", str(folder / "fit.nc")])


def test_right_models_are_quiet():
    checks = cellgrow.diagnose([growth_fit(), growth_fit("flexible"), egg_fit()])
    assert checks["passed"].all()
    assert (checks["section"] == "model").sum() == 4 + 4 + 2
    assert "SIMULATED" in checks.attrs["notes"][0]


def test_correlated_residuals_are_noted_without_failing_the_gate(tmp_path, capsys):
    found = flagged(published_fit())
    assert found.index.tolist() == ["residual correlation"]
    assert found["value"].item() == pytest.approx(0.55, abs=0.1)  # 0.6, less what each event's curve takes
    assert status(published_fit(), tmp_path) == 0
    assert 'noise = "correlated"' in " ".join(capsys.readouterr().out.split())


def test_a_wrong_law_shows_as_a_trend_in_its_condition_alone():
    for law, wrong in (("linear", "slow"), ("exponential", "fast")):
        found = flagged(conditions_fit(law))
        assert "residual trend" in found.index
        assert found["worst"].str.startswith(wrong).all()


def test_sharp_egg_priors_are_in_conflict_as_arviz_finds():
    found = flagged(egg_fit(sharp=True))
    assert found.index.tolist() == ["prior conflict"]
    assert "sigma[low]" in found["worst"].item()
    assert az.psense(egg_fit(sharp=True))["sigma"].min() > 0.05 > az.psense(egg_fit())["sigma"].max()


def test_a_prior_that_drowns_the_data_is_noted():
    config = {
        "model": "egg_area",
        "data": {"size": "area", "group": "food"},
        "priors": {"mu": "normal(2000, 1)"},
    }
    assert flagged(cellgrow.sample(config, egg_table())).index.tolist() == ["prior weight"]


def test_sensitivity_equals_the_conjugate_normal_s():
    # A normal(0, 1) prior, and data at 4 with precision 3. With power p, the mean is 12 / (3 + p).
    draws = np.random.default_rng(0).normal(3, 0.5, (1, 400_000))
    shift, share = prior_sensitivity(draws, -(draws**2) / 2)
    assert shift == pytest.approx([-np.log(2) * 12 / 4**2 / 0.5], rel=0.01)
    assert share == pytest.approx([1 / 4], abs=0.03)


def test_residuals_are_the_rows_less_the_curve_and_whiten():
    rows, posterior = cellgrow.residuals(growth_fit()), growth_fit()["posterior"]
    a0, k = (
        posterior[name].mean(("chain", "draw")).sel(event=rows["event"].to_numpy()).values
        for name in ("a0", "k")
    )
    np.testing.assert_allclose(
        rows["residual"], growth_table()["size"] - a0 * np.exp(k * rows["age"]), atol=1e-9
    )
    assert rows[["standardised", "whitened"]].std().tolist() == pytest.approx([1, 1], abs=0.12)
    assert abs(rows["whitened"].autocorr()) < 0.1 < 0.4 < rows["standardised"].autocorr()
    assert (rows.groupby("event")["relative_age"].max() == 1).all()


@pytest.mark.parametrize(
    ("history", "expected"),
    [([["integration"], []], 0), ([[], ["compression"]], 1), ([["level"]], 1), ([["unmoved"]], 1)],
)
def test_an_approximation_error_in_the_last_run_fails_the_gate(tmp_path, history, expected):
    fit = growth_fit().copy()
    run = json.loads(fit.attrs["provenance"])["runs"]["all"][-1]
    runs = {"all": [run | {"failed": missed} for missed in history]}
    fit.attrs["provenance"] = json.dumps(json.loads(fit.attrs["provenance"]) | {"runs": runs})
    assert status(fit, tmp_path) == expected


def test_a_nan_draw_fails_the_gate_and_skips_the_model_checks():
    fit = growth_fit().copy(deep=True)
    fit["posterior"]["rho"].values[0, 0] = np.nan
    checks = cellgrow.diagnose(fit)
    assert set(checks["section"]) == {"convergence"}
    assert not checks["passed"].all()
