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
