"""Time itoflow beside the peers, and print a table of ratios to the fastest.

Ours includes statistics and, but for Python, parsing and compilation; the peers' excludes compilation.
"""

import argparse
import json
from typing import Any

import numpy as np
import peers
import safetensors.numpy
from timing import RELEASE, ROOT, Timer, best_of_three, command_line, library, output, race, seconds_of
from workloads import MLP, ONNX, WORKLOADS, command_words

import itoflow


def write_mlp() -> None:
    """The peers' network, in our model format and in ONNX."""
    tensors = {}
    for layer, (weight, bias) in enumerate(peers.mlp_weights(np.float32)):
        tensors[f"{2 * layer}.weight"] = weight.T.copy()
        tensors[f"{2 * layer}.bias"] = bias
    about = dict(
        format_version=1, sizes=[3, 128, 128, 128, 2], activation="silu", names=["x", "y"], shift=[0, 0], scale=[1, 1]
    )
    safetensors.numpy.save_file(tensors, ROOT / MLP, {"itoflow": json.dumps(about)})
    (ROOT / ONNX).write_bytes(peers.mlp_onnx())


def first_mean(states: np.ndarray) -> float:
    return float(states[:, 0].mean(dtype=np.float64))


def rust(name: str, dtype: str) -> Timer:
    work = WORKLOADS[name]
    paths, steps, end = peers.SIZES[name]
    spread = {"spread": work.spread.text(paths)} if work.spread else {}
    return library(
        work.model, dict(dtype=dtype, paths=paths, steps=steps, to=end, method=work.method, out="memory", **spread)
    )


def python(name: str, dtype: str, is_traced: bool) -> Timer:
    """The traced function is the very one that the array peers run."""
    work = WORKLOADS[name]
    paths, steps, end = peers.SIZES[name]
    settings: dict[str, Any] = {"model": ROOT / work.model, "paths": paths}
    if work.spread:
        settings["params"] = {work.spread.name: np.linspace(work.spread.low, work.spread.high, paths)}
    if is_traced:
        drift, noise = peers.columns(name, np)
        start = peers.start(name, np.float64)
        if work.spread:
            settings |= {"model": lambda t, x, rho: drift(t, (*x, rho))[:3], "start": start[:, :3]}
        else:
            matrix = noise and (lambda t, x: np.array([noise(x, dw) for dw in np.eye(len(x))]).T)
            settings |= {"model": drift, "start": start, "diffusion": matrix}

    return best_of_three(
        lambda: itoflow.solve(to=end, steps=steps, method=work.method, dtype=dtype, **settings).final, first_mean
    )


def peer(name: str, dtype: str, which: str) -> Timer | None:
    solve = peers.prepare(name, which, dtype)
    if solve is None:
        return None
    solve()
    return best_of_three(solve, first_mean)


def our_timers(name: str, dtype: str) -> dict[str, Timer]:
    words = command_words(name, dtype, peers.SIZES[name].paths)
    timers = {"command": command_line(*words)}
    if WORKLOADS[name].model:
        timers["rust"] = rust(name, dtype)
        timers["text"] = python(name, dtype, is_traced=False)
        timers["traced"] = python(name, dtype, is_traced=True)
    if name == "mlp":
        timers["onnx"] = command_line(*(ONNX if word == MLP else word for word in words))
    return timers


def compare(name: str, dtype: str, chosen: list[str], rounds: int) -> str:
    ours = our_timers(name, dtype)
    theirs = {which: timer for which in chosen if (timer := peer(name, dtype, which))}
    best = race(ours, theirs, rounds, WORKLOADS[name].tolerance)
    paths, steps, _ = peers.SIZES[name]
    ns = {who: seconds / paths / steps * 1e9 for who, seconds in best.items()}
    ranked = sorted((who for who in ns if who not in ours), key=ns.__getitem__)
    cells = [
        f"{ns[who]:.3g} ({ns[ranked[0]] / ns[who]:.1f}x)" if who in ours else ""
        for who in ("command", "rust", "text", "traced")
    ]
    others = ", ".join(f"{who} {ns[who]:.3g}" for who in ranked)
    others += f"; ours from ONNX {ns['onnx']:.3g}" if "onnx" in ours else ""
    return f"| {name} | {dtype} | {' | '.join(cells)} | {WORKLOADS[name].target}x | {others} |"


def adaptive(rounds: int) -> str:
    """Each side's time, at the loosest of our tolerances whose worst and mean errors are no more than heyoka's."""
    paths, _, end = peers.SIZES["lorenz-adaptive"]
    result = ROOT / "target/bench-lorenz.npy"
    command = [RELEASE / "itoflow", "run", "examples/lorenz.sde", "--to", end, "--spread", f"rho=0:21:{paths}"]
    theirs = peers.prepare("lorenz-adaptive", "heyoka", "f64")
    assert theirs
    reference = peers.heyoka_taylor("lorenz-adaptive", np.float64, 1e-15)
    assert reference
    right = reference()[:, :3]

    def errors(states: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(states[:, :3] - right, axis=1)
        return np.array([distances.max(), distances.mean()])

    allowed = errors(theirs())
    for tolerance in np.logspace(-8, -13, 26):
        output(*command, "--tol", tolerance, "--method", "dop853", "--out", result)
        found = errors(np.load(result)[0])
        if all(found <= allowed):
            break
    else:
        raise SystemExit(f"no tolerance reaches heyoka's errors of {allowed}")
    runs = [lambda: output(*command, "--tol", tolerance, "--method", "dop853"), theirs]
    ours, other = np.min([[seconds_of(run) for run in runs] for _ in range(3 * rounds)], axis=0) / paths * 1e9
    notes = f"heyoka {other:.3g} per path; worst errors {found[0]:.1e} (ours, at {tolerance:.0e}) and {allowed[0]:.1e}"
    return f"| lorenz-adaptive | f64 | {ours:.3g} ({other / ours:.1f}x) | | | | 2x | {notes} |"


def higher_order(method: str, rounds: int) -> str:
    model, solve = peers.diffrax_higher_order(method)
    paths, steps, end = peers.SIZES[method]
    command = [RELEASE / "itoflow", "run", model, "--to", end, "--steps", steps, "--paths", paths, "--method", method]
    x = json.loads(output(*command, "--json"))["stats"]["x"]
    theirs = solve()
    if abs(x["mean"][0] - theirs.mean()) > 7 * x["stderr"][0]:
        raise SystemExit(f"{method}: diffrax has mean {theirs.mean()}, and the command has {x['mean'][0]}")
    times = [[seconds_of(lambda: output(*command)), seconds_of(solve)] for _ in range(rounds)]
    ours, other = np.min(times, axis=0) / paths / steps * 1e9
    return f"| {method} | f64 | {ours:.3g} ({other / ours:.0f}x) | | | | 10x | diffrax {other:.3g} |"


def main() -> None:
    names = [*WORKLOADS, "lorenz-adaptive", "milstein", "sra1"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--dtype", nargs="+", choices=["f64", "f32"], default=["f64", "f32"])
    parser.add_argument("--peer", nargs="+", choices=list(peers.PEERS), default=list(peers.PEERS))
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print("Nanoseconds per path and step, and the ratio to the fastest peer.\n")
    print(
        "| Workload | Type | Command | Rust | Python text | Traced | Target | Peers |\n|---|---|---|---|---|---|---|---|"
    )
    write_mlp()
    for name in args.workloads:
        if name not in WORKLOADS:
            print(adaptive(args.rounds) if name == "lorenz-adaptive" else higher_order(name, args.rounds), flush=True)
            continue
        for dtype in ["f32"] if name == "mlp" else args.dtype:
            print(compare(name, dtype, args.peer, args.rounds), flush=True)


if __name__ == "__main__":
    main()
