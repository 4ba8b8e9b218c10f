"""The problems of wide.py. Each function takes a factor by which its job grows, and writes the files that it needs."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import wide_peers as peers
from timing import ROOT

FOLDER = ROOT / "target" / "wide"
VAN_DER_POL = "mu = 1.5; x' = v; v' = mu*(1 - x^2)*v - x; start x = 2; start v = 0"


@dataclass
class Problem:
    model: Path  # equations, or a mixture for Langevin dynamics
    flags: dict[str, Any]  # as the command takes them; an `out` of "memory" is for Rust and Python only
    peers: Callable[[], peers.Peers]
    tolerance: float  # on the mean, between contenders


def file(name: str, text: str = "") -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    if text:
        (FOLDER / name).write_text(text)
    return FOLDER / name


def one_ode_path(size: int) -> Problem:
    steps = size * 10**7
    end = size * 1e4
    return Problem(
        file("vdp.sde", VAN_DER_POL), dict(to=end, steps=steps), lambda: peers.van_der_pol_path(steps, end), 1e-6
    )


def one_saved_path(size: int) -> Problem:
    steps = size * 10**7
    end = size * 1e4
    flags = dict(to=end, steps=steps, save="all", out="memory")
    return Problem(file("vdp.sde", VAN_DER_POL), flags, lambda: peers.van_der_pol_trace(steps, end), 1e-6)


def one_adaptive_path(size: int) -> Problem:
    flags = dict(to=size * 1e3, tol=1e-10)
    return Problem(file("vdp.sde", VAN_DER_POL), flags, lambda: peers.van_der_pol_adaptive(size * 1e3, 1e-10), 1e-4)


def double_well(paths: int, steps: int) -> Problem:
    end = steps / 100
    model = file("well.sde", f"square' = x^2/{end}; dx = (x - x^3)*dt + dW; start square = 0; start x = 1")
    return Problem(model, dict(to=end, steps=steps, paths=paths), lambda: peers.double_well(paths, steps, end), 0.02)


def one_step(size: int) -> Problem:
    model = file("gbm.sde", "dS = 0.05*S*dt + 0.2*S*dW; start S = 100")
    paths = size * 10**9
    return Problem(model, dict(to=1, steps=1, paths=paths), lambda: peers.one_step(paths), 0.005)


def lorenz96(n: int, paths: int, steps: int, end: float) -> Problem:
    text = "\n".join(f"x{j}' = (x{(j + 1) % n} - x{(j - 2) % n})*x{(j - 1) % n} - x{j} + 8" for j in range(n))
    x0 = 8 + np.random.default_rng(0).standard_normal((paths, n))
    np.save(file("lorenz96.npy"), x0)
    flags = dict(to=end, steps=steps, start=file("lorenz96.npy"))
    return Problem(file("lorenz96.sde", text), flags, lambda: peers.lorenz96(x0, steps, end), 1e-6)


def kuramoto(size: int) -> Problem:
    n = 100
    paths = size * 4000
    rng = np.random.default_rng(1)
    speeds = rng.standard_normal(n)
    angles = rng.uniform(-2, 2, n)
    lines = [
        f"{mean} = ({' + '.join(f'{wave}(x{j})' for j in range(n))})/{n}" for mean, wave in (("s", "sin"), ("c", "cos"))
    ]
    for j in range(n):
        lines += [f"dx{j} = ({speeds[j]} + 2*(s*cos(x{j}) - c*sin(x{j})))*dt + 0.5*dW{j}; start x{j} = {angles[j]}"]
    model = file("kuramoto.sde", "\n".join(lines))
    x0 = np.tile(angles, (paths, 1))
    return Problem(model, dict(to=2, steps=200, paths=paths), lambda: peers.kuramoto(x0, speeds, 200, 2), 0.07)


def basket(size: int) -> Problem:
    n = 50
    paths = size * 50_000
    correlations = 0.3 + 0.7 * 0.8 ** abs(np.subtract.outer(range(n), range(n)))
    loadings = np.linspace(0.15, 0.35, n)[:, None] * np.linalg.cholesky(correlations)
    shocks = [" + ".join(f"{loadings[j, k]}*dW{k}" for k in range(j + 1)) for j in range(n)]
    lines = [f"dS{j} = S{j}*(0.03*dt + {shocks[j]}); start S{j} = 100" for j in range(n)]
    lines += [f"observe call = max(({' + '.join(f'S{j}' for j in range(n))})/{n} - 100, 0)"]
    model = file("basket.sde", "\n".join(lines))
    return Problem(model, dict(to=1, steps=50, paths=paths), lambda: peers.basket(paths, loadings, 50, 1), 0.5)


def mixture(dimension: int, paths: int) -> Problem:
    rng = np.random.default_rng(2)
    means = 3 * rng.standard_normal((1000, dimension)) + 1
    sds = rng.uniform(0.5, 1, 1000)
    model = file("mixture.json", json.dumps({"means": means.tolist(), "sd": sds.tolist()}))
    flags = dict(to=1, steps=25, paths=paths)
    return Problem(model, flags, lambda: peers.langevin(paths, means, sds, 25, 1), 0.3)


def every_step(paths: int, steps: int, use: Callable[[np.ndarray], object], **flags: Any) -> Problem:
    flags |= dict(to=5, steps=steps, paths=paths, save="all")
    return Problem(ROOT / "bench/workloads/ou.sde", flags, lambda: peers.every_step(paths, steps, 5, use), 0.03)


def sweep(size: int) -> Problem:
    count = size * 10**5
    rows = np.column_stack([np.full(count, 2.0), np.zeros(count), np.linspace(0, 3, count)])
    flags = dict(to=10, steps=1000, sweep=f"mu=0:3:{count}")
    return Problem(file("vdp.sde", VAN_DER_POL), flags, lambda: peers.van_der_pol_rows(lambda: rows, 1000, 10), 1e-9)


def starting_rows(size: int, name: str) -> Problem:
    rows = np.random.default_rng(3).uniform(0, 2, (size * 10**6, 3))
    if name.endswith(".npy"):
        np.save(file(name), rows)
    else:
        peers.pl.DataFrame(rows, ["x", "v", "mu"]).write_csv(file(name))
    model = file("vdp3.sde", "x' = v; v' = mu*(1 - x^2)*v - x; mu' = 0")
    flags = dict(to=1, steps=10, start=file(name))
    return Problem(model, flags, lambda: peers.van_der_pol_rows(lambda: peers.read_rows(file(name)), 10, 1), 1e-9)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "one-ode-path": one_ode_path,
    "one-saved-path": one_saved_path,
    "one-adaptive-path": one_adaptive_path,
    "one-sde-path": lambda size: double_well(1, size * 10**7),
    "ten-paths": lambda size: double_well(10, size * 10**6),
    "one-step": one_step,
    "lorenz96-40": lambda size: lorenz96(40, size * 20_000, 200, 1),
    "lorenz96-1000": lambda size: lorenz96(1000, size * 1000, 200, 1),
    "lorenz96-1000-128-paths": lambda size: lorenz96(1000, 128, size * 2000, 1),
    "lorenz96-1000-one-path": lambda size: lorenz96(1000, 1, size * 20_000, 1),
    "kuramoto-100": kuramoto,
    "basket-50": basket,
    "mixture-1000": lambda size: mixture(2, size * 10_000),
    "mixture-1000-32d": lambda size: mixture(32, size * 4000),
    "save-memory": lambda size: every_step(size * 10**5, 200, lambda states: None, out="memory"),
    "save-npy": lambda size: every_step(
        size * 10**5, 200, lambda states: np.save(file("peer.npy"), states), out=file("ours.npy")
    ),
    "save-csv": lambda size: every_step(
        size * 10**5, 200, lambda states: peers.write_csv(file("peer.csv"), states), out=file("ours.csv")
    ),
    "statistics": lambda size: every_step(size * 10**5, 1000, peers.summarise, json=True),
    "sweep": sweep,
    "start-csv": lambda size: starting_rows(size, "start.csv"),
    "start-npy": lambda size: starting_rows(size, "start.npy"),
}
