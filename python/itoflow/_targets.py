"""Densities and samplers."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._display import Figure, FileName
from ._options import count, floats
from ._trace import trace_density


class _Recipe(NamedTuple):
    """How a target was made, which is what is pickled."""

    constructor: str | None
    """The name of a static method of `_native.Target`, or none for the class itself."""
    arguments: tuple[Any, ...]


class Target:
    """A built-in name, a mixture file, a typed log density, or samples in a file or in an array of shape (n, d)."""

    def __init__(self, source: FileName | ArrayLike) -> None:
        if isinstance(source, str | os.PathLike):
            self._build(None, os.fspath(source))
        else:
            rows = floats(source, "the data")
            if rows.ndim not in (1, 2):
                raise ValueError(f"the data has shape {rows.shape}\nhelp: give one row for each sample")
            self._build("data", rows.reshape(len(rows), -1))

    def _build(self, constructor: str | None, *arguments: Any) -> None:
        self._recipe = _Recipe(constructor, arguments)
        make = getattr(_native.Target, constructor) if constructor else _native.Target
        self._native: _native.Target = make(*arguments)

    def __getstate__(self) -> _Recipe:
        return self._recipe

    def __setstate__(self, recipe: _Recipe) -> None:
        constructor, arguments = recipe
        self._build(constructor, *arguments)

    @property
    def name(self) -> str:
        """The text that it was made from, or else its kind."""
        constructor, arguments = self._recipe
        return f"{constructor} from Python" if constructor else arguments[0]

    @property
    def names(self) -> list[str]:
        """Of the coordinates."""
        return self._native.names()

    def _at(self, evaluate: Callable[[np.ndarray], np.ndarray], x: ArrayLike) -> np.ndarray:
        points = floats(x, "x")
        has_no_coordinate_axis = points.ndim == 0 or (len(self.names) == 1 and points.shape[-1] != 1)
        with_axis = points[..., None] if has_no_coordinate_axis else points
        values = evaluate(with_axis.reshape(-1, with_axis.shape[-1]))
        return values.reshape(with_axis.shape[:-1] if values.ndim == 1 else points.shape)

    def log_density(self, x: ArrayLike) -> np.ndarray:
        """The last axis of `x` holds the coordinates."""
        return self._at(self._native.log_density, x)

    def score(self, x: ArrayLike) -> np.ndarray:
        """The gradient of the log density."""
        return self._at(self._native.score, x)

    def sample(self, samples: float, seed: int = 0) -> np.ndarray:
        """Exact samples, one to a row."""
        return self._native.sample(count(samples, "samples"), count(seed, "seed"))

    def plot(self, range: tuple[float, float] | None = None) -> Figure:
        """The log density, in one or two dimensions."""
        return Figure(lambda kind: self._native.picture(kind, range))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, dimension={len(self.names)})"


class Mixture(Target):
    """Gaussians with these means, of shape (components, d).

    Give `sd` (a number, one for each component, or one for each component and coordinate) or `covariances` of shape
    (components, d, d). The weights are equal by default.
    """

    def __init__(
        self,
        means: ArrayLike,
        sd: ArrayLike | None = None,
        *,
        covariances: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        if (sd is None) == (covariances is None):
            raise ValueError("a mixture needs either sd or covariances\nhelp: write Mixture([[-2, 0], [2, 0]], sd=0.5)")
        centres = np.atleast_1d(floats(means, "means"))
        centres = centres.reshape(len(centres), -1)
        modes, size = centres.shape
        if covariances is None:
            sds = floats(sd, "sd")
            spreads = np.broadcast_to(sds.reshape(-1, 1) if sds.ndim < 2 else sds, (modes, size))[:, None]
        else:
            spreads = np.broadcast_to(floats(covariances, "covariances"), (modes, size, size))
        shares = np.broadcast_to(floats(1 if weights is None else weights, "weights"), modes)
        self._build("mixture", shares.tolist(), centres, spreads, covariances is not None)


class LogDensity(Target):
    """A NumPy function of one point, of shape (dimension,). It is compiled, and its score is its exact gradient."""

    def __init__(self, function: Callable[[Any], Any], dimension: int = 1) -> None:
        self._build("traced", *trace_density(function, dimension))


TargetLike = Target | FileName | np.ndarray


def as_target(target: TargetLike) -> Target:
    """From whatever a `target` argument may be."""
    if callable(target):
        raise TypeError("a function's dimension is not known\nhelp: pass itoflow.LogDensity(function, dimension)")
    return target if isinstance(target, Target) else Target(target)
