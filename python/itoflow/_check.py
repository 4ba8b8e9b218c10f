"""The self-check, of the engine or of a user's own step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._display import Finding
from ._options import count, floats

Drift = Callable[[float, np.ndarray], np.ndarray]
Step = Callable[[Drift, float, float, np.ndarray, float, np.random.Generator], np.ndarray]


class _Solver:
    """The `OwnSolver` trait, for a step in Python."""

    def __init__(self, step: Step, langevin: Callable[[float, float], float] | None) -> None:
        self._step = step
        self._langevin = langevin
        self._rng = np.random.default_rng(0)

    def restart(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def step(self, drift: Drift, sigma: float, t: float, h: float, x: np.ndarray) -> np.ndarray:
        def own_drift(t: float, x: Any) -> np.ndarray:
            return drift(t, floats(x, "x").ravel()).reshape(np.shape(x))

        moved = _native.guarded(self._step, own_drift, sigma, t, x, h, self._rng)
        return floats(moved, "the step's result").ravel()

    def langevin_drift(self, score: float, sigma: float) -> float | None:
        return self._langevin(score, sigma) if self._langevin else None


def check(
    step: Step | None = None,
    *,
    order: int = 1,
    evaluations: int | None = None,
    langevin: Callable[[float, float], float] | None = None,
    seed: int = 0,
) -> Finding:
    """Test the engine, or your own step, against closed forms. See `passed`, `likely_bug` and `checks`.

    step: `step(drift, sigma, t, x, h, rng)` moves an array of paths of dx = drift(t, x) dt + sigma dW by h.
    order, evaluations: its order with no noise, and its calls of the drift (by default as many as its order).
    langevin: `langevin(score, sigma)` is the drift of your Langevin sampler. Without it those checks are skipped.
    """
    calls = count(order if evaluations is None else evaluations, "evaluations")
    solver = None if step is None else _Solver(step, langevin)
    finding = Finding(_native.guarded(_native.check, solver, count(order, "order"), calls, count(seed, "seed")))
    finding["passed"] = all(each.verdict != "fail" for each in finding.checks)
    return finding
