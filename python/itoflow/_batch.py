"""Some paths of an opaque run, as the one array that the methods move."""

import math
from typing import NamedTuple

import numpy as np

from . import _native, _progress
from ._arrays import Array, is_tensor, library, to_numpy
from ._functions import OnOneClock
from ._options import Options, has_fixed_steps
from ._reading import Reading, Use


class Description(NamedTuple):
    """What the plan of a run must know of its noise, as `crates/python/src/opaque.rs` reads it."""

    noises: int
    is_additive: bool
    is_stratonovich: bool


def describe(reading: Reading, is_stratonovich: bool) -> Description:
    noises = 0 if reading.diffusion is None else reading.noises or math.prod(reading.start.shape[1:])
    return Description(noises, not isinstance(reading.diffusion, Use), is_stratonovich)


class Part(NamedTuple):
    """Some paths, solved."""

    states: Array
    """Of shape (times, paths, ...)."""
    status: np.ndarray
    steps: float
    """Of them all together."""


class Batch:
    """To the methods, paths that must share their adaptive steps are a single one."""

    def __init__(self, reading: Reading, options: Options) -> None:
        use = reading.drift
        is_adaptive = reading.diffusion is None and not has_fixed_steps(options)
        self.reading = reading
        self.shares_clock = is_adaptive and (use.interacts or not use.takes_times)
        start = reading.start[None] if self.shares_clock else reading.start
        drift = OnOneClock(use.function, use.takes_times) if self.shares_clock else use.function
        diffusion = reading.diffusion.function if isinstance(reading.diffusion, Use) else reading.diffusion
        self.options: Options = {**options, "paths": len(start)}
        self.arrays = library(start, drift, diffusion, reading.noises)
        self.start = self.arrays.array(start)

    def solve(self, description: Description) -> Part:
        with self.arrays.working():
            solved = _native.solve_arrays(description, self.options, self.arrays, self.start)
        states = self._states(solved.states)
        paths = states.shape[1]
        return Part(states, solved.status.repeat(paths // len(self.start)), solved.steps * paths)

    def values(self, times: np.ndarray, saved: list[Array]) -> np.ndarray:
        """From the arrays that the methods saved."""
        return tabulate(self.reading, times, self._states(saved))

    def _states(self, saved: list[Array]) -> Array:
        """In the shape and the precision that the caller gets."""
        states = self.arrays.xp.stack(saved)
        if is_tensor(states):
            states = states.to(self.reading.start.dtype)
        if self.shares_clock:
            states = states[:, 0]
        return states[:, 0] if self.reading.is_flat else states


def solve_part(reading: Reading, options: Options, description: Description) -> Part:
    try:
        return _native.guarded(lambda: Batch(reading, options).solve(description))
    finally:
        _progress.show(None)


def observe(reading: Reading, times: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Of shape (times, paths, observables)."""
    observed = np.empty((*states.shape[:2], len(reading.observers)), states.dtype)
    for column, observer in enumerate(reading.observers.values()):
        for row, t in enumerate(times.tolist()):
            observed[row, :, column] = observer(t, states[row])
    return observed


def tabulate(reading: Reading, times: np.ndarray, states: Array) -> np.ndarray:
    """Each path's states and then its observables, as float64 of shape (times, paths, quantities)."""
    if reading.observers:
        states = np.concatenate([states, observe(reading, times, states)], -1)
    return to_numpy(states).reshape(*states.shape[:2], -1)
