"""Solving a function as it is, on NumPy arrays or torch tensors."""

import dataclasses
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import is_module, is_tensor, namespace, to_numpy
from ._batch import Description, Part, describe, observe, solve_part
from ._distributed import gather
from ._functions import Problem, takes
from ._opaque_analysis import OpaqueAnalysis
from ._options import Options, count, has_fixed_steps
from ._reading import Reader, Reading
from ._solution import Paths, Solution, Status

_MOST_PARTS = 16
ONLY_COMPILED = {
    "sweep": "solve once for each value, and give it in params",
    "out": "leave it out, and save the result's `states` yourself",
    "device": "leave it out, and give a start that is a tensor on that device",
}
"""Options that an opaque run lacks, and what to do instead."""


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
    description = describe(reading, problem.is_stratonovich)
    if executor is None:
        parts = [solve_part(reading, options, description)]
    else:
        parts = gather(executor, solve_part, [(*share, description) for share in _split(reading, options)])
    return _solution(reading, options, description, _join(reading, parts), time.perf_counter() - began)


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


def _split(reading: Reading, options: Options) -> list[tuple[Reading, Options]]:
    """Paths that need each other, or their places in the batch, stay in one part."""
    reading = dataclasses.replace(reading, observers={})  # they run here, so they need not pickle
    if not all(use.can_be_split for use in reading.uses):
        return [(reading, options)]
    total = len(reading.start)
    size = math.ceil(total / _MOST_PARTS)
    shares: list[tuple[Reading, Options]] = []
    for first in range(0, total, size):
        shares.append((reading.for_paths(slice(first, first + size)), {**options, "first_path": first}))
    return shares


def _join(reading: Reading, parts: list[Part]) -> Part:
    if len(parts) > 1:
        return Part(
            namespace(reading.start).concatenate([part.states for part in parts], 1),
            np.concatenate([part.status for part in parts]),
            sum(part.steps for part in parts),
        )
    (whole,) = parts
    if reading.is_flat:
        # The entries of the only path are handed back as paths, and those that stayed finite are not blamed.
        whole.status[(whole.status == Status.NOT_FINITE) & np.isfinite(to_numpy(whole.states[-1]))] = Status.FINISHED
    return whole


def _solution(reading: Reading, options: Options, description: Description, whole: Part, seconds: float) -> Solution:
    names = reading.names or ["x"]
    totals = Totals(whole.status, round(whole.steps), seconds, [*names, *reading.observers], len(names))
    report = _native.merge_arrays(description, {**options, "paths": len(whole.status)}, totals)
    observed = observe(reading, report.times(), whole.states) if reading.names else None
    paths = Paths(states=whole.states, observables=observed, status=whole.status)
    analysis = OpaqueAnalysis(report, reading, options, description, paths)
    if options.get("streams"):
        analysis.forget_paths()
        return Solution(analysis, None)
    return Solution(analysis, paths)
