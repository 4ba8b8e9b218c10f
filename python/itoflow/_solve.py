"""`solve`, `converge` and `langevin`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import _native
from ._arrays import is_module, is_tensor
from ._compiled import ModelLike, compile_model, solve_compiled, solve_subject
from ._display import FileName, Finding
from ._functions import Problem
from ._opaque import solve_opaque
from ._options import Options, add_start, count, is_stratonovich, run_options
from ._solution import Solution, conclude
from ._targets import TargetLike, as_target
from ._trace import Function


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
    opaque: bool | Literal["batch", "path"] = False,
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
    paths: by default one for each starting row; else 10,000 if anything is random and 1 if not. A function's start
        has rows only if it is 2-D or maps names to lists.
    start: one value for each state, an array of shape (paths, states), or a mapping from states' names to either.
    params: for each parameter, a number or one value for each path.
    sweep: for each parameter, values for each of which all the paths run.
    save: "all", "every:K" or some times. By default the final time.
    diffusion: with a function, a constant or a function like the drift. A number or a vector gives each state its own
        noise, and a (states, noises) matrix mixes them.
    observe: with a function, more functions like it, each of one number, to summarise by name.
    opaque: run the function as it is, whether it is written for one path or for a batch whose first axis counts paths.
        Trial calls tell which; "path" or "batch" says so. A torch start or module implies it.
    noises: the last axis of an opaque diffusion matrix that is written for a batch.
    keep: if false, only statistics are kept, in constant memory. `out` streams the paths to .npy, .npz or .csv.
    executor: a Dask client or a `concurrent.futures` executor to split the paths over. The bits are the same.
    allow_failures: warn in place of raising `PathsFailed`.
    """
    given = {
        "t0": t0,
        "steps": steps,
        "dt": dt,
        "grid": grid,
        "tol": tol,
        "paths": paths,
        "sweep": sweep,
        "method": method,
        "seed": seed,
        "dtype": dtype,
        "save": save,
        "threads": threads,
        "out": out,
        "device": None if device == "cpu" else device,
    }
    is_opaque = callable(model) and (opaque or is_tensor(start) or is_module(model))
    # An opaque function's parameters may be anything, and stay in Python.
    found = run_options(given if is_opaque else {**given, "params": params}, to)
    if not keep:
        found["streams"] = True
    problem = Problem(model, start, diffusion, observe or {}, is_stratonovich(calculus))
    if is_opaque:
        solution = solve_opaque(problem, params or {}, noises, opaque, found, executor)
    else:
        solution = solve_compiled(problem, found, executor)
    return conclude(solution, allow_failures)


def run(subject: Any, found: Options, allow_failures: bool) -> Solution:
    """Solves Langevin dynamics or a flow."""
    return conclude(solve_subject(subject, found), allow_failures)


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
    found = run_options(others, to)
    compiled = compile_model(Problem(model, start, diffusion, observe or {}, is_stratonovich(calculus)), found)
    chosen = [methods] if isinstance(methods, str) else list(methods)
    if "method" in found:
        chosen.append(found["method"])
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
    density = as_target(target)
    found = run_options(others, to)
    dynamics = _native.Langevin(density._native, sigma, start_mean, start_sd)
    if to is None and "grid" not in found:
        found["to"] = found.get("t0", 0.0) + dynamics.settling_time()
    if start is not None:
        add_start(found, start, len(density.names))
    return run(dynamics, found, allow_failures)
