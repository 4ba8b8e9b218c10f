"""Turns Python functions into models and densities, by calling them on symbols. `_tracing` has the parts."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._options import state_names
from ._tracing.branches import Result
from ._tracing.checks import Setting, asks_for_entropy, start_of
from ._tracing.recording import Function, Recording, Subject, draws_random_numbers, record
from ._tracing.tape import ZERO, DrawsRandomNumbers, Refusal, Trace

Alternative = Callable[[Exception], str | None]
"""Given what stopped the tracer, it words another way to run the functions, if there is one."""


class TraceError(TypeError):
    """A function cannot be compiled."""


class NoiseEntry(NamedTuple):
    """An entry of the diffusion matrix that is not zero."""

    state: int
    noise: int
    line: int


class Equations(NamedTuple):
    """The arguments of `_native.Model.traced`."""

    trace: Trace
    drifts: tuple[int, ...]
    noises: tuple[NoiseEntry, ...]
    observables: tuple[tuple[str, int], ...]
    is_stratonovich: bool


class Density(NamedTuple):
    """The arguments of `_native.Target.traced`."""

    trace: Trace
    line: int


_compiled: dict[Equations, _native.Model] = {}
_MOST_COMPILED = 64


def compile_equations(equations: Equations) -> _native.Model:
    """Equal equations share a model, and so its kernels."""
    if (model := _compiled.get(equations)) is None:
        if len(_compiled) >= _MOST_COMPILED:
            _compiled.clear()
        model = _compiled[equations] = _native.Model.traced(*equations)
    return model


def trace_model(
    drift: Function,
    diffusion: Any,
    observe: Mapping[str, Function],
    setting: Setting,
    is_stratonovich: bool,
    alternative: Alternative | None = None,
) -> Equations:
    """Tracing is repeated for every run, so a changed global is seen."""
    functions = [drift, *observe.values()]
    if diffusion is not None:
        functions.append(diffusion if callable(diffusion) else lambda t, x: diffusion)
    subject = Subject(functions, setting, takes_time=True)
    for name in setting.parameters:
        if not any(name in taken for taken in subject.taken):
            raise TraceError(f"no function takes the parameter {name!r}\nhelp: write def f(t, x, {name})")
    trace, results = _recording(subject, alternative)
    size = len(setting.states)
    drifts = _lines(results[0], (size,), "drift")
    observables = tuple((name, _lines(result, (), name)[0]) for name, result in zip(observe, results[1:]))
    noises = () if diffusion is None else _noises(trace, results[-1], size)
    return Equations(trace, drifts, noises, observables, is_stratonovich)


def trace_density(function: Function, dimension: int) -> Density:
    """The function gives the log density of one point."""
    setting = Setting(state_names(dimension), np.full((1, dimension), 0.5), {}, (0.0, None))
    trace, (result,) = _recording(Subject([function], setting, takes_time=False))
    return Density(trace, _lines(result, (), "log density")[0])


def _lines(result: Result, shape: tuple[int, ...], what: str) -> tuple[int, ...]:
    is_one_number = len(result.lines) == 1 and all(length == 1 for length in shape)
    if result.shape != shape and not is_one_number:
        raise TraceError(f"the {what} has shape {result.shape}, not {shape}\nhelp: return that shape")
    return result.lines


def _noises(trace: Trace, diffusion: Result, size: int) -> tuple[NoiseEntry, ...]:
    if len(diffusion.shape) < 2:
        diagonal = _lines(diffusion, (size,), "diffusion") if diffusion.shape else diffusion.lines * size
        entries = [NoiseEntry(k, k, line) for k, line in enumerate(diagonal)]
    else:
        width = diffusion.shape[1]
        matrix = _lines(diffusion, (size, width), "diffusion")
        entries = [NoiseEntry(k // width, k % width, line) for k, line in enumerate(matrix)]
    return tuple(entry for entry in entries if not _is_zero(trace, entry.line))


def _is_zero(trace: Trace, line: int) -> bool:
    op, _, operands = trace.lines[line]
    return trace.lines[operands[0] if op == "-" and len(operands) == 1 else line] == ZERO


def _recording(subject: Subject, alternative: Alternative | None = None) -> Recording:
    try:
        return record(subject)
    except Exception as error:
        refusal = _explain(error, subject)
        remedies = [refusal.rewrite or "write that step with arithmetic and NumPy's elementary functions"]
        if alternative and (other := alternative(refusal)):
            remedies.append(other)
        raise TraceError(f"{refusal}\nhelp: {', or '.join(remedies)}") from error


def _explain(error: Exception, subject: Subject) -> Refusal:
    """A call on numbers may show a deeper cause than the error on symbols."""
    failures: list[Exception] = []
    start = start_of(subject.setting)

    def on_numbers() -> None:
        try:
            with np.errstate(all="ignore"):
                subject.outputs(start)
        except Exception as failure:
            failures.append(failure)

    if isinstance(error, DrawsRandomNumbers):
        return error
    if draws_random_numbers(subject.functions, lambda: asks_for_entropy(on_numbers)):
        return DrawsRandomNumbers()
    if failures:
        cause = f"the function fails on the numbers of the start: {_described(failures[0])}"
        return Refusal(cause, _remedy(failures[0], subject))
    if isinstance(error, Refusal):
        return error
    return Refusal(f"the function failed on symbolic values: {_described(error)}")


def _remedy(failure: Exception, subject: Subject) -> str:
    """For a function that fails on plain numbers."""
    shape = (len(subject.setting.states),)
    if not subject.takes_time:
        return f"make it work for one point, of shape {shape}"
    if "Tensor" in str(failure):
        return "if it is written in torch, give a tensor as the start"
    if re.search(r"missing \d+ required .*argument", str(failure)):
        return 'give a value for each argument after t and x, as in params={"k": 1}'
    return f"make it work for one path, called as f(t, x) with an x of shape {shape} and a number for each parameter"


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
