import pytest
import torch

from tests.support import examples_of, hourly_load
from tkcast.config.loading import changed
from tkcast.models.timetk.training.loop import Job
from tkcast.models.timetk.training.workers import run_jobs

ALIKE = {"train.steps": 30, "train.batch_size": 15, "model.dropout": 0, "model.attention_dropout": 0}


@pytest.mark.parametrize(
    "settings",
    [
        {"data.known": "temperature"},
        {"data.target": "y,wind", "model.preset": "emaformer", "model.channel_attention": True, "train.accumulate": 2},
    ],
)
def test_two_gloo_processes_learn_what_one_does_from_batches_that_do_not_divide_evenly(settings):
    examples, recipe = examples_of(hourly_load(), ALIKE | settings)
    (_, alone, by_one), (_, shared, by_two) = (
        next(run_jobs(examples, [Job(changed(recipe, {"train.processes": count}), seed=3)])) for count in (1, 2)
    )
    assert by_two.error < 0.99 * by_two.checks[0].validation_error
    for one, two in zip(by_one.checks[1:], by_two.checks[1:], strict=True):
        assert two.model_dump() == pytest.approx(one.model_dump(), rel=1e-4)
    batch = examples.windows.batch(*examples.validation)
    torch.testing.assert_close(shared(batch), alone(batch), atol=1e-3, rtol=0)
    # Sums taken in another order differ in their last bits, which shows that the work was shared.
    assert not torch.equal(shared(batch), alone(batch))
