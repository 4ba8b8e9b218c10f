"""Finds out, by trial calls, how a function treats the rows of a batch.

A trial can show that rows interact, but cannot prove that they never do. So the trials spread over the run's span,
over both signs and over six orders of magnitude.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, WrongShape, library, namespace, to_numpy
from ._functions import Batched
from ._options import Span

_ROUNDINGS = 1000
"""How far apart two ways of computing one value may be."""


class Trial(NamedTuple):
    t: float
    x: np.ndarray
    other: np.ndarray
    """Other states of the same shape."""


@dataclasses.dataclass(frozen=True)
class Probe:
    """Trial calls near some rows of a start."""

    start: Array
    span: Span
    paths: list[int] | None = None
    """The rows that are tried, if not all."""

    def of_another_size(self, about: int = 7) -> "Probe":
        """With a number of rows that no axis of the start has, so that no shape fits by chance."""
        least = max(3, min(len(self.start), about))
        size = next(size for size in itertools.count(least) if size not in self.start.shape)
        paths = np.linspace(0, len(self.start) - 1, size).astype(int).tolist()
        return Probe(self.start, self.span, paths)

    def error(self, function: Batched, with_times: bool = False) -> Exception | None:
        """What the function raises at the start, given one time or a time for each row."""
        rows = self._rows()
        try:
            self._call(function, self._times(self.span.start, 0.0) if with_times else self.span.start, rows)
        except Exception as error:
            return error
        return None

    def takes_rows_for_numbers(self, function: Batched) -> bool:
        """Whether a function runs on a batch only because each row has one state, as `if x[0] > 0` does."""
        if self.start.shape[1:] != (1,):
            return False
        twice = Probe(namespace(self.start).tile(self.start, (1, 2)), self.span, self.paths)
        error = twice.error(dataclasses.replace(function, shape=(2, *function.shape[1:])))
        return error is not None and not isinstance(error, WrongShape)

    def agree(self, first: Batched, second: Batched, with_times: bool = False) -> bool:
        def holds(trial: Trial) -> bool:
            t = self._times(trial.t, 0.5) if with_times else trial.t
            right = self._call(second, t, trial.x)
            try:
                return self._are_close(self._call(first, t, trial.x), right)
            except Exception:
                return False

        return self._always(holds)

    def is_repeatable(self, function: Batched) -> bool:
        return self._always(lambda trial: _are_same(*(self._call(function, trial.t, trial.x) for _ in range(2))))

    def keeps_apart(self, function: Batched, axis: int) -> bool:
        """Whether the result at each place along an axis depends on the states at that place alone."""
        rng = np.random.default_rng(0)

        def holds(trial: Trial) -> bool:
            before = self._call(function, trial.t, trial.x)
            is_in_half = rng.permutation(trial.x.shape[axis]) % 2 == 0
            for is_kept in (is_in_half, ~is_in_half):
                mixed = np.where(is_kept, trial.x.swapaxes(axis, -1), trial.other.swapaxes(axis, -1))
                after = self._call(function, trial.t, mixed.swapaxes(axis, -1))
                if not _are_same(before.compress(is_kept, axis), after.compress(is_kept, axis)):
                    return False
            return True

        return self._always(holds)

    def ignores_order(self, function: Batched) -> bool:
        """Whether reordering the rows only reorders the result."""
        paths = self.paths or list(range(len(self.start)))
        order = [1, 0, *range(2, len(paths))] if len(paths) > 1 else [0]
        orders = [order, np.roll(range(len(paths)), 1).tolist()]  # together these make every order

        def holds(trial: Trial) -> bool:
            before = self._call(function, trial.t, trial.x)
            for order in orders:
                reordered = Probe(self.start, self.span, [paths[k] for k in order])
                if not self._are_close(reordered._call(function, trial.t, trial.x[order]), before[order]):
                    return False
            return True

        return self._always(holds)

    def is_elementwise(self, function: Batched) -> bool:
        """Whether a function of a 1-D start also takes a stack of such starts, which one that picks out states cannot."""

        def holds(trial: Trial) -> bool:
            starts = [trial.x, trial.other, trial.x, trial.other][: 4 if len(trial.x) == 3 else 3]
            right = np.stack([self._call(function, trial.t, each) for each in starts])
            stacked = dataclasses.replace(function, shape=right.shape[1:])
            try:
                return self._are_close(self._call(stacked, trial.t, np.stack(starts)), right)
            except Exception:
                return False

        return self._always(holds)

    def _rows(self) -> np.ndarray:
        return to_numpy(self.start if self.paths is None else self.start[self.paths])

    def _length(self) -> float:
        return 0.0 if self.span.end is None else self.span.end - self.span.start

    def _times(self, t: float, spread: float) -> np.ndarray:
        """One for each row, from `t` back toward the start of the span."""
        rows = len(self.paths or self.start)
        times = t - np.linspace(0, spread, rows) * (t - self.span.start)
        return times.reshape(rows, *[1] * (self.start.ndim - 1))

    def _trials(self) -> Iterator[Trial]:
        rng = np.random.default_rng(0)
        rows = self._rows()
        size = np.abs(rows) + 1

        def of_mixed_sizes() -> np.ndarray:
            exponents = rng.permutation(np.linspace(-3, 3, len(rows))).reshape(-1, *[1] * (rows.ndim - 1))
            return size * rng.normal(size=rows.shape) * 10**exponents

        draws: list[Callable[[], np.ndarray]] = [
            lambda: rows + 1e-2 * np.where(rows == 0, 1, -rows) * rng.random(rows.shape),
            lambda: size * rng.random(rows.shape),
            of_mixed_sizes,
            lambda: rows + size * rng.normal(size=rows.shape),
            lambda: 3 * size * rng.normal(size=rows.shape),
            of_mixed_sizes,
        ]
        for fraction, draw in zip((0.0, 0.23, 0.41, 0.62, 0.83, 1.0), draws):
            yield Trial(self.span.start + fraction * self._length(), draw(), draw())

    def _always(self, holds: Callable[[Trial], bool]) -> bool:
        """Whether something holds in every trial that the function accepts, of which there must be one."""
        was_tried = False
        for trial in self._trials():
            with contextlib.suppress(Exception):  # a trial may lie outside the function's domain
                if not holds(trial):
                    return False
                was_tried = True
        return was_tried

    def _call(self, function: Batched, t: Any, x: np.ndarray) -> np.ndarray:
        if self.paths is not None:
            function = function.for_paths(self.paths)
        with np.errstate(all="ignore"):
            arrays = library(self.start, function)
            with arrays.working():
                return to_numpy(arrays.call(function, t, arrays.array(x), (len(x), *function.shape), function.what))

    def _are_close(self, a: np.ndarray, b: np.ndarray) -> bool:
        return are_close(a, b, like=self.start)


def are_close(a: np.ndarray, b: np.ndarray, like: Array) -> bool:
    """Whether each row is the same in both, but for rounding in the precision of `like`."""
    tolerance = min(_ROUNDINGS * float(namespace(like).finfo(like.dtype).eps), 1e-2)
    with np.errstate(all="ignore"):
        size = np.where(np.isfinite(b), np.abs(b), 0).max(axis=tuple(range(1, b.ndim)), keepdims=True)
        return bool(np.all((np.abs(a - b) <= tolerance * size) | (a == b) | np.isnan(a) & np.isnan(b)))


def _are_same(a: np.ndarray, b: np.ndarray) -> bool:
    return np.array_equal(a, b, equal_nan=True)
