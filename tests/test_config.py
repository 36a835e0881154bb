from pathlib import Path

import pytest

from cellgrow.config import load_config, nearest_names
from cellgrow.errors import InputError

GROWTH = 'model = "growth"\n[data]\npath = "a.csv"\ntime = "t"\nsize = "s"\n'
EGG = 'model = "egg_area"\n[data]\npath = "a.csv"\nsize = "s"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GROWTH + 'conditon = "c"', r"unknown key \[data\] conditon. Did you mean 'condition'"),
        (GROWTH + "[sampeler]", "Did you mean 'sampler'"),
        (GROWTH + "draws = 5", r"belongs under \[sampler\]"),
        ('source = "x"\n' + GROWTH, "unknown key source"),
        (GROWTH + '[sampler]\ndraws = "many"', "draws is 'many', but must be a valid integer"),
        (GROWTH + "[sampler]\nchains = true", "chains is True"),
        (GROWTH + "time_scale = 0", "greater than 0"),
        (GROWTH + "size_scale = nan", "finite"),
        (GROWTH + "cell = 0", "number from 1"),
        (GROWTH + "cell = []", "cell is"),
        (GROWTH + 'cell = "?"', "cell is still to be filled in"),
        (GROWTH + '[growth]\nnoise = "white"', "'correlated' or 'independent'"),
        (GROWTH + "[growth]\nlaws = []", "laws is"),
        (GROWTH + '[growth]\nlaws = ["linear", "linear"]', "twice"),
        (GROWTH + "[priors]\nmu_k = 3", r"\[priors\] mu_k is 3"),
        (GROWTH + 'event = "e"\ndivision = "d"', "event and division are different ways"),
        (GROWTH + 'track = "id"', "track and parent go together"),
        (GROWTH + 'group = "g"', "Use condition"),
        (GROWTH.replace('time = "t"', 'cell = "c"'), "time is missing"),
        (GROWTH + 'condition = "c"\ncondition_name = "a"', "Keep one"),
        (GROWTH + 'id = "spot"', "id goes with predecessor"),
        (
            GROWTH.replace("[data]", "[[data]]") + "[[data]]\nsise = 2",
            r"\[\[data\]\] 2: sise. Did you mean 'size'",
        ),
        (GROWTH.replace('model = "growth"', ""), "model is missing"),
        (EGG + 'time = "t"', "time has no meaning"),
        (EGG + "[growth]\npopulation = true", r"\[growth\] has no meaning"),
        ('model = "growth"\ndata = "a.csv"', "must be a section"),
        (GROWTH + "cell = bacterium", "not valid TOML.*line 6"),
    ],
)
def test_a_faulty_config_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)c.toml.*{message}"):
        load_config(tmp_path / "c.toml")


def test_an_unreadable_config_is_refused(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\xff\xfe")
    for name in ("absent.toml", "book.xlsx", "."):
        with pytest.raises(InputError, match="TOML"):
            load_config(tmp_path / name)


@pytest.mark.parametrize("text", [GROWTH + "time_scale = 2", EGG])
def test_a_dumped_config_loads_again(tmp_path, text):
    (tmp_path / "run.toml").write_text(text, "utf-8-sig")
    config = load_config(tmp_path / "run.toml")
    assert (config.name, config.folder) == ("run", tmp_path)
    assert load_config(config.model_dump(mode="json")) == config.model_copy(update={"source": None})


def test_a_dict_may_hold_paths_and_tuples():
    data = load_config(
        {"model": "growth", "data": {"path": Path("a.csv"), "time": 1, "size": 2, "cell": (3, 4)}}
    ).data
    assert (data.path, data.cell) == ("a.csv", [3, 4])


def test_nearest_names_suggests_only_what_is_near():
    assert nearest_names("Linaer", ["linear", "flexible"]).startswith("Did you mean 'linear'?")
    assert nearest_names("zzz", ["linear", "flexible"]) == "Valid names: 'linear', 'flexible'."


def test_a_misplaced_key_is_told_once_however_many_blocks_there_are():
    blocks = [{"path": "a.csv"}, {"path": "b.csv"}]
    with pytest.raises(InputError) as refused:
        load_config({"model": "growth", "data": blocks, "growth": {"size": "s"}})
    assert str(refused.value) == "config: unknown key [growth] size. It belongs under [data]."
