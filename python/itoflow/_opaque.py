"""Solving a function as it is, on NumPy arrays or torch tensors."""

import dataclasses
import math
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native, _progress
from ._arrays import Array, has_values, is_module, is_tensor, library, namespace
from ._display import Record
from ._distributed import gather
from ._functions import OnOneClock, Problem, takes
from ._options import Options, count, has_fixed_steps
from ._reading import Ambiguous, Reader, Reading, Use
from ._solution import Paths, Solution, Status

_MOST_PARTS = 16
_ONLY_COMPILED = ("sweep", "out", "device")


class Part(NamedTuple):
    """Some paths, solved. The steps and evaluations are their totals."""

    method: str
    times: list[float]
    states: Array
    steps: float
    nfe: float
    status: np.ndarray


def solve_opaque(
    problem: Problem, params: Mapping[str, Any], noises: int | None, form: bool | str, options: Options, executor: Any
) -> Solution:
    began = time.perf_counter()
    _check(problem, params, form, options)
    if method := _only_method(problem):
        options.setdefault("method", method)
    reader = Reader(problem, params, noises and count(noises, "noises"), form, options, executor is not None)
    reading: Reading = _native.guarded(reader.read)
    if reading.start.dtype.itemsize < 4 and not has_fixed_steps(options):
        raise ValueError(
            f"{reading.start.dtype} is too coarse for adaptive steps\nhelp: give steps, or start from float32"
        )
    if reading.observers and reading.names is None:
        raise ValueError("observe goes with a NumPy start of (paths, states)\nhelp: compute it from `states`")
    if executor is None:
        parts = [_solve_part(reading, options, problem.is_stratonovich)]
    else:
        tasks = [(*share, problem.is_stratonovich) for share in _split(reading, options)]
        parts = gather(executor, _solve_part, tasks)
    solution = _solution(reading, parts, began)
    if options.get("streams"):
        solution._forget_paths()
    return solution


def _check(problem: Problem, params: Mapping[str, Any], form: bool | str, options: Options) -> None:
    if isinstance(form, str) and form not in ("path", "batch"):
        raise ValueError(f"opaque is {form!r}\nhelp: use True, 'path' or 'batch'")
    for name in _ONLY_COMPILED:
        if options.get(name):
            raise ValueError(
                f"{name} is not for an opaque field\nhelp: leave it out; the states stay on the start's device"
            )
    if problem.start is None or (is_module(problem.model) and not is_tensor(problem.start)):
        raise ValueError("an opaque field needs a start\nhelp: pass start= with an array, or a tensor for torch")
    functions = list(filter(callable, [problem.model, problem.diffusion, *problem.observe.values()]))
    for name in params:
        if not any(takes(function, name) for function in functions):
            raise ValueError(f"no function takes the parameter {name!r}\nhelp: write def f(t, x, {name})")


def _only_method(problem: Problem) -> str | None:
    """The others need the derivatives of a diffusion that is not constant."""
    if not callable(problem.diffusion):
        return None
    return "heun" if problem.is_stratonovich else "euler"


def amend_advice(error: Exception, problem: Problem, options: Options) -> None:
    """A tracing error recommends an opaque run. This makes that advice one that works for this run."""
    if any(options.get(name) for name in _ONLY_COMPILED):
        withdraw_advice(error)
        return
    needs = ['opaque="path"' if _could_be_misread(problem, options) else "opaque=True"]
    if problem.diffusion is not None and not has_fixed_steps(options):
        needs.append("steps=")
    if (method := _only_method(problem)) and options.get("method", method) != method:
        needs.append(f"method={method!r}")
    error.args = (str(error).replace("opaque=True", " and ".join(needs)),)


def _could_be_misread(problem: Problem, options: Options) -> bool:
    """Whether the trials would fail to see that the functions are written for one path."""
    try:
        reading = Reader(problem, options.get("params", {}), None, True, options, will_split=False).read()
    except Exception as error:
        return isinstance(error, Ambiguous)
    # A 1-D start is taken for paths, each with one value of a parameter or one draw of the noise.
    return reading.start.ndim == 1 and bool(reading.drift.function.per_path or reading.diffusion is not None)


def withdraw_advice(error: Exception) -> None:
    """For a run that cannot be opaque."""
    error.args = (re.sub(r"[,;]? or [^,;\n]*opaque=True.*", "", str(error)),)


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


def _solve_part(reading: Reading, options: Options, is_stratonovich: bool) -> Part:
    try:
        return _native.guarded(_run, reading, options, is_stratonovich)
    finally:
        _progress.show(None)


def _run(reading: Reading, options: Options, is_stratonovich: bool) -> Part:
    use = reading.drift
    paths = len(reading.start)
    is_adaptive = reading.diffusion is None and not has_fixed_steps(options)
    shares_clock = is_adaptive and (use.interacts or not use.takes_times)
    start = reading.start[None] if shares_clock else reading.start
    drift = OnOneClock(use.function, use.takes_times) if shares_clock else use.function
    diffusion = reading.diffusion.function if isinstance(reading.diffusion, Use) else reading.diffusion
    noises = 0 if diffusion is None else reading.noises or math.prod(start.shape[1:])
    options = {**options, "paths": len(start), "is_single": start.dtype.itemsize < 8}

    arrays = library(start, drift, diffusion, reading.noises)
    with arrays.working():
        is_additive = not callable(diffusion)
        batch = _native.solve_arrays(arrays, arrays.array(start), options, noises, is_additive, is_stratonovich)
    states = arrays.xp.stack(batch.states)
    if is_tensor(states):
        states = states.to(start.dtype)
    status = np.full(paths, Status.FINISHED, np.uint8)
    if batch.outcomes:
        status[:] = np.frombuffer(batch.outcomes, np.uint8)
    if shares_clock:
        states = states[:, 0]
    return Part(batch.method, batch.times, states, batch.steps * paths, batch.nfe * paths, status)


def _observe(reading: Reading, times: list[float], states: np.ndarray) -> np.ndarray:
    observed = np.empty((*states.shape[:2], len(reading.observers)), states.dtype)
    for column, observer in enumerate(reading.observers.values()):
        for row, t in enumerate(times):
            observed[row, :, column] = observer(t, states[row])
    return observed


def _solution(reading: Reading, parts: list[Part], began: float) -> Solution:
    """Finds the failures, and makes up for the report that a compiled run has."""
    xp = namespace(reading.start)
    paths = len(reading.start)
    states = xp.concatenate([part.states for part in parts], 1) if len(parts) > 1 else parts[0].states
    status = np.concatenate([part.status for part in parts])
    observed = _observe(reading, parts[0].times, states) if reading.names else None
    if reading.is_flat:
        states = states[:, 0]
        status = status.repeat(states.shape[1])
    if has_values(states):
        is_finite = np.array(xp.isfinite(states[-1]).reshape(len(status), -1).all(1).tolist())
        status[~is_finite & (status == Status.FINISHED)] = Status.NOT_FINITE
    failed = np.flatnonzero(status)
    messages = [
        f"{len(failed)} of {len(status)} paths failed; path {first} ended as {Status(status[first]).name}\n"
        "help: call the field on its states, or take more steps"
        for first in failed[:1]
    ]
    solution = Solution(None, Paths(states=states, observables=observed, status=status))
    solution._facts = Record(
        method=parts[0].method,
        times=parts[0].times,
        steps=sum(part.steps for part in parts) / paths,
        nfe=sum(part.nfe for part in parts) / paths,
        names=[*(reading.names or ["x"]), *reading.observers],
        states=len(reading.names) if reading.names else None,
        failed=len(failed),
        warnings=messages,
        seconds=time.perf_counter() - began,
    )
    return solution
