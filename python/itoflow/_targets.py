"""Densities and samplers."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._display import Figure, FileName
from ._model import count, floats
from ._trace import Trace, Tracer, vet


class Target:
    """A built-in name, a mixture file, a typed log density, or samples in a file or in an array of shape (n, d)."""

    def __init__(self, source: FileName | ArrayLike) -> None:
        self._recipe: tuple[str, tuple[Any, ...]]
        if isinstance(source, str | os.PathLike):
            self._build("", os.fspath(source))
        else:
            rows = floats(source, "the data")
            if rows.ndim not in (1, 2):
                raise ValueError(f"the data has shape {rows.shape}\nhelp: give one row for each sample")
            self._build("data", rows.reshape(len(rows), -1))

    def _build(self, kind: str, *arguments: Any) -> None:
        self._recipe = kind, arguments
        self._native: _native.Target = (getattr(_native.Target, kind) if kind else _native.Target)(*arguments)

    def __getstate__(self) -> tuple[str, tuple[Any, ...]]:
        return self._recipe

    def __setstate__(self, recipe: tuple[str, tuple[Any, ...]]) -> None:
        self._build(recipe[0], *recipe[1])

    @property
    def name(self) -> str:
        kind, arguments = self._recipe
        return f"{kind} from Python" if kind else arguments[0]

    @property
    def names(self) -> list[str]:
        """Of the coordinates."""
        return self._native.names()

    def _at(self, evaluate: Callable[[np.ndarray], np.ndarray], x: ArrayLike) -> np.ndarray:
        points, size = floats(x, "x"), len(self.names)
        shape = points.shape if size == 1 and points.shape[-1:] != (1,) else points.shape[:-1]
        values = evaluate(points.reshape(-1, 1 if shape == points.shape else points.shape[-1]))
        return values.reshape(shape if values.ndim == 1 else points.shape)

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
        modes, size = (centres := centres.reshape(len(centres), -1)).shape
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
        def once() -> tuple[Trace, int]:
            tracer = Tracer(["x"] if dimension == 1 else [f"x{k}" for k in range(dimension)])
            (line,) = tracer.lines(tracer.call(function), (), "log density")
            return tracer.trace(), line

        traced = once()
        vet(once, traced, [function])
        self._build("traced", *traced)


TargetLike = Target | FileName | np.ndarray


def as_target(target: TargetLike) -> Target:
    if callable(target):
        raise TypeError("a function's dimension is not known\nhelp: pass itoflow.LogDensity(function, dimension)")
    return target if isinstance(target, Target) else Target(target)
