"""The verbs that write folders: `export` and `example`."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
import xarray as xr
from fits import conditions_fit, egg_fit
from PIL import Image

import cellgrow
from cellgrow.cli import main
from cellgrow.errors import InputError


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_every_figure_and_tab_is_written_with_its_numbers(tmp_path):
    cellgrow.export([conditions_fit("linear"), conditions_fit()], tmp_path, width=88, dpi=0)
    (folder,) = tmp_path.iterdir()
    pictures = sorted(folder.glob("figures/*.svg"))
    assert {"superplots", "size_control-slow", "traces-fast-linear"} <= {file.stem for file in pictures}
    captions = (folder / "captions.txt").read_text("utf-8")
    for file in pictures:
        root, name = ElementTree.parse(file).getroot(), file.stem.partition("-")[0]
        assert root.get("width") == "88mm" and "Simulated data." in "".join(root.itertext())
        assert file.with_name(f"{name}.csv").exists() and f"{name}: " in captions
    contrasts = pd.read_csv(folder / "tables/contrasts.csv")
    assert contrasts["low"].to_numpy() == pytest.approx(cellgrow.contrasts(conditions_fit())["low"])
    assert "cycle_time (min)" in pd.read_csv(folder / "tables/events.csv")
    methods, bibtex = ((folder / name).read_text("utf-8") for name in ("methods.txt", "references.bib"))
    assert "(Vehtari et al. 2017)" in methods and "@article{vehtari2017," in bibtex
    assert methods.count("doi:") == bibtex.count("doi = ") and bibtex.count("{") == bibtex.count("}")


def test_an_export_replaces_only_its_own_untouched_files(tmp_path):
    cellgrow.export(egg_fit(), tmp_path, dpi=100)
    (folder,) = tmp_path.iterdir()
    image = Image.open(folder / "figures/egg_posterior.png")
    assert image.width == pytest.approx(100 * 180 / 25.4, abs=2) and image.info["dpi"][0] == pytest.approx(
        100, abs=1
    )
    (notes := folder / "figures/notes.txt").write_text("mine")
    (outside := tmp_path / "outside.txt").write_bytes((folder / "answer.txt").read_bytes())
    manifest = json.loads((folder / ".cellgrow-export.json").read_text())
    manifest["files"]["../outside.txt"] = manifest["files"]["answer.txt"]
    (folder / ".cellgrow-export.json").write_text(json.dumps(manifest))
    cellgrow.export(egg_fit(), tmp_path, dpi=0)
    assert not list(folder.glob("figures/*.png")) and notes.exists() and outside.exists()

    namesake = egg_fit().copy()
    namesake.attrs["origin"] = "another config"
    with pytest.raises(InputError, match="not from an export of this config"):
        cellgrow.export(namesake, tmp_path, dpi=0)
    (edited := folder / "figures/superplots.svg").write_text("<svg>retouched</svg>")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"superplots\.svg was edited"):
        cellgrow.export(egg_fit(), tmp_path, dpi=0)
    assert contents(tmp_path) == before
    cellgrow.export(egg_fit(), tmp_path, dpi=0, force=True)
    assert "retouched" not in edited.read_text("utf-8")


def test_labels_cannot_steer_file_names(tmp_path):
    fit = egg_fit().copy(deep=True)
    for node in fit.children.values():
        if "group" in node.coords:
            node.dataset = node.to_dataset().assign_coords(group=["../A", "=a"])
    fit["constant_data"]["group_name"] = xr.DataArray(["../A", "=a"], dims="group")
    fit.attrs["name"] = "../../up"
    cellgrow.export(fit, tmp_path / "out", dpi=0)
    assert [path.name for path in (*tmp_path.iterdir(), *(tmp_path / "out").iterdir())] == ["out", "up"]
    assert sorted(file.name for file in tmp_path.rglob("ranks-*")) == ["ranks-A.svg", "ranks-a_2.svg"]
    assert set(pd.read_csv(tmp_path / "out/up/figures/ranks.csv")["condition"]) == {"../A", "'=a"}


@pytest.mark.parametrize("option", [{"width": 5}, {"dpi": 10**6}])
def test_absurd_sizes_are_refused(option, tmp_path):
    with pytest.raises(InputError, match="is not between"):
        cellgrow.export("absent.nc", tmp_path, **option)


def test_the_examples_can_be_read_and_do_not_replace_edits(tmp_path, capsys):
    assert main(["example", str(tmp_path / "my trial")]) == 0
    assert "cellgrow sample" in capsys.readouterr().out
    configs = cellgrow.example(tmp_path / "my trial")["config"]
    assert all("SIMULATED" in " ".join(cellgrow.check(config).attrs["notes"]) for config in configs)
    (edited := tmp_path / "my trial/simulated_eggs.toml").write_text("mine")
    with pytest.raises(InputError, match="differs from the example"):
        cellgrow.example(tmp_path / "my trial")
    assert edited.read_text() == "mine"
