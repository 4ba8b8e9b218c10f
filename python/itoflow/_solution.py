"""What a run returns."""

import enum
import re
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypedDict, cast

import numpy as np

from . import _native
from ._arrays import to_numpy
from ._display import Figure, Record, records

QUANTILE_LEVELS = tuple(_native.quantile_levels())
_STATISTICS = _native.statistic_names()
_OUTCOMES = {re.sub(r"\B(?=[A-Z])", "_", name).upper(): number for name, number in _native.outcomes()}

Status = cast(Any, enum.IntEnum)("Status", _OUTCOMES, module=__name__)
Status.__doc__ = f"How a path ended: {', '.join(_OUTCOMES)}."


class Statistics:
    """Each attribute has one value for each saved time. A sweep adds an axis before that; a vector state, axes after."""

    count: np.ndarray
    mean: np.ndarray
    stderr: np.ndarray
    var: np.ndarray
    skewness: np.ndarray
    kurtosis: np.ndarray
    min: np.ndarray
    max: np.ndarray
    quantile_error: np.ndarray

    def __init__(self, table: np.ndarray) -> None:
        columns = np.moveaxis(table, -1, 0)
        vars(self).update(zip(_STATISTICS, columns))
        self.count = self.count.astype(np.int64)
        self.quantiles = dict(zip(QUANTILE_LEVELS, columns[len(_STATISTICS) :]))

    def __repr__(self) -> str:
        return f"Statistics(mean={self.mean}, stderr={self.stderr}, var={self.var})"


class Paths(TypedDict):
    """What is kept of each path. The first two have the axes (times, paths, ...)."""

    states: Any
    observables: Any
    status: np.ndarray


class Solution:
    """The paths at the saved times, and their statistics. It prints as the command's table, and it pickles.

    states: of shape (times, paths, states), or None if the paths were not kept. A failed path is NaN.
    status: each path's `Status`.
    """

    def __init__(
        self,
        report: _native.Report,
        paths: Paths | None,
        redraw: Callable[[], _native.Report] | None = None,
        summarise: Callable[[], _native.Report] | None = None,
    ) -> None:
        self._report: _native.Report | None = report  # None once unpickled
        self._redraw = redraw
        self._summarise = summarise
        self.states: Any = paths["states"] if paths else None
        self.status: Any = paths["status"] if paths else None
        self._observed = paths["observables"] if paths else None

    @cached_property
    def _facts(self) -> Record:
        assert self._report
        facts = records(self._report.facts())
        facts.update(times=self._report.times(), swept=dict(self._report.swept()))
        return facts

    @cached_property
    def _text(self) -> str:
        if self._report and self._report.has_statistics():
            return self._report.text()
        kept = "" if self.states is None else f", states of shape {tuple(self.states.shape)}"
        return f"Solution({self.method}, {self.nfe:g} evaluations, {self.failed} failed{kept})"

    @cached_property
    def stats(self) -> dict[str, Statistics]:
        """By name. For a function's model, "x" holds all the states."""
        if self._report and self._report.has_statistics():
            table = (self._summarise() if self._summarise else self._report).statistics()
            groups = (-1,) if self.swept else ()
            table = table.reshape(*groups, len(self.times), len(self.names), table.shape[-1])
        elif self._observed is None:  # a batch of any shape, whose parts have no names
            return {"x": Statistics(_summarise(self.states))}
        else:
            table = _summarise(np.concatenate([self.states, self._observed], -1))
        names = self.names
        found = {name: Statistics(table[..., k, :]) for k, name in enumerate(names)}
        if names[0] == "x0" and "x" not in found:
            found["x"] = Statistics(table[..., : self._facts.states, :])
        return found

    @property
    def final(self) -> Any:
        """The states at the last saved time, one row for each path."""
        if self.states is None:
            raise AttributeError("the paths were not kept\nhelp: solve without keep=False and out=")
        return self.states[-1]

    @property
    def observables(self) -> dict[str, np.ndarray]:
        """By name, each of shape (times, paths)."""
        if self._observed is None:
            return {}
        return dict(zip(self.names[self._facts.states :], np.moveaxis(self._observed, -1, 0)))

    @property
    def times(self) -> np.ndarray:
        return np.array(self._facts.times)

    @property
    def names(self) -> list[str]:
        """The states, then the observables."""
        return self._facts.names

    @property
    def method(self) -> str:
        return self._facts.method

    @property
    def steps(self) -> float:
        """For each path; the mean, if adaptive."""
        return _whole(self._facts.steps)

    @property
    def nfe(self) -> float:
        """Field evaluations for each path; the mean, if adaptive."""
        return _whole(self._facts.nfe)

    @property
    def failed(self) -> int:
        return self._facts.failed

    @property
    def stopped(self) -> int:
        return self._facts.get("stopped", 0)

    @property
    def seconds(self) -> float:
        return self._facts.seconds

    @property
    def warnings(self) -> list[str]:
        return self._report.warnings() if self._report else self._facts.warnings

    @property
    def swept(self) -> dict[str, np.ndarray]:
        """Each swept parameter's value in each group. The paths of one group follow those of the one before."""
        return {name: np.array(values) for name, values in self._facts.get("swept", {}).items()}

    @property
    def step_choice(self) -> Record | None:
        """What the pilot chose and the bias that it estimated, for an SDE with no step option."""
        return self._facts.get("step_choice")

    @property
    def mixing(self) -> Any:
        """For `langevin`: `mixed`, `reasons`, `modes` and more. With a sweep, a list of those."""
        verdicts = self._facts.get("mixing") or [None]
        return verdicts if self.swept else verdicts[0]

    def plot(self, range: tuple[float, float] | None = None) -> Figure:
        """The figure that `--plot` would make, from running the first paths again."""
        if self._redraw is None:
            raise ValueError(
                "this solution cannot be run again to draw it\nhelp: plot `states` yourself, or solve a compiled model anew"
            )
        report = self._redraw()
        return Figure(lambda kind: report.picture(kind, range))

    def _forget_paths(self) -> None:
        """Keeps only the statistics."""
        vars(self).update(stats=self.stats, states=None, status=None, _observed=None)

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        known = {"_facts": self._facts, "_text": self._text, "stats": self.stats}
        return {**vars(self), **known, "_report": None, "_redraw": None, "_summarise": None, "pickle_version": 1}


def _summarise(values: Any) -> np.ndarray:
    """Over the paths, which are the second axis. The statistics are the result's last axis."""
    rows = np.moveaxis(to_numpy(values), 1, -1)
    table = _native.summarise(rows.reshape(-1, rows.shape[-1]))
    return table.reshape(*rows.shape[:-1], -1)


def _whole(value: float) -> float:
    return int(value) if value == int(value) else value


class PathsFailed(ArithmeticError):
    """Some paths turned non-finite or could not go on. `solution` has the result, with those left out."""

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message)
        self.solution = solution

    def __reduce__(self) -> tuple[Any, ...]:
        return PathsFailed, (str(self), self.solution)


def conclude(solution: Solution, allow_failures: bool) -> Solution:
    if messages := solution.warnings:
        if solution.failed and not allow_failures:
            raise PathsFailed(
                "\n".join([*messages, "note: pass allow_failures=True to get the result all the same"]), solution
            )
        for message in messages:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    return solution
