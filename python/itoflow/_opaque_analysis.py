"""The statistics of an opaque run, and their errors, for which its functions are called again.

A function cannot be copied with all that it uses. So paths are first solved again, to see that it is still the same.
"""

import contextlib
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import _native, _progress
from ._arrays import Array, has_values, snapshot, to_numpy
from ._batch import Batch, Description, solve_part, tabulate
from ._options import Options, span, state_names
from ._probing import Probe, are_close
from ._reading import Reading
from ._solution import Analysis, Estimate, Paths

_REPLAYED_SHARE = 1 / 32
_FEWEST_REPLAYED = 2
_MOST_REPLAYED = 64

_COARSE = "half precision rounds inside the function, where that cannot be measured\nhelp: start from float32"
_CHANGED = (
    "the function no longer gives the same paths\n"
    "help: read the error before you change anything that the function uses, and draw no random numbers in it"
)
_DEPENDENT = (
    "the paths act on each other, so they are not independent samples\n"
    "help: solve with several seeds, and compare their means"
)


class Found(NamedTuple):
    """The values of a run, as `crates/python/src/opaque.rs` reads them."""

    values: np.ndarray
    names: list[str]
    states: int
    is_divisible: bool


class OpaqueAnalysis(Analysis):
    """It has its own copy of the inputs and of the final states, but shares the other states with the solution."""

    def __init__(
        self, report: _native.Report, reading: Reading, options: Options, description: Description, paths: Paths
    ) -> None:
        self.report = report
        self.has_names = reading.names is not None
        self._reading = reading.snapshot()
        self._options: Options = snapshot(options)
        self._description = description
        self._paths: Paths | None = paths
        self._final = snapshot(paths["states"][-1])
        self._statistics: np.ndarray | None = None

    def forget_paths(self) -> None:
        self._statistics = self.statistics()
        self._paths = None

    def statistics(self) -> np.ndarray:
        if self._paths is None:
            assert self._statistics is not None
            return self._statistics
        values = self._paths["states"]
        if self.has_names:
            values = np.concatenate([values, self._paths["observables"]], -1)
        rows = np.moveaxis(to_numpy(values), 1, -1)
        return _native.summarise(rows.reshape(-1, rows.shape[-1])).reshape(*rows.shape[:-1], -1)

    def printed(self) -> Estimate | None:
        """An image's table would have a row for each pixel."""
        return self.estimate if self._final.ndim <= 2 and has_values(self._final) else None

    @cached_property
    def estimate(self) -> Estimate:
        if self._final.dtype.itemsize < 4:
            return _withheld(_COARSE)
        if not has_values(self._final):
            return _withheld("the tensors have no values\nhelp: solve on another device than meta")
        try:
            return _native.guarded(self._estimate)
        except Exception as error:  # the function's own, which must not keep a result from being printed or stored
            return _withheld(f"calling the function again raised {error!r}\nhelp: make it work on shorter steps too")
        finally:
            _progress.show(None)

    def _estimate(self) -> Estimate:
        whole = Batch(self._reading, self._options)
        with whole.arrays.working():
            is_divisible = not whole.shares_clock and self._last_paths_repeat()
            states = self._confirmed_states(whole, is_divisible)
            if states is None:
                return _withheld(_CHANGED)
            if self._description.noises and not is_divisible and self._paths_interact():
                return _withheld(_DEPENDENT)

            def batch_of(rows: list[int]) -> Batch:
                reading = self._reading.for_paths(rows) if is_divisible else self._reading
                return Batch(reading, self._options)

            names = self._reading.names or state_names(math.prod(states.shape[2:]))
            values = tabulate(self._reading, self.report.times(), states)
            found = Found(values, [*names, *self._reading.observers], len(names), is_divisible)
            return Estimate.of(_native.array_errors(self._description, whole.options, self.report, found, batch_of))

    def _confirmed_states(self, whole: Batch, some_paths_repeat: bool) -> Array | None:
        """The run's states, as kept or else from solving again. None if the function now gives others."""
        if some_paths_repeat and self._paths and self._ends_as_before(self._paths["states"]):
            return self._paths["states"]
        states = whole.solve(self._description).states
        return states if self._ends_as_before(states) else None

    def _last_paths_repeat(self) -> bool:
        """Whether a few paths come out the same without the others, and in other places of a batch."""
        paths = len(self._reading.start)
        first = paths - min(max(round(paths * _REPLAYED_SHARE), _FEWEST_REPLAYED), _MOST_REPLAYED)
        if first > 0 and not any(use.interacts for use in self._reading.uses):
            few = self._reading.for_paths(slice(first, paths))
            with contextlib.suppress(Exception):  # the function may hold an array with a row for each path
                part = solve_part(few, {**self._options, "first_path": first}, self._description)
                return self._ends_as_before(part.states, first)
        return False

    def _paths_interact(self) -> bool:
        probe = Probe(self._reading.start, span(self._options))
        axis = 1 if self._reading.is_flat else 0
        return len(self._final) > 1 and not all(probe.keeps_apart(use.function, axis) for use in self._reading.uses)

    def _ends_as_before(self, states: Array, first_path: int = 0) -> bool:
        return are_close(to_numpy(states[-1]), to_numpy(self._final[first_path:]), like=self._final)


def _withheld(why: str) -> Estimate:
    return Estimate(None, [f"no error is given: {why}"])
