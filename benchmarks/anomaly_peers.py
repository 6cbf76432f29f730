"""Reconstruction errors of PCA and of an LSTM autoencoder, both fitted on the rows before the labelled ones."""

import numpy as np
import torch
from torch import Tensor, nn

VARIANCE_KEPT = 0.95
WINDOW, HIDDEN, STEPS, BATCH = 30, 64, 1500, 64


def pca_scores(values: np.ndarray, fitted_rows: int) -> np.ndarray:
    centred = values - values[:fitted_rows].mean(axis=0)
    _, strengths, directions = np.linalg.svd(centred[:fitted_rows], full_matrices=False)
    kept = directions[: np.searchsorted(np.cumsum(strengths**2) / np.sum(strengths**2), VARIANCE_KEPT) + 1]
    return np.square(centred - centred @ kept.T @ kept).sum(axis=1)


class _Autoencoder(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.encoder, self.decoder = (nn.LSTM(size, HIDDEN, batch_first=True) for size in (channels, HIDDEN))
        self.output = nn.Linear(HIDDEN, channels)

    def forward(self, windows: Tensor) -> Tensor:
        """The squared error of each row of each window."""
        code = self.encoder(windows)[0][:, -1:].expand(-1, WINDOW, -1)
        return (self.output(self.decoder(code)[0]).flip(1) - windows).square().sum(-1)


def lstm_scores(values: np.ndarray, fitted_rows: int) -> np.ndarray:
    """Each row's mean error over the windows that hold it."""
    torch.manual_seed(0)
    windows = torch.tensor(values - values[:fitted_rows].mean(axis=0)).float().unfold(0, WINDOW, 1).transpose(1, 2)
    network = _Autoencoder(values.shape[1])
    adam = torch.optim.Adam(network.parameters(), 2e-3)
    for _ in range(STEPS):
        network(windows[torch.randint(fitted_rows - WINDOW, (BATCH,))]).mean().backward()
        adam.step()
        adam.zero_grad()
    with torch.inference_mode():
        errors = torch.cat([network(part) for part in windows.split(1024)]).numpy()
    rows = (np.arange(len(errors))[:, None] + np.arange(WINDOW)).ravel()
    return np.bincount(rows, errors.ravel()) / np.bincount(rows)
