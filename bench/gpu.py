"""Check that a GPU gives the CPU's bits, then time it beside the peers. It needs no network and no Rust.

It needs NumPy, a built `itoflow` and NVRTC. A peer whose package is missing, or sees no GPU, is reported as skipped.
"""

import argparse
import importlib.util
import json
import os
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import peers
from timing import ROOT, output, reported_mean
from workloads import WORKLOADS, command_words

DTYPES = ("f64", "f32")
PACKAGES = {"jax": "jax", "diffrax": "diffrax", "torch": "torch", "by hand": "cupy"}
FEATURES = [
    "run examples/lorenz.sde --to 2 --tol 1e-5 --spread rho=0:28:5000 --save 1,2",
    "run examples/gbm.sde --to 1 --steps 50 --method milstein --paths 5000 --save every:10",
    "run examples/heston.sde --to 1 --steps 50 --paths 3e6",
]


def conformance_runs() -> Iterator[list[str]]:
    for dtype in DTYPES:
        yield from ([*words.split(), "--dtype", dtype] for words in FEATURES)
        for example in sorted((ROOT / "examples").glob("*.sde")):
            yield ["run", str(example), "--to", "1", "--steps", "200", "--paths", "5000", "--dtype", dtype]


def check_conformance(binary: Path, device: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "paths.npy"

        def result(words: list[str], where: str) -> object:
            statistics = json.loads(output(binary, *words, "--device", where, "--json"))["stats"]
            output(binary, *words, "--device", where, "--out", file)
            return statistics, np.nan_to_num(np.load(file)).tobytes()

        for words in conformance_runs():
            if result(words, device) != result(words, "cpu"):
                raise SystemExit(f"the bits differ from the CPU's: itoflow {' '.join(words)}")
            print("same bits:", *words, flush=True)


def by_hand_source(name: str, dtype: str) -> str:
    five = str(peers.FIVE.tolist()).replace("[", "{").replace("]", "}")
    states = {"ou": 1, "lorenz": 4}.get(name, 2)
    macros = {"F": "double" if dtype == "f64" else "float", name.upper(): 1, "STATES": states, "FIVE": five}
    defines = "".join(f"#define {key} {value}\n" for key, value in macros.items())
    return defines + (ROOT / "bench/by_hand.cu").read_text()


def by_hand(name: str, dtype: str) -> peers.Run:
    import cupy

    real = np.float64 if dtype == "f64" else np.float32
    paths, steps, end = peers.SIZES[name]
    kernel = cupy.RawKernel(by_hand_source(name, dtype), "simulate")
    start = cupy.asarray(peers.start(name, real).T.copy())
    out = cupy.empty(paths, real)

    def run() -> np.ndarray:
        kernel((-(-paths // 128),), (128,), (start, out, np.int64(paths), np.int32(steps), real(end / steps)))
        return np.array([[float(out.mean())]])

    return run


def is_ready(peer: str, device: str) -> bool:
    if not importlib.util.find_spec(PACKAGES[peer]):
        return False
    if peer == "torch":
        import torch

        if device == "cuda" and not torch.cuda.is_available():
            return False
        torch.set_default_device(device)
        return True
    if peer == "by hand":
        return device == "cuda"
    import jax

    return device == "cpu" or jax.default_backend() == "gpu"


def compare(binary: Path, device: str, name: str, dtype: str, paths: int, ready: list[str]) -> str:
    def seconds(count: int) -> float:
        command = [binary, *command_words(name, dtype, count), "--device", device]
        return min(timeit.repeat(lambda: output(*command), number=1, repeat=3))

    peers.SIZES[name] = peers.SIZES[name]._replace(paths=paths)
    reference = reported_mean(binary, *command_words(name, dtype, paths), "--device", device)
    cells = [f"{seconds(paths):.3f}", f"{seconds(256):.3f}"]
    for peer in PACKAGES:
        run = None
        if peer in ready:
            run = by_hand(name, dtype) if peer == "by hand" else peers.prepare(name, peer, dtype)
        if run is None:
            cells.append("skipped")
            continue
        mean = run()[:, 0].mean(dtype=np.float64)
        if not abs(mean - reference) <= WORKLOADS[name].tolerance:
            raise SystemExit(f"{name} {dtype}: {peer} has mean {mean}, and the command has {reference}")
        cells.append(f"{min(timeit.repeat(run, number=1, repeat=3)):.3f}")
    return f"| {name} | {dtype} | {' | '.join(cells)} |"


def main() -> None:
    names = [name for name, work in WORKLOADS.items() if work.model]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/itoflow")
    parser.add_argument("--paths", type=float, default=1e7)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu only rehearses this script")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    device = arguments.device
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX would leave the others no memory
    check_conformance(binary, device)
    ready = [peer for peer in PACKAGES if is_ready(peer, device)]
    print(f"\nSeconds on {device}. Ours include the start-up and compilation beside them; the peers' do not.\n")
    print(f"| Workload | Type | Command | Start-up | {' | '.join(PACKAGES)} |\n{'|---' * (4 + len(PACKAGES))}|")
    for name in arguments.workloads:
        for dtype in DTYPES:
            print(compare(binary, device, name, dtype, int(arguments.paths), ready), flush=True)


if __name__ == "__main__":
    main()
