import diffrax
import jax
import numpy as np
import pytest
import torch
import torchdiffeq

import itoflow

jax.config.update("jax_enable_x64", True)
GRID = np.linspace(0, 1, 9) ** 2
START = np.random.default_rng(0).normal(size=(5, 2))


def field(xp):
    return lambda t, x: xp.sin(x * t) - x**3 / 9


def ours(method):
    """Compiled, then opaque in each library."""
    yield itoflow.solve(field(np), grid=GRID, start=START, method=method).final
    yield itoflow.solve(field(np), grid=GRID, start=START, method=method, opaque=True).final
    yield itoflow.solve(field(torch), grid=GRID, start=torch.tensor(START), method=method).final.numpy()


@pytest.mark.parametrize(("method", "theirs"), [("euler", "euler"), ("midpoint", "midpoint"), ("heun", "heun2")])
def test_fixed_steps_match_torchdiffeq(method, theirs):
    right = torchdiffeq.odeint(field(torch), torch.tensor(START), torch.tensor(GRID), method=theirs)[-1]
    for final in ours(method):
        np.testing.assert_allclose(final, right, atol=1e-14)


@pytest.mark.parametrize("method", ["Euler", "Heun", "Midpoint", "Tsit5"])
def test_fixed_steps_match_diffrax(method):
    term = diffrax.ODETerm(lambda t, x, _: field(jax.numpy)(t, x))
    right = diffrax.diffeqsolve(
        term, getattr(diffrax, method)(), 0, 1, None, START, stepsize_controller=diffrax.StepTo(GRID)
    )
    for final in ours(method):
        np.testing.assert_allclose(final, right.ys[0], atol=1e-13)


@pytest.mark.parametrize("method", ["euler", "heun", "milstein", "sra1"])
def test_an_opaque_field_gets_the_same_noise(method):
    run = {"to": 1, "steps": 10, "start": START, "method": method, "seed": 3}
    for diffusion in (0.5, np.array([[1, 0, 2], [0.5, 1, 0]])):
        compiled = itoflow.solve(field(np), diffusion=diffusion, **run)
        opaque = itoflow.solve(field(np), diffusion=diffusion, opaque=True, **run)
        np.testing.assert_allclose(opaque.final, compiled.final, atol=1e-12)
        np.testing.assert_allclose(opaque.stats["x"].var, compiled.stats["x"].var)


def test_images_are_adaptive_and_keep_their_dtype_and_device():
    images, weight = torch.rand(3, 2, 4, 4), torch.nn.Parameter(torch.ones(1))
    sol = itoflow.solve(lambda t, x: -2 * weight * t * x, 1, start=images, save=[0.5, 1])
    assert sol.states.dtype == torch.float32 and not sol.states.requires_grad
    torch.testing.assert_close(
        sol.states, torch.stack([images * np.exp(-0.25), images * np.exp(-1)]), atol=1e-4, rtol=0
    )
    # A tensor on this device has no values, so it cannot have been through NumPy.
    ghost = itoflow.solve(lambda t, x: -x, 1, steps=3, start=images.to("meta", torch.bfloat16), diffusion=1.0)
    assert (ghost.final.device.type, ghost.final.dtype, ghost.final.shape) == ("meta", torch.bfloat16, images.shape)


def test_a_careless_function_cannot_spoil_anything():
    start, buffer = torch.ones(2, 1).double(), torch.zeros(2, 1).double()
    sol = itoflow.solve(lambda t, x: buffer.copy_(x.neg_()), 1, steps=50, start=start)
    assert (start == 1).all() and sol.final[0, 0].item() == pytest.approx(np.exp(-1))
    with pytest.raises(ValueError, match=r"shape \(5, 1\), not \(5, 2\)"):
        itoflow.solve(lambda t, x: x[:, :1], 1, start=START, opaque=True)
    with pytest.raises(ValueError, match="derivatives"):
        itoflow.solve(field(np), 1, steps=1, diffusion=field(np), start=START, opaque=True, method="heun")
    with pytest.raises(itoflow.PathsFailed):
        itoflow.solve(lambda t, x: x * np.nan, 1, steps=1, start=START, opaque=True)


def test_the_callables_own_exception_comes_through():
    def broken(t, x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as caught:
        itoflow.solve(broken, 1, start=START, opaque=True)
    assert caught.traceback[-1].name == "broken"


def test_half_precision_keeps_small_steps():
    for dtype in (torch.bfloat16, torch.float16):
        final = itoflow.solve(lambda t, x: -x, 1, steps=1000, method="euler", start=torch.ones(4, 1, dtype=dtype)).final
        assert final.dtype == dtype and final[0, 0].item() == pytest.approx(np.exp(-1), abs=0.002)


def test_a_result_that_half_precision_cannot_hold_is_a_failure():
    with pytest.raises(itoflow.PathsFailed):
        itoflow.solve(lambda t, x: x, 1, steps=1, method="euler", start=torch.full((2, 1), 5e4, dtype=torch.float16))


def test_the_time_has_a_dtype_that_the_function_takes():
    layer = torch.nn.Linear(2, 1, bias=False).bfloat16()
    torch.nn.init.ones_(layer.weight)
    start = torch.zeros(3, 1, dtype=torch.bfloat16)
    final = itoflow.solve(lambda t, x: layer(torch.cat([x, t.expand(3, 1)], 1)), 1, steps=50, start=start).final
    assert final[0, 0].item() == pytest.approx(np.e - 2, abs=0.01)
    # Around 1000, bfloat16 has only every fourth whole number.
    final = itoflow.solve(lambda t, x: torch.cos(t) + 0 * x, 1001, t0=1000, steps=20, start=start).final
    assert final[0, 0].item() == pytest.approx(np.sin(1001) - np.sin(1000), abs=0.002)


class Noisy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(
            torch.nn.BatchNorm1d(2, eps=1e-12), torch.nn.Dropout(), torch.nn.Identity().eval()
        )

    def forward(self, t, x):
        return -self.net(torch.nn.functional.dropout(x, training=self.training))


@pytest.mark.parametrize("wrap", [lambda net: net, lambda net: net.forward, lambda net: lambda t, x: net(t, x)])
@pytest.mark.parametrize("steps", [20, None])
def test_modules_run_as_for_inference_and_are_left_as_they_were(wrap, steps):
    module = Noisy().double()
    modes = [part.training for part in module.modules()]
    final = itoflow.solve(wrap(module), 1, steps=steps, start=torch.tensor(START)).final
    np.testing.assert_allclose(final, START / np.e, atol=1e-6)
    assert [part.training for part in module.modules()] == modes
    assert module.net[0].num_batches_tracked == 0


def test_complex_tensors_are_refused():
    with pytest.raises(ValueError, match="real numbers"):
        itoflow.solve(lambda t, x: -x, 1, start=torch.ones(2, 1) * 1j)
    with pytest.raises(ValueError, match="real numbers"):
        itoflow.solve(lambda t, x: 1j * x, 1, start=torch.ones(2, 1))


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"opaque": True, "diffusion": np.array([1j, 1])}, "complex128 values"),
        ({"opaque": True, "diffusion": [1, 2, 3]}, r"diffusion has shape \(3,\)"),
        ({"opaque": True, "diffusion": np.eye(3)}, r"diffusion has shape \(3, 3\)"),
        ({"opaque": True, "sweep": {"k": [1, 2]}}, "solve once for each value"),
        ({"params": {"k": np.complex128(1j)}}, "complex128 values"),
    ],
)
def test_bad_arguments_are_explained(arguments, says):
    with pytest.raises(ValueError, match=says):
        itoflow.solve(lambda t, x, k=1: -k * x, 1, steps=2, start=START, **arguments)


def test_a_torch_function_with_a_numpy_start_is_explained():
    with pytest.raises(itoflow.TraceError, match="give a tensor as the start$"):
        itoflow.solve(lambda t, x: torch.sin(x), 1, start=START)


def test_a_flat_tensor_keeps_its_shape():
    start = torch.tensor([1.0, 0.0], dtype=torch.float64)
    spring = itoflow.solve(lambda t, x: torch.stack([x[1], -4 * x[0]]), 5, start=start).final
    np.testing.assert_allclose(spring, [np.cos(10), -2 * np.sin(10)], atol=1e-6, strict=True)
    rates = torch.tensor([1.0, 2.0])
    decay = itoflow.solve(lambda t, x, k: -k * x, 1, start=start + 1, params={"k": rates}).final
    np.testing.assert_allclose(decay, [2 / np.e, np.exp(-2)], atol=1e-7, strict=True)
    final = itoflow.solve(lambda t, x: x.mean(0) - x, 1, start=torch.tensor(START)).final
    np.testing.assert_allclose(final, START.mean(0) + (START - START.mean(0)) / np.e, atol=1e-7)


def test_a_square_tensor_is_not_transposed():
    final = itoflow.solve(lambda t, x: torch.stack([x[1], -x[0]]), 1, steps=50, start=torch.eye(2)).final
    np.testing.assert_allclose(final, [[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]], atol=1e-5)
