"""Time what Python adds: a repeated tiny solve, and an opaque torch field beside a hand-written loop."""

import ctypes
import platform
import timeit

import numpy as np
import peers
import torch

import itoflow


def keep_freed_memory() -> None:
    """glibc returns torch's activations to the system at random, and the page faults can double either side's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        mmap_threshold = -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 32 << 20)


def main() -> None:
    keep_freed_memory()
    tiny = {
        "text": lambda: itoflow.solve("x' = -x; start x = 1", 1, steps=10).final,
        "text with noise": lambda: itoflow.solve("dx = -x*dt + dW; start x = 1", 1, steps=10, paths=10).final,
        "traced": lambda: itoflow.solve(lambda t, x: -x, 1, steps=10, start=1.0).final,
    }
    for name, run in tiny.items():
        print(f"tiny solve, {name}: {min(timeit.repeat(run, number=1000, repeat=5)) * 1e3:.0f} µs")

    weights = [tuple(map(torch.from_numpy, layer)) for layer in peers.mlp_weights(np.float32)]
    field = peers.mlp_field(weights, torch.nn.functional.silu, torch.cat)
    start = torch.from_numpy(peers.start("mlp", np.float32))
    loop = peers.prepare("mlp", "torch", "f32")
    assert loop
    runs = [lambda: itoflow.solve(lambda t, x: field(t, (x,))[0], 1, steps=20, method="heun", start=start), loop]
    ours, theirs = np.min([[timeit.timeit(run, number=1) for run in runs] for _ in range(5)], axis=0)
    print(f"opaque torch field: {ours:.2f} s, {ours / theirs:.2f} times the hand-written loop's")


if __name__ == "__main__":
    main()
