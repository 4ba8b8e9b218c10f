"""Solving a function as it is, on NumPy arrays or torch tensors."""

import dataclasses
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native, _progress
from ._arrays import Array, is_module, is_tensor, library, namespace, to_numpy
from ._distributed import gather
from ._functions import OnOneClock, Problem, takes
from ._options import Options, count, has_fixed_steps
from ._reading import Reader, Reading, Use
from ._solution import Paths, Solution, Status

_MOST_PARTS = 16
ONLY_COMPILED = {
    "sweep": "solve once for each value, and give it in params",
    "out": "leave it out, and save the result's `states` yourself",
    "device": "leave it out, and give a start that is a tensor on that device",
}
"""Options that an opaque run lacks, and what to do instead."""


class Description(NamedTuple):
    """What the plan of a run must know of its noise."""

    noises: int
    is_additive: bool
    is_stratonovich: bool


class Part(NamedTuple):
    """Some paths, solved."""

    states: Array
    status: np.ndarray
    steps: float
    """Of them all together."""


class Totals(NamedTuple):
    """What a run's report is made from, as `crates/python/src/opaque.rs` reads it."""

    status: np.ndarray
    steps: int
    seconds: float
    names: list[str]
    states: int


def solve_opaque(
    problem: Problem, params: Mapping[str, Any], noises: int | None, form: bool | str, options: Options, executor: Any
) -> Solution:
    began = time.perf_counter()
    _check(problem, params, form, options)
    if method := only_method(problem):
        options.setdefault("method", method)
    reader = Reader(problem, params, noises and count(noises, "noises"), form, options, executor is not None)
    reading: Reading = _native.guarded(reader.read)
    if reading.start.dtype.itemsize < 4 and not has_fixed_steps(options):
        raise ValueError(
            f"{reading.start.dtype} is too coarse for adaptive steps\nhelp: give steps, or start from float32"
        )
    if reading.observers and reading.names is None:
        raise ValueError("observe goes with a NumPy start of (paths, states)\nhelp: compute it from `states`")
    options["is_single"] = reading.start.dtype.itemsize < 8
    description = _describe(reading, problem.is_stratonovich)
    if executor is None:
        parts = [_solve_part(reading, options, description)]
    else:
        parts = gather(executor, _solve_part, [(*share, description) for share in _split(reading, options)])
    solution = _solution(reading, options, description, parts, began)
    if options.get("streams"):
        solution._forget_paths()
    return solution


def _check(problem: Problem, params: Mapping[str, Any], form: bool | str, options: Options) -> None:
    if isinstance(form, str) and form not in ("path", "batch"):
        raise ValueError(f"opaque is {form!r}\nhelp: use True, 'path' or 'batch'")
    for name, remedy in ONLY_COMPILED.items():
        if options.get(name):
            raise ValueError(f"{name} is not for an opaque field\nhelp: {remedy}")
    if problem.start is None or (is_module(problem.model) and not is_tensor(problem.start)):
        raise ValueError("an opaque field needs a start\nhelp: pass start= with an array, or a tensor for torch")
    functions = list(filter(callable, [problem.model, problem.diffusion, *problem.observe.values()]))
    for name in params:
        if not any(takes(function, name) for function in functions):
            raise ValueError(f"no function takes the parameter {name!r}\nhelp: write def f(t, x, {name})")


def only_method(problem: Problem) -> str | None:
    """The others need the derivatives of a diffusion that is not constant."""
    if not callable(problem.diffusion):
        return None
    return "heun" if problem.is_stratonovich else "euler"


def _describe(reading: Reading, is_stratonovich: bool) -> Description:
    noises = 0 if reading.diffusion is None else reading.noises or math.prod(reading.start.shape[1:])
    return Description(noises, not isinstance(reading.diffusion, Use), is_stratonovich)


def _split(reading: Reading, options: Options) -> list[tuple[Reading, Options]]:
    """Paths that need each other, or their places in the batch, stay in one part."""
    if not all(use.can_be_split for use in (reading.drift, reading.diffusion) if isinstance(use, Use)):
        return [(reading, options)]
    total = len(reading.start)
    size = math.ceil(total / _MOST_PARTS)
    shares: list[tuple[Reading, Options]] = []
    for first in range(0, total, size):
        paths = slice(first, first + size)
        diffusion = reading.diffusion
        if isinstance(diffusion, Use):
            diffusion = Use(diffusion.function.for_paths(paths))
        elif np.ndim(diffusion) == reading.start.ndim + bool(reading.noises) and len(diffusion) == total:
            diffusion = diffusion[paths]
        share = dataclasses.replace(
            reading,
            start=reading.start[paths] + 0,  # a pickled view of a tensor would carry all the paths
            drift=reading.drift._replace(function=reading.drift.function.for_paths(paths)),
            diffusion=diffusion,
            observers={},
        )
        shares.append((share, {**options, "first_path": first}))
    return shares


def _solve_part(reading: Reading, options: Options, description: Description) -> Part:
    try:
        return _native.guarded(_run, reading, options, description)
    finally:
        _progress.show(None)


def _run(reading: Reading, options: Options, description: Description) -> Part:
    use = reading.drift
    paths = len(reading.start)
    is_adaptive = reading.diffusion is None and not has_fixed_steps(options)
    shares_clock = is_adaptive and (use.interacts or not use.takes_times)
    start = reading.start[None] if shares_clock else reading.start
    drift = OnOneClock(use.function, use.takes_times) if shares_clock else use.function
    diffusion = reading.diffusion.function if isinstance(reading.diffusion, Use) else reading.diffusion

    arrays = library(start, drift, diffusion, reading.noises)
    with arrays.working():
        batch = _native.solve_arrays(description, {**options, "paths": len(start)}, arrays, arrays.array(start))
    states = arrays.xp.stack(batch.states)
    if is_tensor(states):
        states = states.to(start.dtype)
    if shares_clock:
        return Part(states[:, 0], batch.status.repeat(paths), batch.steps * paths)
    return Part(states, batch.status, batch.steps * paths)


def _observe(reading: Reading, times: np.ndarray, states: np.ndarray) -> np.ndarray:
    observed = np.empty((*states.shape[:2], len(reading.observers)), states.dtype)
    for column, observer in enumerate(reading.observers.values()):
        for row, t in enumerate(times.tolist()):
            observed[row, :, column] = observer(t, states[row])
    return observed


def _join(reading: Reading, parts: list[Part]) -> Part:
    if len(parts) > 1:
        return Part(
            namespace(reading.start).concatenate([part.states for part in parts], 1),
            np.concatenate([part.status for part in parts]),
            sum(part.steps for part in parts),
        )
    if not reading.is_flat:
        return parts[0]
    # The entries of the only path are handed back as paths, and those that stayed finite are not blamed.
    states = parts[0].states[:, 0]
    status = parts[0].status.repeat(states.shape[1])
    status[(status == Status.NOT_FINITE) & np.isfinite(to_numpy(states[-1]))] = Status.FINISHED
    return Part(states, status, parts[0].steps * len(status))


def _solution(
    reading: Reading, options: Options, description: Description, parts: list[Part], began: float
) -> Solution:
    whole = _join(reading, parts)
    names = reading.names or ["x"]
    seconds = time.perf_counter() - began
    totals = Totals(whole.status, round(whole.steps), seconds, [*names, *reading.observers], len(names))
    report = _native.merge_arrays(description, {**options, "paths": len(whole.status)}, totals)
    observed = _observe(reading, report.times(), whole.states) if reading.names else None
    return Solution(report, Paths(states=whole.states, observables=observed, status=whole.status))
