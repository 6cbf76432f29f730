import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from tkcast.config.loading import KEYS, make_params
from tkcast.config.params import Params
from tkcast.config.presets import PRESETS
from tkcast.config.writing import USUAL_KEYS, described_keys, params_yaml
from tkcast_pipelines.workspace.create import template

TEMPLATE = template("params.yaml")
DESCRIBED = described_keys(TEMPLATE)


def written(settings, existing=None):
    return params_yaml(TEMPLATE, make_params(settings), settings, existing)


def parsed(text):
    return YAML(typ="safe").load(text)


def test_a_new_file_has_the_usual_keys_at_their_defaults_and_points_to_the_rest():
    text = written({})
    assert described_keys(text) == {key: DESCRIBED[key] for key in USUAL_KEYS}
    assert make_params(parsed(text)) == Params()
    assert "docs/configuration.md" in text
    assert "  rules: []" in text


@pytest.mark.parametrize("existing", [None, "seed: 3\nmodel:\n"])
def test_every_section_that_dvc_watches_has_a_value(existing):
    stages, values = parsed(template("dvc.yaml"))["stages"], parsed(written({}, existing))
    watched = {name for stage in stages.values() for name in stage.get("params", [])}
    assert "ensemble" in watched
    assert [name for name in watched if values.get(name) is None] == []


@pytest.mark.parametrize("existing", [None, written({})], ids=["new", "existing"])
def test_any_key_can_be_written_and_comes_with_its_comment(existing):
    params = make_params({"model.preset": "emaformer", "adapt.rank": 4, "data.decimal": ","})
    text = params_yaml(TEMPLATE, params, KEYS, existing)
    assert make_params(parsed(text)) == params
    assert {key: comment for key, (_, comment) in described_keys(text).items()} == {k: DESCRIBED[k][1] for k in KEYS}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_that_is_chosen_in_a_new_file_takes_effect(preset):
    text = written({}).replace("preset: timetk", f"preset: {preset}")
    assert make_params(parsed(text)) == make_params({"model.preset": preset})


def test_a_file_with_every_key_stays_as_it_is():
    assert written({}, TEMPLATE) == TEMPLATE


def test_an_existing_file_keeps_its_values_and_comments():
    text = written(
        {"train.clip": 2.0, "window.gap": 2}, "window.horizon: 6\nwindow.gap: 1\ntrain:\n  steps: 5  # mine\n"
    )
    expected = {"window.horizon": 6, "window.gap": 2, "train.steps": 5, "train.clip": 2.0}
    assert make_params(parsed(text)) == make_params(expected)
    assert "# mine" in text


@given(names=st.lists(st.text(st.characters(categories=["L", "N", "P", "Sm"]), min_size=1), min_size=1, max_size=3))
def test_any_column_names_survive_being_written_to_yaml(names):
    text = written({"data.target": names})
    assert make_params(parsed(text)).data.target == names
    assert "# the columns to forecast" in text
