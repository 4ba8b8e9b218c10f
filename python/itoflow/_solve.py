"""`solve`, `converge` and `langevin`."""

import copy
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import as_floats, is_module, is_tensor
from ._display import FileName, Finding
from ._distributed import solve_distributed
from ._model import Model, Options, add_start, count, is_single, options
from ._opaque import Opaque, solve_opaque
from ._solution import Solution, conclude
from ._targets import TargetLike, as_target
from ._trace import Function, Setting, trace_model

ModelLike = str | os.PathLike[str] | Model | Function
_PLOTTED_PATHS = 50_000


def _is_stratonovich(calculus: str) -> bool:
    if calculus not in ("ito", "stratonovich"):
        raise ValueError(f"unknown calculus {calculus!r}\nhelp: use 'ito' or 'stratonovich'")
    return calculus == "stratonovich"


def _compile(
    model: ModelLike,
    found: Options,
    start: Any,
    diffusion: Any = None,
    observe: Mapping[str, Function] | None = None,
    calculus: str = "ito",
) -> Model:
    """Also adds the start to the options."""
    if not callable(model):
        if diffusion is not None or observe or calculus != "ito":
            raise ValueError("diffusion, observe and calculus go with a function\nhelp: write them into the equations")
        model = model if isinstance(model, Model) else Model(model)
        if start is not None:
            add_start(found, start, model._native.states())
        return model
    if start is None:
        raise ValueError(
            "a function needs a start\nhelp: pass start= with one value for each state, or one row for each path"
        )
    add_start(found, start, None)
    size = found["start"].shape[1]
    names = found.get("start_names") or (["x"] if size == 1 else [f"x{k}" for k in range(size)])
    grid = found.get("grid")
    span = (found.get("from", 0.0), found.get("to")) if grid is None else (grid[0], grid[-1])
    setting = Setting(names, found["start"], {**found.get("params", {}), **found.get("sweep", {})}, span)
    return Model(trace_model(model, diffusion, observe or {}, setting, _is_stratonovich(calculus)))


def drawing(subject: Any, found: Options, report: _native.Report) -> Callable[[], _native.Report]:
    """A later run of the first paths, on the same steps, that keeps what a figure needs."""

    def run() -> _native.Report:
        plotted = {key: value for key, value in found.items() if key != "out"} | report.steps_taken()
        if not (
            "start" in found
            and len(found["start"]) > 1
            or any(np.ndim(each) for each in found.get("params", {}).values())
        ):
            plotted["paths"] = min(report.paths(), _PLOTTED_PATHS)
        return _native.solve(subject, {**plotted, "plots": True, "streams": True})[0]

    return run


def _solution(subject: Any, found: Options, report: _native.Report, kept: Any) -> Solution:
    if report.has_all_statistics():
        return Solution(report, kept, drawing(subject, found, report))
    # From a second run with its own copy of the inputs, since the caller may change those or the kept paths.
    again = copy.deepcopy({key: value for key, value in found.items() if key != "out"}) | {"streams": True}
    return Solution(report, kept, drawing(subject, found, report), lambda: _native.solve(subject, again)[0])


def solve(
    model: ModelLike,
    to: float | None = None,
    *,
    steps: float | None = None,
    dt: float | None = None,
    grid: ArrayLike | None = None,
    tol: float | None = None,
    t0: float | None = None,
    paths: float | None = None,
    start: Any = None,
    params: Mapping[str, ArrayLike] | None = None,
    sweep: Mapping[str, ArrayLike] | None = None,
    method: str | None = None,
    seed: int = 0,
    dtype: Any = None,
    device: str = "cpu",
    save: str | ArrayLike | None = None,
    diffusion: Any = None,
    observe: Mapping[str, Function] | None = None,
    calculus: str = "ito",
    opaque: bool = False,
    noises: int | None = None,
    keep: bool = True,
    out: FileName | None = None,
    threads: int | None = None,
    executor: Any = None,
    allow_failures: bool = False,
) -> Solution:
    """Simulate many paths of an ODE or SDE.

    model: equations as text, a .sde file, or a drift `f(t, x)`. A function is written as for SciPy, for one path,
        and is compiled. It gets `params` as keyword arguments.
    to, t0: the span, by default from 0.
    steps, dt, grid, tol: at most one. With none, an ODE is adaptive and a pilot run chooses an SDE's steps.
    paths: by default one for each starting row; else 10,000 if anything is random and 1 if not.
    start: one value for each state, an array of shape (paths, states), or a mapping from states' names to either.
    params: for each parameter, a number or one value for each path.
    sweep: for each parameter, values for each of which all the paths run.
    save: "all", "every:K" or some times. By default the final time.
    diffusion: with a function, a constant or a function like the drift. A number or a vector gives each state its own
        noise, and a (states, noises) matrix mixes them.
    observe: with a function, more functions like it, each of one number, to summarise by name.
    opaque: run the function as it is, on a batch whose first axis counts paths. A torch start or module implies it.
        `noises` is then the last axis of a diffusion matrix.
    keep: if false, only statistics are kept, in constant memory. `out` streams the paths to .npy, .npz or .csv.
    executor: a Dask client or a `concurrent.futures` executor to split the paths over. The bits are the same.
    allow_failures: warn in place of raising `PathsFailed`.
    """
    found = options(to=to, t0=t0, steps=steps, dt=dt, grid=grid, tol=tol, paths=paths, params=params, sweep=sweep, method=method, seed=seed, dtype=dtype, save=save, threads=threads, out=out, streams=None if keep else True, device=None if device == "cpu" else device)  # fmt: skip
    if callable(model) and (opaque or is_tensor(start) or is_module(model)):
        if unsuited := [
            name
            for name, value in {"sweep": sweep, "observe": observe, "out": out, "device": found.get("device")}.items()
            if value
        ] + ([] if keep else ["keep"]):
            raise ValueError(
                f"{unsuited[0]} is not for an opaque field\nhelp: leave it out; the states stay on the start's device"
            )
        if start is None or (is_module(model) and not is_tensor(start)):
            raise ValueError(
                "an opaque field needs a start\nhelp: pass an array, or a tensor for torch, with one entry for each path"
            )
        drift, diffusion = (
            functools.partial(each, **params) if params and callable(each) else each for each in (model, diffusion)
        )
        found.pop("params", None)
        if (
            noises is None
            and diffusion is not None
            and not callable(diffusion)
            and np.ndim(diffusion) == np.ndim(start) == 2
        ):
            noises = len(diffusion[0])
        field = Opaque(drift, diffusion, noises and count(noises, "noises"), _is_stratonovich(calculus))
        return conclude(
            solve_opaque(field, as_floats(start, None if dtype is None else is_single(dtype)), found, executor),
            allow_failures,
        )
    compiled = _compile(model, found, start, diffusion, observe, calculus)
    result = (
        _native.solve(compiled._native, found) if executor is None else solve_distributed(compiled, found, executor)
    )
    return conclude(_solution(compiled._native, found, *result), allow_failures)


_RUN_OPTIONS = {
    "t0",
    "steps",
    "dt",
    "grid",
    "tol",
    "paths",
    "params",
    "sweep",
    "method",
    "seed",
    "dtype",
    "device",
    "save",
    "threads",
    "out",
}


def run_options(given: Mapping[str, Any]) -> Options:
    if unknown := given.keys() - _RUN_OPTIONS:
        raise TypeError(f"unknown option {min(unknown)!r}\nhelp: the options are {', '.join(sorted(_RUN_OPTIONS))}")
    return options(**given)


def run(subject: Any, found: Options, allow_failures: bool) -> Solution:
    return conclude(_solution(subject, found, *_native.solve(subject, found)), allow_failures)


def converge(
    model: ModelLike,
    to: float,
    *,
    methods: Sequence[str] = (),
    levels: int = 6,
    start: Any = None,
    diffusion: Any = None,
    observe: Mapping[str, Function] | None = None,
    calculus: str = "ito",
    **others: Any,
) -> Finding:
    """Measure each method's strong and weak error and order on a model, with no exact solution.

    The arguments are those of `solve`; `steps` or `dt` gives the coarsest of the `levels` grids.
    """
    found: Options = {**run_options(others), "to": to}
    compiled = _compile(model, found, start, diffusion, observe, calculus)
    chosen = [*([methods] if isinstance(methods, str) else methods), *([found["method"]] if "method" in found else [])]
    return Finding(_native.converge(compiled._native, found, chosen, count(levels, "levels")))


def langevin(
    target: TargetLike = "four-clusters",
    to: float | None = None,
    *,
    sigma: float = 1.0,
    start: Any = None,
    start_mean: float | None = None,
    start_sd: float | None = None,
    allow_failures: bool = False,
    **others: Any,
) -> Solution:
    """Run dX = ½σ² score dt + σ dW toward a density. The result's `mixing` says whether the chain has mixed.

    The other arguments are those of `solve`.
    """
    density, found = as_target(target), run_options(others)
    dynamics = _native.Langevin(density._native, sigma, start_mean, start_sd)
    if to is not None or "grid" not in found:
        found["to"] = found.get("from", 0.0) + dynamics.settling_time() if to is None else to
    if start is not None:
        add_start(found, start, len(density.names))
    return run(dynamics, found, allow_failures)
