import pytest
import torch

from exploration_modules.bonuses.dense import dense


@pytest.mark.parametrize("count", [1, 7, 256])
@pytest.mark.parametrize(("inputs", "outputs"), [(5, 3), (147, 256), (20_000, 1), (1, 20_000)])
def test_outputs_and_gradients_match_float64(count, inputs, outputs):
    draw = torch.Generator().manual_seed(0)
    shapes = (count, inputs + 2), (outputs, inputs), (outputs,), (outputs, count)
    *values, upstream = (torch.randn(shape, generator=draw) for shape in shapes)

    def results(layer, dtype):
        rows, weight, bias = (value.to(dtype).detach().requires_grad_() for value in values)
        result = layer(rows[:, 2:], weight, bias)  # neither this nor `upstream.T` is contiguous
        return result, *torch.autograd.grad(result, [rows, weight, bias], upstream.T.to(dtype))

    exact = results(lambda rows, weight, bias: rows @ weight.T + bias, torch.float64)
    for ours, expected in zip(results(dense, torch.float32), exact, strict=True):
        torch.testing.assert_close(ours.double(), expected, rtol=1e-4, atol=2e-3)
