import pytest
from ruamel.yaml import YAML

from tkcast import InputError
from tkcast.config.loading import KEYS, changed, load_params, make_params, parse_settings, quickened
from tkcast.config.params import Params
from tkcast.config.presets import PRESETS
from tkcast_pipelines.workspace.create import template


def test_shipped_params_are_the_defaults_and_comment_every_key():
    text = template("params.yaml")
    values = YAML(typ="safe").load(text)
    assert make_params(values) == Params()
    assert [f"{k}.{n}" if n else k for k, v in values.items() for n in (v if isinstance(v, dict) else [""])] == KEYS
    assert all("#" in line for line in text.splitlines() if line and not line.endswith(":"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window.horizn": 4}, "unknown key 'window.horizn'. Did you mean 'window.horizon'"),
        ({"horizon": 4}, "Did you mean 'window.horizon'"),
        ({"window": 4}, "is a section"),
        ({"window.horizon": 0}, "window.horizon cannot be 0"),
        ({"split.test_start": 80}, "split.test_start cannot be 80: give a fraction"),
        ({"model.width": 30}, "multiple of model.heads"),
        ({"data.timezone": "Mars/Olympus"}, "time zone name"),
        ({"train.learning_rate": float("nan")}, "train.learning_rate cannot be nan"),
        ({"name": "a'b"}, "name cannot be"),
        ({"format": 99}, "format 99 is newer"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        make_params(settings)


def test_values_are_read_as_people_type_them():
    typed = ["train.learning_rate=1e-3", "tune.enabled=no", "data.known=a, b", "model.offsets=24,7", "model.patch=auto"]
    params = make_params(parse_settings([*typed, "split.test_start=2024-06-01", "scale.method=Robust"]))
    assert (params.train.learning_rate, params.tune.enabled, params.data.known) == (0.001, False, ["a", "b"])
    assert (params.model.offsets, params.model.patch) == ([1, 7, 24], None)
    assert (params.split.test_start, params.scale.method) == ("2024-06-01", "robust")


def test_broken_yaml_names_the_file_and_line(tmp_path):
    (tmp_path / "params.yaml").write_text("seed: 1\nwindow:\n\thorizon: 3\n")
    with pytest.raises(InputError, match=r"params\.yaml: not valid YAML at line 3"):
        load_params(tmp_path / "params.yaml")


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_params_leave_a_presets_keys_to_it(preset, tmp_path):
    (tmp_path / "params.yaml").write_text(template("params.yaml"))
    values = load_params(tmp_path / "params.yaml", {"model.preset": preset}).flat()
    assert values.items() >= PRESETS[preset].items()


def test_a_value_that_is_given_wins_over_the_presets():
    params = make_params({"model.preset": "EMAformer", "model.width": Params().model.width})
    assert (params.model.width, params.model.readout) == (Params().model.width, "pooling")


def test_quick_lowers_budgets_and_never_raises_one():
    quick = quickened(changed(Params(), {"train.members": 1}))
    assert quick.train.members == 1
    assert quick.train.steps < Params().train.steps
