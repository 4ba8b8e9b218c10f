"""The tools a user would pick instead, each written the fastest way we know, on all cores.

The workloads are described in docs/performance.md.
"""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of NumPy, JAX, torch or Numba
Columns = tuple[Array, ...]
Run = Callable[[], np.ndarray]  # returns the final states, one row per path


class Size(NamedTuple):
    paths: int
    steps: int
    end: float


class Equations(NamedTuple):
    drift: Any  # of the time and the columns
    noise: Any = None  # of the columns and the Brownian increments


SIZES = {
    "ou": Size(100_000, 1000, 5.0),
    "langevin": Size(100_000, 500, 5.0),
    "heston": Size(100_000, 500, 1.0),
    "teacher": Size(500_000, 40, 1.0),
    "lorenz": Size(100_000, 1000, 1.0),
    "lorenz-adaptive": Size(20_000, 1, 10.0),
    "milstein": Size(100_000, 200, 1.0),
    "sra1": Size(100_000, 200, 1.0),
    "mlp": Size(50_000, 20, 1.0),
}
FIVE = np.array([[5 * math.cos(k * 0.4 * math.pi), 5 * math.sin(k * 0.4 * math.pi)] for k in range(5)])
FOUR = np.array([[2.0, 2.0], [2.0, -2.0], [-2.0, 2.0], [-2.0, -2.0]])


def start(work: str, dtype: Any) -> np.ndarray:
    n = SIZES[work].paths
    rng = np.random.default_rng(0)
    if work == "ou":
        x = np.full((n, 1), 2.0)
    elif work == "heston":
        x = np.tile([100.0, 0.04], (n, 1))
    elif work.startswith("lorenz"):  # the fourth column is the swept parameter rho
        x = np.column_stack([np.ones(n), np.zeros(n), np.zeros(n), np.linspace(0, 21, n)])
    else:
        x = rng.standard_normal((n, 2)) * (4.0 if work == "langevin" else 1.0)
    return x.astype(dtype)


def mlp_weights(dtype: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(1)
    sizes = [3, 128, 128, 128, 2]
    return [
        ((rng.standard_normal((a, b)) / math.sqrt(a)).astype(dtype), (0.1 * rng.standard_normal(b)).astype(dtype))
        for a, b in zip(sizes, sizes[1:])
    ]


def columns(work: str, xp: ModuleType) -> Equations:
    """Drift and noise term over a tuple of columns: the layout that XLA and torch fuse best."""

    def posterior_mean(x: Array, y: Array, centres: Array, scale: Array, var: Array) -> Columns:
        logits = [-((x - scale * a) ** 2 + (y - scale * b) ** 2) / (2 * var) for a, b in centres.tolist()]
        top = logits[0]
        for logit in logits[1:]:
            top = xp.maximum(top, logit)
        w = [xp.exp(logit - top) for logit in logits]
        z = sum(w)
        return tuple(sum(wk * c for wk, c in zip(w, centres[:, j].tolist())) / z for j in (0, 1))

    def langevin(t: Array, s: Columns) -> Columns:
        m = posterior_mean(s[0], s[1], FIVE, 1.0, 0.5625)
        return tuple(0.18 * (mj - xj) / 0.5625 for mj, xj in zip(m, s))

    def teacher(t: Array, s: Columns) -> Columns:
        var = (1 - t) ** 2 + 0.09 * t * t
        gain = (0.09 * t - (1 - t)) / var
        return tuple(mj + gain * (xj - t * mj) for mj, xj in zip(posterior_mean(s[0], s[1], FOUR, t, var), s))

    def heston_noise(s: Columns, dw: Array) -> Columns:
        vol = xp.sqrt(0.5 * (s[1] + abs(s[1])))
        return vol * s[0] * dw[0], 0.3 * vol * (-0.7 * dw[0] + math.sqrt(0.51) * dw[1])

    def lorenz(t: Array, s: Columns) -> Columns:
        return 10 * (s[1] - s[0]), s[0] * (s[3] - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2], 0 * s[3]

    return {
        "ou": Equations(lambda t, s: (-0.7 * s[0],), lambda s, dw: (1.5 * dw[0],)),
        "langevin": Equations(langevin, lambda s, dw: (0.6 * dw[0], 0.6 * dw[1])),
        "heston": Equations(lambda t, s: (0.05 * s[0], 2 * (0.04 - 0.5 * (s[1] + abs(s[1])))), heston_noise),
        "teacher": Equations(teacher),
        "lorenz": Equations(lorenz),
        "lorenz-adaptive": Equations(lorenz),
    }[work]


def stepper(work: str, drift: Callable, noise: Callable | None, h: float) -> Callable:
    def axpy(s: Columns, a: float, k: Columns) -> Columns:
        return tuple(x + a * v for x, v in zip(s, k))

    def step(t: Array, s: Columns, dw: Array) -> Columns:
        k1 = drift(t, s)
        if noise:
            return axpy(axpy(s, h, k1), 1.0, noise(s, dw))
        if work != "lorenz":
            return axpy(axpy(s, h / 2, k1), h / 2, drift(t + h, axpy(s, h, k1)))
        k2 = drift(t + h / 2, axpy(s, h / 2, k1))
        k3 = drift(t + h / 2, axpy(s, h / 2, k2))
        k4 = drift(t + h, axpy(s, h, k3))
        return axpy(s, h / 6, tuple(a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4)))

    return step


def mlp_field(weights: list, silu: Callable, cat: Callable) -> Callable:
    def field(t: Array, s: Columns) -> Columns:
        z = cat([s[0], t + 0 * s[0][:, :1]], 1)
        for w, b in weights[:-1]:
            z = silu(z @ w + b)
        return (z @ weights[-1][0] + weights[-1][1],)

    return field


def jax_scan(work: str, dtype: Any) -> Run | None:
    import jax
    import jax.numpy as jnp

    if work == "lorenz-adaptive":
        return None
    n, steps, end = SIZES[work]
    h = end / steps
    x0 = start(work, dtype)
    s0: Columns
    if work == "mlp":
        drift = mlp_field(mlp_weights(dtype), jax.nn.silu, jnp.concatenate)
        noise = None
        s0 = (jnp.asarray(x0),)
    else:
        drift, noise = columns(work, jnp)
        s0 = tuple(jnp.asarray(c) for c in x0.T)
    step = stepper(work, drift, noise, h)

    @jax.jit
    def run(s: Columns, key: Array) -> Array:
        def body(i: Array, s: Columns) -> Columns:
            dw = math.sqrt(h) * jax.random.normal(jax.random.fold_in(key, i), (len(s), n), dtype) if noise else None
            return step((i * h).astype(dtype), s, dw)

        return jnp.column_stack(jax.lax.fori_loop(jnp.int32(0), jnp.int32(steps), body, s))

    return lambda: np.asarray(run(s0, jax.random.key(0)))


def diffrax_solve(work: str, dtype: Any) -> Run | None:
    import diffrax as dx
    import jax
    import jax.numpy as jnp

    if work in ("mlp", "lorenz"):  # diffrax has no classical RK4; a network is jax_scan's job
        return None
    n, steps, end = SIZES[work]
    drift, noise = columns(work, jnp)
    x0 = jnp.asarray(start(work, dtype))
    ode = dx.ODETerm(lambda t, y, _: jnp.stack(drift(t, tuple(y))))

    def one(y0: Array, key: Array) -> Array:
        common = dict(t0=dtype(0), t1=dtype(end), y0=y0, adjoint=dx.ForwardMode(), max_steps=None)
        if work == "lorenz-adaptive":
            control = dx.PIDController(rtol=1e-8, atol=1e-8)
            return dx.diffeqsolve(ode, dx.Tsit5(), dt0=None, stepsize_controller=control, **common).ys[0]
        if not noise:
            return dx.diffeqsolve(ode, dx.Heun(), dt0=dtype(end / steps), **common).ys[0]
        eye = jnp.eye(len(y0), dtype=dtype)
        path = dx.UnsafeBrownianPath(jax.ShapeDtypeStruct(y0.shape, dtype), key)
        sde = dx.ControlTerm(lambda t, y, _: jnp.stack(noise(tuple(y), eye)), path)
        return dx.diffeqsolve(dx.MultiTerm(ode, sde), dx.Euler(), dt0=dtype(end / steps), **common).ys[0]

    run = jax.jit(jax.vmap(one))
    keys = jax.random.split(jax.random.key(0), n)
    return lambda: np.asarray(run(x0, keys))


def diffrax_higher_order(method: str) -> tuple[str, Run]:
    """A model that suits the method, and diffrax's method of the same order on it."""
    import diffrax as dx
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    n, steps, end = SIZES[method]
    is_additive = method == "sra1"

    def one(key: Array) -> Array:
        area = dx.SpaceTimeLevyArea if is_additive else dx.BrownianIncrement
        noise = dx.ControlTerm(lambda t, x, _: 0.5 if is_additive else 0.5 * x, dx.UnsafeBrownianPath((), key, area))
        terms: Any = dx.MultiTerm(dx.ODETerm(lambda t, x, _: x - x**3), noise)
        solver = dx.SRA1() if is_additive else dx.ItoMilstein()
        y0 = jnp.array(1.0)
        return dx.diffeqsolve(terms, solver, 0.0, end, end / steps, y0, adjoint=dx.ForwardMode(), max_steps=None).ys

    run = jax.jit(jax.vmap(one))
    keys = jax.random.split(jax.random.key(0), n)
    return f"dx = (x - x^3)*dt + 0.5*{'' if is_additive else 'x*'}dW; start x = 1", lambda: np.asarray(run(keys))


def torch_loop(work: str, dtype: Any) -> Run | None:
    """The step loop that tutorials and most research code write by hand."""
    import torch

    if work == "lorenz-adaptive":
        return None
    n, steps, end = SIZES[work]
    h = end / steps
    x0 = torch.as_tensor(start(work, dtype))
    s0: Columns
    if work == "mlp":
        weights = [tuple(map(torch.from_numpy, layer)) for layer in mlp_weights(dtype)]
        drift = mlp_field(weights, torch.nn.functional.silu, torch.cat)
        noise = None
        s0 = (x0,)
    else:
        drift, noise = columns(work, torch)
        s0 = tuple(x0.T.contiguous())
    step = stepper(work, drift, noise, h)

    @torch.no_grad()
    def run() -> np.ndarray:
        s = s0
        for i in range(steps):
            s = step(i * h, s, math.sqrt(h) * torch.randn(len(s), n, dtype=x0.dtype) if noise else None)
        return torch.column_stack(s).cpu().numpy()

    return run


def torchsde_solve(work: str, dtype: Any) -> Run | None:
    import torch
    import torchsde

    if work not in ("ou", "langevin"):
        return None
    _, steps, end = SIZES[work]
    drift = columns(work, torch).drift
    x0 = torch.from_numpy(start(work, dtype))

    class Model:
        noise_type = "diagonal"
        sde_type = "ito"

        def f(self, t: Array, y: Array) -> Array:
            return torch.stack(drift(t, y.unbind(1)), 1)

        def g(self, t: Array, y: Array) -> Array:
            return torch.full_like(y, 1.5 if work == "ou" else 0.6)

    ts = torch.tensor([0, end], dtype=x0.dtype)
    return lambda: torchsde.sdeint(Model(), x0, ts, method="euler", dt=end / steps)[-1].numpy()


def inline(function: Callable) -> Callable:
    import numba as nb

    return nb.njit(fastmath=True, inline="always", error_model="numpy")(function)


def numba_posterior_mean(centres: np.ndarray, F: Any) -> Callable:
    @inline
    def posterior_mean(x: Array, y: Array, scale: Array, var: Array) -> Columns:
        top = F(-1e30)
        for k in range(len(centres)):
            top = max(top, -((x - scale * centres[k, 0]) ** 2 + (y - scale * centres[k, 1]) ** 2))
        z = mx = my = F(0)
        for k in range(len(centres)):
            w = math.exp((-((x - scale * centres[k, 0]) ** 2 + (y - scale * centres[k, 1]) ** 2) - top) / (F(2) * var))
            z = z + w
            mx = mx + w * centres[k, 0]
            my = my + w * centres[k, 1]
        return mx / z, my / z

    return posterior_mean


def numba_euler_step(work: str, F: Any, dt: float) -> Callable:
    h = F(dt)
    root = F(math.sqrt(dt))
    posterior_mean = numba_posterior_mean(FIVE.astype(F), F)

    @inline
    def ou(s: Array, i: int, t: Array, z: Array) -> None:
        s[0, i] += F(-0.7) * s[0, i] * h + F(1.5) * root * z[0, i]

    @inline
    def langevin(s: Array, i: int, t: Array, z: Array) -> None:
        mx, my = posterior_mean(s[0, i], s[1, i], F(1), F(0.5625))
        s[0, i] += F(0.32) * (mx - s[0, i]) * h + F(0.6) * root * z[0, i]
        s[1, i] += F(0.32) * (my - s[1, i]) * h + F(0.6) * root * z[1, i]

    @inline
    def heston(s: Array, i: int, t: Array, z: Array) -> None:
        v = max(s[1, i], F(0))
        vol = math.sqrt(v) * root
        s[0, i] += s[0, i] * (F(0.05) * h + vol * z[0, i])
        s[1, i] += F(2) * (F(0.04) - v) * h + F(0.3) * vol * (F(-0.7) * z[0, i] + F(0.714142842854285) * z[1, i])

    return {"ou": ou, "langevin": langevin, "heston": heston}[work]


def numba_teacher_step(F: Any, dt: float) -> Callable:
    h = F(dt)
    posterior_mean = numba_posterior_mean(FOUR.astype(F), F)

    @inline
    def velocity(x: Array, y: Array, t: Array) -> Columns:
        var = (F(1) - t) ** 2 + F(0.09) * t * t
        gain = (F(1.09) * t - F(1)) / var
        mx, my = posterior_mean(x, y, t, var)
        return mx + gain * (x - t * mx), my + gain * (y - t * my)

    @inline
    def teacher(s: Array, i: int, t: Array, z: Array) -> None:
        a, b = velocity(s[0, i], s[1, i], t)
        c, d = velocity(s[0, i] + h * a, s[1, i] + h * b, t + h)
        s[0, i] += F(0.5) * h * (a + c)
        s[1, i] += F(0.5) * h * (b + d)

    return teacher


def numba_lorenz_step(F: Any, dt: float) -> Callable:
    h = F(dt)

    @inline
    def slope(x: Array, y: Array, z: Array, rho: Array) -> Columns:
        return F(10) * (y - x), x * (rho - z) - y, x * y - F(8 / 3) * z

    @inline
    def lorenz(s: Array, i: int, t: Array, _: Array) -> None:
        x = s[0, i]
        y = s[1, i]
        z = s[2, i]
        rho = s[3, i]
        half = F(0.5) * h
        a = slope(x, y, z, rho)
        b = slope(x + half * a[0], y + half * a[1], z + half * a[2], rho)
        c = slope(x + half * b[0], y + half * b[1], z + half * b[2], rho)
        d = slope(x + h * c[0], y + h * c[1], z + h * c[2], rho)
        s[0, i] = x + h / F(6) * (a[0] + F(2) * (b[0] + c[0]) + d[0])
        s[1, i] = y + h / F(6) * (a[1] + F(2) * (b[1] + c[1]) + d[1])
        s[2, i] = z + h / F(6) * (a[2] + F(2) * (b[2] + c[2]) + d[2])

    return lorenz


def numba_step(work: str, F: Any, dt: float) -> Callable:
    """`step(s, i, t, z)` moves column `i` of the states `s`, given normals `z`. `F` is the float type."""
    if work == "teacher":
        return numba_teacher_step(F, dt)
    if work == "lorenz":
        return numba_lorenz_step(F, dt)
    return numba_euler_step(work, F, dt)


def numba_loop(work: str, dtype: Any) -> Run | None:
    """A kernel written for one problem, over blocks of paths so that LLVM can vectorise it."""
    import numba as nb

    if work in ("mlp", "lorenz-adaptive"):
        return None
    _, steps, end = SIZES[work]
    F = dtype
    block = 250
    h = F(end / steps)
    step = numba_step(work, F, end / steps)
    noises = {"ou": 1, "langevin": 2, "heston": 2}.get(work, 0)
    x0 = start(work, dtype)
    dim = x0.shape[1]

    @nb.njit(fastmath=True, nogil=True, error_model="numpy")
    def part(x: Array, rng: Array) -> None:
        s = np.empty((dim, block), F)
        z = np.zeros((2, block), F)
        for lo in range(0, len(x), block):
            s[:] = x[lo : lo + block].T
            for k in range(steps):
                for j in range(noises):
                    for i in range(block):
                        z[j, i] = rng.standard_normal()  # faster than its float32 draw
                for i in range(block):
                    step(s, i, F(k) * h, z)
            x[lo : lo + block] = s.T

    def run() -> np.ndarray:
        from concurrent.futures import ThreadPoolExecutor

        x = x0.copy()
        parts = 20
        rngs = [np.random.Generator(np.random.SFC64(k)) for k in range(parts)]
        with ThreadPoolExecutor(nb.get_num_threads()) as pool:
            list(pool.map(part, np.split(x, parts), rngs))
        return x

    return run


def heyoka_taylor(work: str, dtype: Any, tolerance: float = 1e-8) -> Run | None:
    """SIMD Taylor integration, the fastest high-accuracy ODE ensemble solver we know."""
    import copy
    import os
    from concurrent.futures import ThreadPoolExecutor

    import heyoka as hy

    if work != "lorenz-adaptive":
        return None
    n, _, end = SIZES[work]
    x, y, z = hy.make_vars("x", "y", "z")
    system = [(x, 10 * (y - x)), (y, x * (hy.par[0] - z) - y), (z, x * y - 8 / 3 * z)]
    lanes = 32
    x0 = start(work, dtype)
    cores = len(os.sched_getaffinity(0))
    first = hy.taylor_adaptive_batch(system, np.zeros((3, lanes)), tol=tolerance, fast_math=True)
    solvers = [copy.deepcopy(first) for _ in range(cores)]

    def run() -> np.ndarray:
        out = x0.copy()

        def part(core: int) -> None:
            solver = solvers[core]
            for lo in range(core * lanes, n, cores * lanes):
                solver.set_time(0.0)
                solver.state[:] = x0[lo : lo + lanes, :3].T
                solver.pars[0] = x0[lo : lo + lanes, 3]
                solver.propagate_until(end)
                out[lo : lo + lanes, :3] = solver.state.T

        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(part, range(cores)))
        return out

    return run


def mlp_onnx() -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes = [helper.make_node("Concat", ["x", "t"], ["in"], axis=1)]
    tensors = []
    name = "in"
    for k, (w, b) in enumerate(mlp_weights(np.float32)):
        tensors += [numpy_helper.from_array(w, f"w{k}"), numpy_helper.from_array(b, f"b{k}")]
        nodes.append(helper.make_node("Gemm", [name, f"w{k}", f"b{k}"], [f"z{k}"]))
        name = f"z{k}"
        if k < 3:
            nodes.append(helper.make_node("Sigmoid", [name], [f"s{k}"]))
            nodes.append(helper.make_node("Mul", [name, f"s{k}"], [f"a{k}"]))
            name = f"a{k}"
    ends = [helper.make_tensor_value_info(v, TensorProto.FLOAT, ["n", d]) for v, d in (("x", 2), ("t", 1), (name, 2))]
    graph = helper.make_graph(nodes, "mlp", ends[:2], ends[2:], tensors)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


def onnx_loop(work: str, dtype: Any) -> Run | None:
    """ONNX Runtime on batches small enough to stay in cache, one batch per core."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    import onnxruntime as ort

    if work != "mlp":
        return None
    _, steps, end = SIZES[work]
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(mlp_onnx(), options)

    def field(t: Array, s: Columns) -> Columns:
        return tuple(session.run(None, {"x": s[0], "t": np.full((len(s[0]), 1), t, dtype)}))

    step = stepper(work, field, None, end / steps)
    x0 = start(work, dtype)

    def part(x: Array) -> Array:
        s = (x,)
        for i in range(steps):
            s = step(i * end / steps, s, None)
        return s[0]

    def run() -> np.ndarray:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return np.concatenate(list(pool.map(part, np.split(x0, 100))))

    return run


PEERS = {
    "numba": numba_loop,
    "jax": jax_scan,
    "diffrax": diffrax_solve,
    "torch": torch_loop,
    "torchsde": torchsde_solve,
    "heyoka": heyoka_taylor,
    "onnxruntime": onnx_loop,
}


def prepare(work: str, peer: str, precision: str) -> Run | None:
    """The peer's run of a workload, or None if it has none. The first call of a run compiles it."""
    if peer in ("jax", "diffrax"):
        import jax

        jax.config.update("jax_enable_x64", precision == "f64")
    return PEERS[peer](work, np.float64 if precision == "f64" else np.float32)
