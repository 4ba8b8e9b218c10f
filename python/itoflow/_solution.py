"""What a run returns."""

import abc
import enum
import re
import warnings
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np

from . import _native
from ._display import Figure, Record, records

QUANTILE_LEVELS = tuple(_native.quantile_levels())
_STATISTICS = _native.statistic_names()
_OUTCOMES = {re.sub(r"\B(?=[A-Z])", "_", name).upper(): number for name, number in _native.outcomes()}

Status = cast(Any, enum.IntEnum)("Status", _OUTCOMES, module=__name__)
Status.__doc__ = f"How a path ended: {', '.join(_OUTCOMES)}."


class Estimate(NamedTuple):
    """The errors of a run's means."""

    report: _native.Report | None
    """With those errors, or None if all are withheld."""
    warnings: list[str]
    """Why some are."""

    @classmethod
    def of(cls, report: _native.Report) -> "Estimate":
        return cls(report, report.error_warnings())


class Analysis(abc.ABC):
    """What is found out about a run only when it is asked for, so that a small one pays for nothing more."""

    report: _native.Report
    """Of the run itself, with no errors."""
    has_names = True
    """Whether each state has a name. If not, a path may have any shape."""

    @abc.abstractmethod
    def statistics(self) -> np.ndarray:
        """By swept value, time and quantity. The last axis counts the statistics."""

    @property
    @abc.abstractmethod
    def estimate(self) -> Estimate:
        """At every saved time. It is made once."""

    @abc.abstractmethod
    def printed(self) -> Estimate | None:
        """At least at the times that a table shows, or None if there is to be no table."""

    def redraw(self) -> _native.Report | None:
        """Runs the first paths again, on the same steps, and keeps what a figure needs. None if that cannot be done."""
        return None

    @cached_property
    def errors(self) -> np.ndarray | None:
        """In the order of the statistics."""
        return self.estimate.report.errors() if self.estimate.report else None


class _Place(NamedTuple):
    """Where a quantity's errors are among those of a run."""

    analysis: Analysis
    shape: tuple[int, ...]
    """Of them all."""
    key: tuple[Any, ...]


class Statistics:
    """Each attribute has one value for each saved time. A sweep adds an axis before that; a vector state, axes after."""

    __slots__ = ("__dict__", "_place")  # so that `vars` gives the statistics alone

    _place: _Place | None

    count: np.ndarray
    mean: np.ndarray
    stderr: np.ndarray
    var: np.ndarray
    skewness: np.ndarray
    kurtosis: np.ndarray
    min: np.ndarray
    max: np.ndarray
    quantile_error: np.ndarray

    def __init__(self, table: np.ndarray, analysis: Analysis, key: tuple[Any, ...]) -> None:
        """`key` picks this quantity out of the run's whole table."""
        self._place = _Place(analysis, table.shape[:-1], key)
        columns = np.moveaxis(table, -1, 0)[(slice(None), *key)]
        vars(self).update(zip(_STATISTICS, columns))
        self.count = self.count.astype(np.int64)
        self.quantiles = dict(zip(QUANTILE_LEVELS, columns[len(_STATISTICS) :]))

    @cached_property
    def error(self) -> np.ndarray:
        """Half the width of a 95% interval around `mean`, for the mean of the equations' true solution.

        It covers sampling, steps and rounding, and is estimated when it is first read. It is NaN where it cannot be
        vouched for, and a warning then says why.
        """
        error = self._read_error()
        if self._place and np.isnan(error).any():
            _warn(self._place.analysis.estimate.warnings)
        return error

    def _read_error(self) -> np.ndarray:
        if self._place is None or self._place.analysis.errors is None:
            return np.full(self.mean.shape, np.nan)
        return self._place.analysis.errors.reshape(self._place.shape)[self._place.key]

    def __getstate__(self) -> dict[str, Any]:
        return {"error": self._read_error(), **vars(self)}

    def __setstate__(self, statistics: dict[str, Any]) -> None:
        vars(self).update(statistics)
        self._place = None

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
    stats: each quantity's `mean`, its `error`, and more.
    """

    _analysis: Analysis | None = None  # a pickle has none, and holds all that came of it

    def __init__(self, analysis: Analysis, paths: Paths | None) -> None:
        self._analysis = analysis
        self.states: Any = paths["states"] if paths else None
        self.status: Any = paths["status"] if paths else None
        self._observed = paths["observables"] if paths else None

    @cached_property
    def _facts(self) -> Record:
        assert self._analysis
        report = self._analysis.report
        facts = records(report.facts())
        facts.update(times=report.times(), swept=dict(report.swept()))
        return facts

    @cached_property
    def _text(self) -> str:
        assert self._analysis
        estimate = self._analysis.printed() or Estimate(None, [])
        if estimate.report:
            text = estimate.report.text()
        else:
            kept = "" if self.states is None else f", states of shape {tuple(self.states.shape)}"
            text = f"Solution({self.method}, {self.nfe:g} evaluations, {self.failed} failed{kept})"
        return "\n\nwarning: ".join([text, *estimate.warnings])

    @cached_property
    def stats(self) -> dict[str, Statistics]:
        """By name. For a function's model, "x" holds all the states."""
        analysis = self._analysis
        assert analysis
        table = analysis.statistics()
        if not analysis.has_names:
            return {"x": Statistics(table, analysis, (...,))}
        names = self.names
        groups = (-1,) if self.swept else ()
        table = table.reshape(*groups, len(self.times), len(names), table.shape[-1])
        found = {name: Statistics(table, analysis, (..., k)) for k, name in enumerate(names)}
        if names[0] == "x0" and "x" not in found:
            found["x"] = Statistics(table, analysis, (..., slice(self._facts.states)))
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

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the run, and why any error is withheld. Reading this estimates the errors."""
        return [*self._facts.warnings, *(self._analysis.estimate.warnings if self._analysis else [])]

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
        report = self._analysis.redraw() if self._analysis else None
        if report is None:
            raise ValueError(
                "this solution cannot be run again to draw it\nhelp: plot `states` yourself, or solve a compiled model anew"
            )
        return Figure(lambda kind: report.picture(kind, range))

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        known = {"_facts": self._facts, "_text": self._text, "stats": self.stats, "warnings": self.warnings}
        return {**vars(self), **known, "_analysis": None, "pickle_version": 1}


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
    """Raises or warns, if the run calls for that."""
    assert solution._analysis
    if messages := solution._analysis.report.warnings():
        if solution.failed and not allow_failures:
            raise PathsFailed(
                "\n".join([*messages, "note: pass allow_failures=True to get the result all the same"]), solution
            )
        _warn(messages)
    return solution


def _warn(messages: list[str]) -> None:
    """On behalf of the user's line, which is two calls above the caller."""
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=4)
