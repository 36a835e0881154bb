"""docs/stan.md, followed to the letter."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fits import PUBLISHED, growth_config
from scipy import stats

import cellgrow
from cellgrow.engine import programs, toolchain
from cellgrow.errors import InputError
from cellgrow.inference import programs as plain_programs
from cellgrow.inference.programs import plain_program
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.results.reader import provenance
from cellgrow.results.store import write_result

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "stan.md").read_text("utf-8")
GROWTH = PUBLISHED | {"noise_scale": "shared", "laws": ["exponential"]}
EVERY_ROW = {"quality": {"exclude": False}}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def edit_to_student_t(folder):
    text = (folder / "growth_model.stan").read_text("utf-8")
    for block in blocks("diff"):
        before, after = (
            "".join(line[1:] for line in block.splitlines(True) if line[0] != sign) for sign in "+-"
        )
        assert text.count(f"\n{before}") == 1
        text = text.replace(f"\n{before}", f"\n{after}")
    (folder / "growth_model.stan").write_text(text + blocks("stan")[-1], "utf-8")


@pytest.fixture(scope="module")
def heavy_tailed():
    """Enough events for the fast route, with Student-t noise of 3 degrees of freedom."""
    table = synthetic_table(events_per_cell=(20, 22), frames=10, mu_sigma=1e-9, rho=0)
    return table.assign(size=table["size"] + 0.02 * np.random.default_rng(0).standard_t(3, len(table)))


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    for name in ("exponential.stan", "growth_model.stan"):
        shutil.copy(ROOT / "stan" / name, folder)
    edit_to_student_t(folder)
    return growth_config(GROWTH | {"program": str(folder / "exponential.stan")}) | EVERY_ROW


@pytest.fixture(scope="module")
def own_fit(mine, heavy_tailed):
    return cellgrow.sample(mine, heavy_tailed)["exponential"]


@pytest.fixture
def stan_copy(tmp_path, monkeypatch):
    folder = Path(shutil.copytree(ROOT / "stan", tmp_path / "stan"))
    for module in (programs, plain_programs):
        monkeypatch.setattr(module, "stan_folder", lambda: folder)
    return folder


def test_ten_lines_of_cmdstanpy_run_a_plain_program(tmp_path):
    for name in ("stan", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("real"))
    (code,) = blocks("python")
    run = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=toolchain.build_environment(),
        capture_output=True,
        text=True,
    )
    assert len(code.splitlines()) <= 10 and run.returncode == 0, run.stderr
    rates, shape = run.stdout.splitlines()[-2:]
    assert [float(rate) for rate in rates.strip("[]").split()] == pytest.approx([0.0062] * 2, rel=0.05)
    assert shape == "(400, 107)"


def test_an_own_program_is_sampled_as_written_with_its_own_predictions(own_fit, heavy_tailed):
    posterior = own_fit["posterior"]
    assert own_fit.attrs["converged"] and own_fit.attrs["program"] == "exponential.stan"
    assert posterior["nu"].quantile(0.01) < 3 < posterior["nu"].quantile(0.99) < 8
    assert (
        provenance(own_fit).runs["all"][-1].events == "exact"
        and "student_t(nu" in provenance(own_fit).program
    )
    assert not {"prior", "prior_predictive", "log_prior"} & set(own_fit.children)

    draw, constant = posterior.dataset.isel(chain=0, draw=0), own_fit["constant_data"]
    event = constant["obs_event"].values
    curve = draw["a0"].values[event] * np.exp(draw["k"].values[event] * constant["age"].values)
    by_row = stats.t.logpdf(heavy_tailed["size"], draw["nu"].item(), curve, draw["sigma"].item())
    np.testing.assert_allclose(own_fit["log_likelihood"]["size"][0, 0], np.bincount(event, by_row), atol=1e-5)
    assert stats.kurtosis(own_fit["posterior_predictive"]["size"].values[0] - curve, axis=None) > 2


def test_every_verb_takes_its_result_and_computes_nothing_from_the_shipped_model(
    own_fit, heavy_tailed, tmp_path
):
    write_result(own_fit, tmp_path / "own.nc")
    assert cellgrow.diagnose(tmp_path / "own.nc").query("section == 'convergence'")["passed"].all()
    assert "doubling time" not in cellgrow.summary(tmp_path / "own.nc")["quantity"].tolist()
    assert "exponential.stan" in cellgrow.report(tmp_path / "own.nc", tmp_path / "own.html").read_text(
        "utf-8"
    )
    with pytest.raises(InputError, match=r"exponential\.stan"):
        cellgrow.residuals(tmp_path / "own.nc")
    shipped = cellgrow.sample(growth_config(GROWTH) | EVERY_ROW, heavy_tailed, law="linear")
    assert cellgrow.compare([own_fit, shipped]).attrs["verdicts"] == {"all": "undecided"}


def test_an_edit_to_the_shipped_files_is_sampled_whatever_the_route(stan_copy, own_fit, heavy_tailed):
    edit_to_student_t(stan_copy)
    fit = cellgrow.sample(growth_config(GROWTH) | EVERY_ROW, heavy_tailed, law="exponential")
    np.testing.assert_array_equal(fit["posterior"]["nu"], own_fit["posterior"]["nu"])


def test_only_a_change_of_meaning_counts_as_an_edit(stan_copy):
    priors = stan_copy / "functions" / "priors.stan"
    priors.write_text("// My note.\n\n" + priors.read_text("utf-8"), "utf-8")
    assert not plain_program("egg_area").edited
    priors.write_text(priors.read_text("utf-8").replace("cauchy", "logistic"), "utf-8")
    assert plain_program("egg_area").edited and plain_program("linear").edited


def test_an_edited_rate_model_is_refused_and_not_ignored(stan_copy, heavy_tailed):
    (stan_copy / "rates.stan").write_text(
        (stan_copy / "rates.stan").read_text("utf-8").replace("normal", "cauchy"), "utf-8"
    )
    with pytest.raises(InputError, match=r"rates\.stan was edited"):
        cellgrow.sample(growth_config(), heavy_tailed)


def test_what_cannot_be_done_with_an_own_program_is_refused(mine, heavy_tailed, tmp_path):
    with pytest.raises(InputError, match="stands for one law"):
        cellgrow.sample(mine | {"growth": mine["growth"] | {"laws": ["linear", "exponential"]}}, heavy_tailed)
    with pytest.raises(InputError, match=r"Cannot read the Stan file .*gone\.stan"):
        cellgrow.sample(mine | {"growth": mine["growth"] | {"program": "gone.stan"}}, heavy_tailed)
    with pytest.raises(InputError, match="not the shipped model"):
        cellgrow.calibrate(mine, 20, tmp_path, table=heavy_tailed)
