"""The TopK autoencoder's training step. Only the choice of atoms is a dense product."""

import math

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

REVIVAL_WEIGHT = 1 / 32
# An atom is dead after this many times the rows that it would wait if all were used evenly.
PATIENCE = 200


class Autoencoder:
    """code = TopK(ReLU(encoder (x − centre) + bias)) and x ≈ code decoder + centre.

    The loss is the mean squared residual, plus REVIVAL_WEIGHT times what is left of that
    residual once the dead atoms have fitted it (Gao et al. 2024). A row uses k atoms, so
    decoding and every gradient are sums over k rows of a matrix. Autograd would make them
    dense products, which is why the gradients are written out. No shape depends on the data, so
    a step never waits for a GPU to answer.
    """

    def __init__(self, directions: Tensor, k: int) -> None:
        atoms, dimensions = directions.shape
        self.k = k
        self.decoder = normalize(directions)
        # k atoms that start at random overshoot a row by about 1 + k / dimensions.
        self.encoder = self.decoder / (1 + k / dimensions)
        self.bias = directions.new_zeros(atoms)
        self.centre = directions.new_zeros(dimensions)
        self.parameters = [self.encoder, self.bias, self.decoder, self.centre]

    def backward(self, rows: Tensor, dead: Tensor) -> tuple[Tensor, Tensor]:
        """Set every gradient. Return the mean squared residual and how often each atom fired."""
        inputs = rows - self.centre
        scores = torch.addmm(self.bias, inputs, self.encoder.T)
        values, atoms = scores.topk(self.k, sorted=False)
        fired = torch.zeros_like(self.bias).index_add_(
            0, atoms.flatten(), values.relu().sign().flatten()
        )
        residual, pull, push = self._fit(inputs, atoms, values, 1.0)
        centre_gradient = pull.sum(0)
        pulled = _row_numbers(atoms)
        source, atoms, values = pulled, atoms.flatten(), values.flatten()
        if len(dead):
            spare_values, picks = scores[:, dead].topk(min(len(dead), 2 * self.k), sorted=False)
            spare = dead[picks]
            _, spare_pull, spare_push = self._fit(residual, spare, spare_values, REVIVAL_WEIGHT)
            source = torch.cat([source, _row_numbers(spare)])
            pulled = torch.cat([pulled, _row_numbers(spare) + len(rows)])
            atoms = torch.cat([atoms, spare.flatten()])
            values = torch.cat([values, spare_values.flatten()])
            pull, push = torch.cat([pull, spare_pull]), torch.cat([push, spare_push])

        # Sorted by atom, each row of a gradient is one weighted sum of rows of the batch.
        values, push = values.relu(), push * (values > 0)
        atoms, order = atoms.sort(stable=True)
        starts = torch.searchsorted(atoms, torch.arange(len(self.bias), device=atoms.device))
        self.decoder.grad = _sum_rows(pull, pulled[order], values[order], starts)
        self.encoder.grad = _sum_rows(inputs, source[order], push[order], starts)
        ones = rows.new_ones(len(rows), 1)
        self.bias.grad = _sum_rows(ones, source[order], push[order], starts)[:, 0]
        self.centre.grad = centre_gradient - self.bias.grad @ self.encoder
        # A change along an atom would only be undone by `normalise`.
        along = torch.linalg.vecdot(self.decoder.grad, self.decoder)
        self.decoder.grad.addcmul_(self.decoder, along[:, None], value=-1)
        return residual.square().mean(), fired

    def _fit(
        self, target: Tensor, atoms: Tensor, values: Tensor, weight: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The residual, and the loss's gradient in the reconstruction and in the values."""
        with torch.enable_grad():
            codes = values.relu().requires_grad_()
            fitted = _sum_rows(self.decoder, atoms, codes)
        residual = target - fitted.detach()
        pull = residual * (-2 * weight / residual.numel())
        return residual, pull, torch.autograd.grad(fitted, codes, pull)[0].flatten()

    def normalise(self) -> None:
        normalize(self.decoder, out=self.decoder)


def _row_numbers(atoms: Tensor) -> Tensor:
    return torch.arange(len(atoms), device=atoms.device).repeat_interleave(atoms.shape[1])


def _sum_rows(
    matrix: Tensor, rows: Tensor, weights: Tensor, starts: Tensor | None = None
) -> Tensor:
    return embedding_bag(rows, matrix, starts, mode="sum", per_sample_weights=weights)


class Trainer:
    """Adam for `steps` steps, with a warm-up and a final decay, keeping track of dead atoms."""

    def __init__(
        self, model: Autoencoder, *, steps: int, batch_size: int, learning_rate: float | None = None
    ) -> None:
        atoms, dimensions = model.decoder.shape
        self.model, self.steps, self.done = model, steps, 0
        self.learning_rate = learning_rate or 0.04 / math.sqrt(dimensions)
        self.patience = math.ceil(PATIENCE * atoms / model.k / batch_size)
        self.last_fired = torch.zeros_like(model.bias, dtype=torch.int64)
        self.dead = self.last_fired[:0]
        # Gradients of a mean over a wide batch are small enough for Adam's usual eps to matter.
        self.optimiser = torch.optim.Adam(model.parameters, eps=1e-10, fused=True)

    def step(self, rows: Tensor) -> Tensor:
        """Learn from one batch, and return its mean squared residual, still on the device."""
        self.done += 1
        warm_up = self.done / (0.025 * self.steps)
        decay = (self.steps + 1 - self.done) / (0.3 * self.steps)
        self.optimiser.param_groups[0]["lr"] = self.learning_rate * min(1, warm_up, decay)
        # Listing the dead atoms waits for the device, and the list changes slowly.
        if self.done % math.ceil(self.patience / 8) == 0:
            self.dead = (self.done - self.last_fired > self.patience).nonzero()[:, 0]
        loss, fired = self.model.backward(rows, self.dead)
        self.last_fired.masked_fill_(fired > 0, self.done)
        self.optimiser.step()
        self.model.normalise()
        return loss
