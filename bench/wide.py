"""Time every feature through each interface, beside the best of Numba, JAX and SciPy.

Ours includes reading, statistics and, but for Python, compilation; the peers' times exclude their compilation.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import wide_peers
from timing import RELEASE, Timer, best_of_three, command_line, library, output, race, seconds_of
from wide_problems import FOLDER, PROBLEMS, Problem, file

import itoflow

IN_MEMORY = {"one-saved-path", "save-memory"}  # the command has no such job


class Footprint(NamedTuple):
    seconds: float
    megabytes: float  # at the peak


def command_words(problem: Problem) -> list[object]:
    words: list[object] = ["langevin" if problem.model.suffix == ".json" else "run", problem.model]
    for key, value in problem.flags.items():
        words += [f"--{key}"] if value is True else [f"--{key}", value]
    return words


def rust(problem: Problem) -> Timer:
    """Like the command, it takes statistics at every saved time only where the problem asks for them."""
    return library(problem.model, problem.flags | ({} if "json" in problem.flags else {"summaries": 1}))


def python(problem: Problem) -> Timer:
    options: dict[str, Any] = {
        key: value for key, value in problem.flags.items() if key != "json" and value != "memory"
    }
    if "sweep" in options:
        name, values = options["sweep"].split("=")
        low, high, count = values.split(":")
        options["sweep"] = {name: np.linspace(float(low), float(high), int(count))}

    def run() -> itoflow.Solution:
        if problem.model.suffix == ".json":
            return itoflow.langevin(problem.model, **options)
        start: dict[str, Any] = {"start": wide_peers.read_rows(options["start"])} if "start" in options else {}
        return itoflow.solve(problem.model, keep=problem.flags.get("out") == "memory", **options | start)

    def mean(solution: itoflow.Solution) -> float:
        if solution.states is not None:
            return float(solution.final[:, 0].mean())
        return float(solution.stats[solution.names[0]].mean[..., -1].mean())

    return best_of_three(run, mean)


def compilation(problem: Problem) -> float:
    """A whole run of one short step on one tile."""
    flags = {"to": 1e-6, "steps": 1, "paths": 64} | ({"start": file("row.npy")} if "start" in problem.flags else {})
    if "start" in flags:
        np.save(file("row.npy"), wide_peers.read_rows(problem.flags["start"])[:1])
    return library(problem.model, flags)().seconds


def beside_peers(name: str, rounds: int) -> str:
    problem = PROBLEMS[name](1)
    ours = {"rust": rust(problem), "python": python(problem)}
    if name not in IN_MEMORY:
        ours["command"] = command_line(*command_words(problem))
    runs = problem.peers()
    first = {who: seconds_of(run) for who, run in runs.items()}
    peers = {who: best_of_three(run, lambda values: float(np.mean(values))) for who, run in runs.items()}
    best = race(ours, peers, rounds, problem.tolerance)
    fastest = min(peers, key=best.__getitem__)
    cells = [
        f"{best[who]:.3g} ({best[fastest] / best[who]:.1f}x)" if who in ours else ""
        for who in ("rust", "command", "python")
    ]
    compiling = f"{compilation(problem):.2g} | {max(first[fastest] - best[fastest], 0):.1f}"
    others = ", ".join(f"{who} {best[who]:.3g}" for who in sorted(peers, key=best.__getitem__))
    return f"| {name} | {' | '.join(cells)} | {others} | {compiling} |"


def footprint(*command: object) -> Footprint:
    """The command's seconds and its peak megabytes, which a small parent must measure: a child starts at its size."""
    for stale in FOLDER.glob("ours.*"):
        stale.unlink()
    os.sync()  # or the last run's gigabytes would be written out during this one
    probe = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    seconds, megabytes = map(float, output(sys.executable, "-S", "-c", probe, RELEASE / "itoflow", *command).split())
    return Footprint(seconds, megabytes)


def scaling(name: str) -> str:
    words = command_words(PROBLEMS[name](1))
    seconds, megabytes = min(footprint(*words) for _ in range(2))
    alone = footprint(*words, "--threads", 1).seconds
    os.environ["ITOFLOW_BACKEND"] = "portable"
    portable = footprint(*words).seconds
    del os.environ["ITOFLOW_BACKEND"]
    longer, larger = footprint(*command_words(PROBLEMS[name](10)))
    ratios = f"{alone / seconds:.1f} | {portable / seconds:.1f} | {longer / seconds:.1f}"
    return f"| {name} | {seconds:.3g} | {ratios} | {megabytes:.0f} | {larger:.0f} |"


def audits() -> Iterator[str]:
    """No peer does this job, so it is only compared with itself at a tenth of the size."""
    means = 2 * np.random.default_rng(4).standard_normal((8, 64))
    wide = file("wide-mixture.json", json.dumps({"means": means.tolist(), "sd": 0.5}))
    for name, target, samples in [("audit", "four-clusters", 10**5), ("audit-64d", wide, 5000)]:
        words = ["audit", "--target", target, "--samples"]
        seconds, megabytes = footprint(*words, samples)
        longer, larger = footprint(*words, 10 * samples)
        yield f"| {name} | {seconds:.3g} | | | {longer / seconds:.1f} | {megabytes:.0f} | {larger:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--scaling", action="store_true", help="threads, the portable back end and ten times the size")
    args = parser.parse_args()
    if args.scaling:
        print("| Problem | Seconds | One thread | Portable | Ten times the job | MB | MB then |\n|" + "---|" * 7)
    else:
        print("| Problem | Rust | Command | Python | Peers | Our compilation | The fastest peer's |\n|" + "---|" * 7)
    for name in args.problems:
        if args.scaling and name in IN_MEMORY:
            continue
        print(scaling(name) if args.scaling else beside_peers(name, args.rounds), flush=True)
    if args.scaling and len(args.problems) == len(PROBLEMS):
        print(*audits(), sep="\n")


if __name__ == "__main__":
    main()
