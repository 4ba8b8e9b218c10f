"""Timers, and a race in which they take turns, so that a machine whose speed drifts treats them alike."""

import json
import math
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target" / "release"
R = TypeVar("R")


class Timing(NamedTuple):
    seconds: float
    mean: float  # of the first state, by which contenders are checked against each other


Timer = Callable[[], Timing]


def output(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def reported_mean(*command: object) -> float:
    """Of the first state, at the end, over all swept values."""
    report = json.loads(output(*command, "--json"))
    groups = report.get("sweep", [report])
    return sum(next(iter(group["stats"].values()))["mean"][-1] for group in groups) / len(groups)


def seconds_of(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def best_of_three(run: Callable[[], R], mean: Callable[[R], float]) -> Timer:
    """The mean is worked out off the clock."""

    def timer() -> Timing:
        times: list[float] = []
        while len(times) < 3 and sum(times) < 2:
            began = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - began)
            found = mean(result)
            del result
        return Timing(min(times), found)

    return timer


def command_line(*words: object) -> Timer:
    """The whole process, from its start to the last byte of its output."""
    mean = reported_mean(RELEASE / "itoflow", *(word for word in words if word != "--json"))
    return best_of_three(lambda: output(RELEASE / "itoflow", *words), lambda _: mean)


def library(model: object, settings: Mapping[str, object]) -> Timer:
    """See workloads.rs."""

    def timer() -> Timing:
        lines = output(RELEASE / "examples/workloads", model, *(f"{key}={value}" for key, value in settings.items()))
        return min(Timing(float(seconds), float(mean)) for seconds, mean in map(str.split, lines.splitlines()))

    return timer


def race(ours: Mapping[str, Timer], peers: Mapping[str, Timer], rounds: int, tolerance: float) -> dict[str, float]:
    """Each one's best seconds. All their means must agree with the first's."""
    timers = {**ours, **peers}
    best = dict.fromkeys(timers, math.inf)
    reference = None
    for _ in range(rounds):
        for who, timer in timers.items():
            # One turn is enough for a peer that is far behind another.
            if who in peers and math.inf > best[who] > 3 * min(best[other] for other in peers):
                continue
            seconds, mean = timer()
            reference = mean if reference is None else reference
            if not abs(mean - reference) <= tolerance:
                raise SystemExit(f"{who} has mean {mean}, and {next(iter(ours))} has {reference}")
            best[who] = min(best[who], seconds)
    return best
