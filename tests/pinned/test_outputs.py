"""A change that is meant to move these numbers records them anew, and says so."""

import json

import pytest

from tests.pinned.outputs import RECORD, TABLES, outputs


@pytest.mark.parametrize("name", TABLES)
def test_outputs_are_as_recorded(name):
    # Processors round differently, and training carries that on.
    recorded = json.loads(RECORD.read_text())[name]
    assert outputs(name) == {kind: pytest.approx(values, rel=5e-3, abs=5e-3) for kind, values in recorded.items()}
