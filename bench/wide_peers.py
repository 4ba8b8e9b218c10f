"""The peers' side of wide.py, each written the fastest way we know, on all cores. They compile before they are timed."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numba as nb
import numpy as np
import polars as pl
import scipy.integrate

jax.config.update("jax_enable_x64", True)
Array = Any
Peers = dict[str, Callable[[], Array]]  # each returns values whose mean is that of the first state at the end
compiled = nb.njit(fastmath=True, nogil=True, error_model="numpy")
inlined = nb.njit(fastmath=True, inline="always", error_model="numpy")


def in_parts(work: Callable[[slice, np.random.Generator], Any], paths: int) -> list[Any]:
    parts = min(paths, 4 * nb.get_num_threads())
    slices = [slice(paths * k // parts, paths * (k + 1) // parts) for k in range(parts)]
    with ThreadPoolExecutor(nb.get_num_threads()) as pool:
        return list(pool.map(work, slices, [np.random.Generator(np.random.SFC64(k)) for k in range(parts)]))


def numba_blocks(step: Callable, x0: np.ndarray, steps: int, noises: int, block: int) -> Callable[[], Array]:
    """`step(x, z, scratch)` moves a block, with one path to a column so that LLVM can vectorise it."""

    @compiled
    def part(x: Array, rng: Array) -> None:
        for lo in range(0, len(x), block):
            s = x[lo : lo + block].T.copy()
            z = np.zeros((noises, s.shape[1]))
            scratch = np.zeros((3, max(s.shape[0], 3), s.shape[1]))
            for _ in range(steps):
                for j in range(noises):
                    for i in range(s.shape[1]):
                        z[j, i] = rng.standard_normal()
                step(s, z, scratch)
            x[lo : lo + block] = s.T

    def run() -> Array:
        x = x0.copy()
        in_parts(lambda own, rng: part(x[own], rng), len(x))
        return x[:, 0]

    return run


def jax_loop(step: Callable, x0: np.ndarray, steps: int, noises: int) -> Callable[[], Array]:
    """`step(x, z)` returns the next states, with one path to a column."""

    @jax.jit
    def run(x: Array, key: Array) -> Array:
        def body(k: Array, x: Array) -> Array:
            return step(x, jax.random.normal(jax.random.fold_in(key, k), (noises, len(x0))) if noises else None)

        return jax.lax.fori_loop(0, steps, body, x)[0]

    start = jnp.asarray(x0.T)
    return lambda: np.asarray(run(start, jax.random.key(0)))


def rk4(slope: Callable, h: float) -> Callable:
    def step(x: Array, _: Array) -> Array:
        a = slope(x)
        b = slope(x + h / 2 * a)
        c = slope(x + h / 2 * b)
        return x + h / 6 * (a + 2 * (b + c) + slope(x + h * c))

    return step


@inlined
def van_der_pol_step(x: Array, v: Array, mu: Array, h: float) -> tuple[Array, Array]:
    a = mu * (1 - x * x) * v - x
    x2 = x + h / 2 * v
    v2 = v + h / 2 * a
    b = mu * (1 - x2 * x2) * v2 - x2
    x3 = x + h / 2 * v2
    v3 = v + h / 2 * b
    c = mu * (1 - x3 * x3) * v3 - x3
    x4 = x + h * v3
    v4 = v + h * c
    return x + h / 6 * (v + 2 * (v2 + v3) + v4), v + h / 6 * (a + 2 * (b + c) + mu * (1 - x4 * x4) * v4 - x4)


def van_der_pol_path(steps: int, end: float) -> Peers:
    h = end / steps

    @compiled
    def path() -> float:
        x = 2.0
        v = 0.0
        for _ in range(steps):
            x, v = van_der_pol_step(x, v, 1.5, h)
        return x

    loop = jax.jit(lambda s: jax.lax.fori_loop(0, steps, lambda _, s: van_der_pol_step.py_func(*s, 1.5, h), s)[0])
    return {"Numba": path, "JAX": lambda: np.asarray(loop((2.0, 0.0)))}


def van_der_pol_trace(steps: int, end: float) -> Peers:
    @compiled
    def path(out: Array) -> float:
        x = 2.0
        v = 0.0
        out[0, 0] = x
        out[0, 1] = v
        for k in range(1, steps + 1):
            x, v = van_der_pol_step(x, v, 1.5, end / steps)
            out[k, 0] = x
            out[k, 1] = v
        return x

    return {"Numba": lambda: path(np.empty((steps + 1, 2)))}


def van_der_pol_adaptive(end: float, tol: float) -> Peers:
    slope = compiled(lambda t, x: (x[1], 1.5 * (1 - x[0] * x[0]) * x[1] - x[0]))
    limits = dict(rtol=tol, atol=tol, mxstep=10**9, tfirst=True)
    return {"SciPy": lambda: scipy.integrate.odeint(slope, [2.0, 0.0], [0, end], **limits)[-1, 0]}


def van_der_pol_rows(rows: Callable[[], np.ndarray], steps: int, end: float) -> Peers:
    """Each row is x, v and mu."""
    h = end / steps

    @compiled
    def part(rows: Array, out: Array) -> None:
        for lo in range(0, len(rows), 256):
            s = rows[lo : lo + 256].T.copy()
            x = s[0]
            v = s[1]
            mu = s[2]
            for _ in range(steps):
                for i in range(len(x)):
                    x[i], v[i] = van_der_pol_step(x[i], v[i], mu[i], h)
            out[lo : lo + 256] = x

    def run() -> Array:
        given = rows()
        out = np.empty(len(given))
        in_parts(lambda own, _: part(given[own], out[own]), len(out))
        return out

    def body(_: Array, s: Array) -> Array:
        return (*van_der_pol_step.py_func(*s, h), s[2])

    loop = jax.jit(lambda rows: jax.lax.fori_loop(0, steps, body, tuple(rows.T))[0])
    return {"Numba": run, "JAX": lambda: np.asarray(loop(rows()))}


def read_rows(path: Path) -> np.ndarray:
    return np.load(path) if path.suffix == ".npy" else pl.read_csv(path).to_numpy(order="c")


def double_well(paths: int, steps: int, end: float) -> Peers:
    """The first state is the mean of x² over time."""
    h = end / steps
    root = math.sqrt(end / steps)

    @compiled
    def part(out: Array, rng: Array) -> None:
        for path in range(len(out)):
            x = 1.0
            total = 0.0
            for _ in range(steps):
                total = total + x * x
                x = x + (x - x * x * x) * h + root * rng.standard_normal()
            out[path] = total / steps

    def run() -> Array:
        out = np.empty(paths)
        in_parts(lambda own, rng: part(out[own], rng), paths)
        return out

    @jax.jit
    def scan(key: Array) -> Array:
        def step(s: Array, z: Array) -> Array:
            return (s[0] + (s[0] - s[0] ** 3) * h + root * z, s[1] + s[0] ** 2), None

        return jax.lax.scan(step, (jnp.ones(paths), jnp.zeros(paths)), jax.random.normal(key, (steps, paths)))[0][1]

    return {"Numba": run, "JAX": lambda: np.asarray(scan(jax.random.key(0))) / steps}


def one_step(paths: int) -> Peers:
    """Only the mean and the variance, where ours has four moments, the extremes and seven quantiles."""

    @compiled
    def part(count: int, rng: Array) -> tuple[float, float]:
        total = squares = 0.0
        for _ in range(count):
            x = 100.0 + 5.0 + 20.0 * rng.standard_normal()
            total = total + x
            squares = squares + x * x
        return total, squares

    return {"Numba": lambda: np.sum(in_parts(lambda own, rng: part(own.stop - own.start, rng), paths), 0)[0] / paths}


def lorenz96_across_paths(x0: np.ndarray, steps: int, h: float) -> Callable[[], Array]:
    n = x0.shape[1]

    @inlined
    def stage(x: Array, y: Array, out: Array, total: Array, ahead: float, weight: float, keep: float) -> None:
        for j in range(n):
            after = y[(j + 1) % n]
            before = y[(j + n - 1) % n]
            earlier = y[(j + n - 2) % n]
            for i in range(x.shape[1]):
                slope = (after[i] - earlier[i]) * before[i] - y[j, i] + 8.0
                total[j, i] = keep * total[j, i] + weight * slope
                out[j, i] = x[j, i] + ahead * slope

    @compiled
    def step(x: Array, _: Array, scratch: Array) -> None:
        a = scratch[0]
        b = scratch[1]
        total = scratch[2]
        stage(x, x, a, total, h / 2, 1.0, 0.0)
        stage(x, a, b, total, h / 2, 2.0, 1.0)
        stage(x, b, a, total, h, 2.0, 1.0)
        stage(x, a, b, total, h, 1.0, 1.0)
        for j in range(n):
            for i in range(x.shape[1]):
                x[j, i] += h / 6 * total[j, i]

    return numba_blocks(step, x0, steps, 0, 32)


def lorenz96_along_states(x0: np.ndarray, steps: int, h: float) -> Callable[[], Array]:
    paths, n = x0.shape

    @inlined
    def ring(y: Array, out: Array) -> None:
        """`y` has two copies before the ring and one after it."""
        y[0] = y[n]
        y[1] = y[n + 1]
        y[n + 2] = y[2]
        for j in range(n):
            out[j] = (y[j + 3] - y[j]) * y[j + 1] - y[j + 2] + 8.0

    @compiled
    def along_states(rows: Array) -> None:
        y = np.zeros(n + 3)
        k = np.zeros((4, n))
        for x in rows:
            for _ in range(steps):
                for stage, ahead in enumerate((0.0, h / 2, h / 2, h)):
                    slope = k[max(stage - 1, 0)]
                    for j in range(n):
                        y[j + 2] = x[j] + ahead * slope[j]
                    ring(y, k[stage])
                for j in range(n):
                    x[j] += h / 6 * (k[0, j] + 2 * (k[1, j] + k[2, j]) + k[3, j])

    def run() -> Array:
        x = x0.copy()
        in_parts(lambda own, _: along_states(x[own]), paths)
        return x[:, 0]

    return run


def lorenz96(x0: np.ndarray, steps: int, end: float) -> Peers:
    h = end / steps
    step_all = rk4(lambda x: (jnp.roll(x, -1, 0) - jnp.roll(x, 2, 0)) * jnp.roll(x, 1, 0) - x + 8.0, h)
    across = {"Numba": lorenz96_across_paths(x0, steps, h)} if len(x0) > 1 else {}
    return across | {"Numba along states": lorenz96_along_states(x0, steps, h), "JAX": jax_loop(step_all, x0, steps, 0)}


def kuramoto(x0: np.ndarray, speeds: np.ndarray, steps: int, end: float) -> Peers:
    n = len(speeds)
    h = end / steps
    root = math.sqrt(end / steps)

    @compiled
    def step(x: Array, z: Array, scratch: Array) -> None:
        sin = scratch[0]
        cos = scratch[1]
        means = scratch[2]
        means[:2] = 0
        for j in range(n):
            for i in range(x.shape[1]):
                sin[j, i] = math.sin(x[j, i])
                cos[j, i] = math.cos(x[j, i])
                means[0, i] += sin[j, i] / n
                means[1, i] += cos[j, i] / n
        for j in range(n):
            for i in range(x.shape[1]):
                pull = means[0, i] * cos[j, i] - means[1, i] * sin[j, i]
                x[j, i] += (speeds[j] + 2.0 * pull) * h + 0.5 * root * z[j, i]

    def step_all(x: Array, z: Array) -> Array:
        sin = jnp.sin(x)
        cos = jnp.cos(x)
        return x + (speeds[:, None] + 2.0 * (sin.mean(0) * cos - cos.mean(0) * sin)) * h + 0.5 * root * z

    return {"Numba": numba_blocks(step, x0, steps, n, 16), "JAX": jax_loop(step_all, x0, steps, n)}


def basket(paths: int, loadings: np.ndarray, steps: int, end: float) -> Peers:
    n = len(loadings)
    h = end / steps
    x0 = np.full((paths, n), 100.0)
    scaled = loadings * math.sqrt(h)

    @compiled
    def step(x: Array, z: Array, _: Array) -> None:
        shocks = scaled @ z
        for j in range(n):
            for i in range(x.shape[1]):
                x[j, i] *= 1 + 0.03 * h + shocks[j, i]

    return {
        "Numba": numba_blocks(step, x0, steps, n, 64),
        "JAX": jax_loop(lambda x, z: x * (1 + 0.03 * h + scaled @ z), x0, steps, n),
    }


def langevin(paths: int, means: np.ndarray, sds: np.ndarray, steps: int, end: float) -> Peers:
    """Toward round Gaussians of equal weight. The squared distances come from a matrix product."""
    modes, n = means.shape
    h = end / steps
    precisions = sds**-2.0
    spread = np.sqrt(means.var(0) + np.mean(sds**2))
    x0 = means.mean(0) + spread * np.random.default_rng(5).standard_normal((paths, n))
    pulls = means * precisions[:, None]
    offsets = -n * np.log(sds) - 0.5 * (means * pulls).sum(1)
    moments = np.vstack([pulls.T, precisions, np.ones(modes)])

    @compiled
    def step(x: Array, z: Array, _: Array) -> None:
        weights = pulls @ x
        squares = (x * x).sum(0)
        top = np.full(x.shape[1], -1e300)
        for k in range(modes):
            for i in range(x.shape[1]):
                weights[k, i] += offsets[k] - 0.5 * precisions[k] * squares[i]
                top[i] = max(top[i], weights[k, i])
        for k in range(modes):
            for i in range(x.shape[1]):
                gap = weights[k, i] - top[i]
                weights[k, i] = math.exp(gap) if gap > -40 else 0.0
        sums = moments @ weights
        x += 0.5 * h * (sums[:n] - sums[n] * x) / sums[n + 1] + math.sqrt(h) * z

    def step_all(x: Array, z: Array) -> Array:
        logits = pulls @ x + offsets[:, None] - 0.5 * precisions[:, None] * (x * x).sum(0)
        sums = moments @ jnp.exp(logits - logits.max(0))
        return x + 0.5 * h * (sums[:n] - sums[n] * x) / sums[n + 1] + math.sqrt(h) * z

    return {"Numba": numba_blocks(step, x0, steps, n, 16), "JAX": jax_loop(step_all, x0, steps, n)}


def every_step(paths: int, steps: int, end: float, use: Callable[[np.ndarray], object]) -> Peers:
    """An Ornstein–Uhlenbeck process, as an array of shape (times, paths) that is then put to some use."""
    h = end / steps
    root = math.sqrt(end / steps)

    @compiled
    def part(out: Array, lo: int, hi: int, rng: Array) -> None:
        out[0, lo:hi] = 2.0
        for k in range(steps):
            before = out[k, lo:hi]
            after = out[k + 1, lo:hi]
            for i in range(hi - lo):
                after[i] = before[i] * (1 - 0.7 * h) + 1.5 * root * rng.standard_normal()

    def by_numba() -> np.ndarray:
        out = np.empty((steps + 1, paths))
        in_parts(lambda own, rng: part(out, own.start, own.stop, rng), paths)
        return out

    @jax.jit
    def scan(key: Array) -> Array:
        def step(x: Array, key: Array) -> Array:
            return x * (1 - 0.7 * h) + 1.5 * root * jax.random.normal(key, (paths,)), x

        return jax.lax.scan(step, jnp.full(paths, 2.0), jax.random.split(key, steps + 1))[1]

    def used(states: np.ndarray) -> Array:
        use(states)
        return states[-1]

    return {"Numba": lambda: used(by_numba()), "JAX": lambda: used(np.asarray(scan(jax.random.key(0))))}


def write_csv(path: Path, states: np.ndarray) -> None:
    """Polars writes several times as fast as pandas or NumPy."""
    times, paths = states.shape
    columns = {"t": np.repeat(np.linspace(0, 5, times), paths), "path": np.tile(np.arange(paths), times)}
    pl.DataFrame(columns | {"x": states.ravel()}).write_csv(path)


def summarise(states: np.ndarray) -> object:
    """NumPy sorts with SIMD, which beats its own `quantile`."""

    def of_times(own: slice, _: object) -> object:
        ranks = (np.array([0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1]) * (states.shape[1] - 1)).astype(int)
        return [(row.mean(), row.var(), np.sort(row)[ranks]) for row in states[own]]

    return in_parts(of_times, len(states))
