import torch

from tkcast.models.timetk.training.devices import repeatable


def test_training_on_a_gpu_asks_for_kernels_that_repeat_and_then_lets_go(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with repeatable(torch.device("cuda")):
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()
