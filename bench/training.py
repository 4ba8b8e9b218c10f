"""Time one training step of the default network beside PyTorch and jitted JAX, in microseconds.

Every contender draws its own batch from four clusters, and takes an Adam step with a decaying rate.
"""

import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import peers
from peers import Array

STEPS = 1000
BATCH = 512


def ours() -> Callable[[], None]:
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            binary = Path(__file__).parent.parent / "target/release/itoflow"
            subprocess.run(
                [binary, "train", f"--steps={STEPS}", f"--out={folder}/m.safetensors"], check=True, capture_output=True
            )

    return run


def pytorch() -> Callable[[], None]:
    import torch
    from torch.nn import Linear, SiLU

    net = torch.nn.Sequential(
        Linear(3, 128), SiLU(), Linear(128, 128), SiLU(), Linear(128, 128), SiLU(), Linear(128, 2)
    )
    adam = torch.optim.Adam(net.parameters(), 0.005, fused=True)
    centres = torch.tensor(peers.FOUR).float()

    def run() -> None:
        for step in range(STEPS):
            adam.param_groups[0]["lr"] = 0.0025 * (1 + math.cos(math.pi * step / STEPS))
            noise = torch.randn(BATCH, 2)
            t = torch.rand(BATCH, 1)
            velocity = centres[torch.randint(4, (BATCH,))] + 0.3 * torch.randn(BATCH, 2) - noise
            adam.zero_grad()
            torch.nn.functional.mse_loss(net(torch.cat([noise + t * velocity, t], 1)), velocity).backward()
            adam.step()

    return run


def jitted_jax() -> Callable[[], None]:
    import jax
    import jax.numpy as jnp

    def loss(weights: Array, key: Array) -> Array:
        keys = jax.random.split(key, 4)
        noise = jax.random.normal(keys[0], (BATCH, 2))
        t = jax.random.uniform(keys[1], (BATCH, 1))
        centres = jnp.asarray(peers.FOUR)[jax.random.randint(keys[2], (BATCH,), 0, 4)]
        velocity = centres + 0.3 * jax.random.normal(keys[3], (BATCH, 2)) - noise
        (given,) = peers.mlp_field(weights, jax.nn.silu, jnp.concatenate)(t, (noise + t * velocity,))
        return jnp.mean((given - velocity) ** 2)

    def step(k: Array, state: Array) -> Array:
        weights, means, squares = state
        gradient = jax.grad(loss)(weights, jax.random.fold_in(jax.random.key(0), k))
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradient)
        rate = 0.0025 * (1 + jnp.cos(jnp.pi * k / STEPS)) * jnp.sqrt(1 - 0.999**k) / (1 - 0.9**k)
        weights = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), weights, means, squares)
        return weights, means, squares

    weights = peers.mlp_weights(np.float32)
    zeros = jax.tree.map(np.zeros_like, weights)
    train = jax.jit(lambda state: jax.lax.fori_loop(1, STEPS + 1, step, state))
    return lambda: jax.block_until_ready(train((weights, zeros, zeros)))


def main() -> None:
    runs = {"itoflow": ours(), "torch": pytorch(), "jax": jitted_jax()}
    best = dict.fromkeys(runs, math.inf)
    for _ in range(3):
        for who, run in runs.items():
            began = time.perf_counter()
            run()
            best[who] = min(best[who], (time.perf_counter() - began) / STEPS * 1e6)
    for who, microseconds in best.items():
        print(f"{who}: {microseconds:.0f} µs a step, {microseconds / best['itoflow']:.1f}x ours")


if __name__ == "__main__":
    main()
