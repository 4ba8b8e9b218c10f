"""Solving a batched callable as it is."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _native, _progress
from ._arrays import Array, library
from ._display import Record
from ._distributed import gather
from ._model import Options
from ._solution import Solution, Status

_MOST_PARTS = 16


class Opaque(NamedTuple):
    drift: Callable[..., Array]
    diffusion: Any
    noises: int | None
    is_stratonovich: bool


def _solve_batch(field: Opaque, start: Array, options: Options) -> tuple[Any, ...]:
    noises = 0 if field.diffusion is None else field.noises or math.prod(start.shape[1:])
    arrays = library(start, field.drift, field.diffusion, field.noises)
    options = {**options, "paths": len(start), **({"f32": True} if start.dtype.itemsize < 8 else {})}
    try:
        with arrays.working():
            method, times, states, steps, nfe, outcomes = _native.solve_arrays(
                arrays, start, options, noises, not callable(field.diffusion), field.is_stratonovich
            )
    finally:
        _progress.show(None)
    stacked = arrays.xp.stack(states)
    status = np.frombuffer(outcomes, np.uint8).copy() if outcomes else np.zeros(len(start), np.uint8)
    if getattr(stacked, "is_meta", False) is False:
        is_finite = np.array(arrays.xp.isfinite(states[-1]).reshape(len(start), -1).all(1).tolist())
        status[~is_finite & (status == Status.FINISHED)] = Status.NOT_FINITE
    return method, times, stacked, steps * len(start), nfe * len(start), status


def solve_opaque(field: Opaque, start: Array, options: Options, executor: Any) -> Solution:
    began = time.perf_counter()
    if start.ndim == 0 or 0 in start.shape:
        raise ValueError(
            f"start has shape {tuple(start.shape)}\nhelp: give one entry for each path along the first axis"
        )
    paths = options.get("paths", len(start))
    if len(start) not in (1, paths) or paths == 0:
        raise ValueError(
            f"there are {len(start)} starting rows for {paths} paths\nhelp: give one for each path, or one for all"
        )
    if start.dtype.itemsize < 4 and not options.keys() & {"steps", "dt", "grid"}:
        raise ValueError(f"{start.dtype} is too coarse for adaptive steps\nhelp: give steps, or start from float32")
    xp = library(start, field.drift).xp
    start = xp.broadcast_to(start, (paths, *start.shape[1:]))
    if executor is None:
        parts = [_solve_batch(field, start, options)]
    else:
        size = -(-paths // _MOST_PARTS)
        parts = gather(
            executor,
            _solve_batch,
            [(field, start[k : k + size] + 0, {**options, "first_path": k}) for k in range(0, paths, size)],
        )
    methods, times, states, steps, nfe, statuses = zip(*parts)
    status = np.concatenate(statuses)
    failed = np.flatnonzero(status)
    messages = [
        f"{len(failed)} of {paths} paths failed; path {k} ended as {Status(status[k]).name}\nhelp: call the field on its states, or take more steps"
        for k in failed[:1]
    ]
    solution = Solution(None, (states[0] if executor is None else xp.concatenate(states, 1), None, status))
    solution._facts = Record(
        method=methods[0],
        times=times[0],
        steps=sum(steps) / paths,
        nfe=sum(nfe) / paths,
        names=["x"],
        failed=len(failed),
        warnings=messages,
        seconds=time.perf_counter() - began,
    )
    return solution
