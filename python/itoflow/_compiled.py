"""Solving equations that are compiled, from text or from a traced function."""

import functools
import os
from typing import Any

import numpy as np

from . import _native
from ._advice import advise_opaque
from ._arrays import snapshot
from ._distributed import solve_distributed
from ._functions import Problem
from ._model import Model
from ._options import Options, add_start, has_rows, span, state_names
from ._solution import Analysis, Estimate, Solution
from ._trace import Alternative, Function, Setting, trace_model

ModelLike = str | os.PathLike[str] | Model | Function
_PLOTTED_PATHS = 50_000


def compile_model(problem: Problem, found: Options, alternative: Alternative | None = None) -> Model:
    """Also adds the start to the options."""
    if callable(problem.model):
        return _trace(problem, found, alternative)
    if problem.diffusion is not None or problem.observe or problem.is_stratonovich:
        raise ValueError("diffusion, observe and calculus go with a function\nhelp: write them into the equations")
    model = problem.model if isinstance(problem.model, Model) else Model(problem.model)
    if problem.start is not None:
        add_start(found, problem.start, model._native.states())
    return model


def _trace(problem: Problem, found: Options, alternative: Alternative | None) -> Model:
    if problem.start is None:
        raise ValueError(
            "a function needs a start\nhelp: pass start= with one value for each state, or one row for each path"
        )
    add_start(found, problem.start, None)
    if problem.diffusion is not None and not has_rows(problem.start) and not _varies_by_path(found):
        found.setdefault("paths", _native.DEFAULT_PATHS)
    names = found.get("start_names") or state_names(found["start"].shape[1])
    setting = Setting(names, found["start"], {**found.get("params", {}), **found.get("sweep", {})}, span(found))
    return Model(
        trace_model(problem.model, problem.diffusion, problem.observe, setting, problem.is_stratonovich, alternative)
    )


def _varies_by_path(found: Options) -> bool:
    return len(found.get("start", ())) > 1 or any(np.ndim(values) for values in found.get("params", {}).values())


def solve_compiled(problem: Problem, found: Options, executor: Any) -> Solution:
    # The advice is for the options as they were given, and compiling adds to them.
    model = compile_model(problem, found, functools.partial(advise_opaque, problem, found.copy(), executor))
    if executor is None:
        return solve_subject(model._native, found)
    report, paths = solve_distributed(model, found, executor)
    return Solution(CompiledAnalysis(report, model._native, found), paths)


def solve_subject(subject: Any, found: Options) -> Solution:
    """`subject` is a native model, Langevin dynamics or flow."""
    report, paths = _native.solve(subject, found)
    return Solution(CompiledAnalysis(report, subject, found), paths)


class CompiledAnalysis(Analysis):
    """It runs paths again from its own copy of the inputs, since the caller may change those or the kept paths."""

    def __init__(self, report: _native.Report, subject: Any, found: Options) -> None:
        self.report = report
        self._subject = subject
        self._options: Options = snapshot(found)
        self._options.pop("out", None)
        self._options["streams"] = True

    @functools.cached_property
    def _full_report(self) -> _native.Report:
        """With statistics at every saved time."""
        return self.report if self.report.has_all_statistics() else _native.solve(self._subject, self._options)[0]

    def statistics(self) -> np.ndarray:
        return self._full_report.statistics()

    @functools.cached_property
    def estimate(self) -> Estimate:
        return self._with_errors(self._full_report)

    def printed(self) -> Estimate:
        return self.estimate if self.report.has_all_statistics() else self._with_errors(self.report)

    def _with_errors(self, report: _native.Report) -> Estimate:
        return Estimate.of(_native.estimate_errors(self._subject, self._options, report))

    def redraw(self) -> _native.Report:
        plotted = {**self._options, **self.report.steps_taken(), "plots": True}
        if not _varies_by_path(self._options):
            plotted["paths"] = min(self.report.paths(), _PLOTTED_PATHS)
        return _native.solve(self._subject, plotted)[0]
