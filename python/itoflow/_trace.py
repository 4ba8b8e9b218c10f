"""Turns Python functions into models and densities, by calling them on symbols. `_tracing` has the parts."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._tracing.branches import Result
from ._tracing.checks import Setting, asks_for_entropy, start_of
from ._tracing.recording import Function, Recording, Subject, draws_random_numbers, record
from ._tracing.tape import ZERO, DrawsRandomNumbers, Refusal, Trace

_OPAQUE_ADVICE = "pass opaque=True to run it as it is"
"""The caller knows the run's options, so it is the one to add to this advice or to withdraw it."""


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
) -> Equations:
    """Tracing is repeated for every run, so a changed global is seen."""
    functions = [drift, *observe.values()]
    if diffusion is not None:
        functions.append(diffusion if callable(diffusion) else lambda t, x: diffusion)
    subject = Subject(functions, setting, takes_time=True)
    for name in setting.parameters:
        if not any(name in taken for taken in subject.taken):
            raise TraceError(f"no function takes the parameter {name!r}\nhelp: write def f(t, x, {name})")
    trace, results = _recording(subject, None if observe else _OPAQUE_ADVICE)
    size = len(setting.states)
    drifts = _lines(results[0], (size,), "drift")
    observables = tuple((name, _lines(result, (), name)[0]) for name, result in zip(observe, results[1:]))
    noises = () if diffusion is None else _noises(trace, results[-1], size)
    return Equations(trace, drifts, noises, observables, is_stratonovich)


def trace_density(function: Function, dimension: int) -> Density:
    """The function gives the log density of one point."""
    names = ["x"] if dimension == 1 else [f"x{k}" for k in range(dimension)]
    setting = Setting(names, np.full((1, dimension), 0.5), {}, (0.0, None))
    trace, (result,) = _recording(Subject([function], setting, takes_time=False), None)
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


def _recording(subject: Subject, opaque_advice: str | None) -> Recording:
    try:
        return record(subject)
    except Exception as error:
        raise TraceError(_explain(error, subject, opaque_advice)) from error


def _explain(error: Exception, subject: Subject, opaque_advice: str | None) -> str:
    """Running opaquely is advised only for functions that were seen to work that way."""
    failures: list[Exception] = []
    sizes: list[int] = []
    start = start_of(subject.setting)

    def on_numbers() -> None:
        try:
            with np.errstate(all="ignore"):
                sizes.extend(subject.on_numbers(k, start).size for k in range(len(subject.functions)))
        except Exception as failure:
            failures.append(failure)

    if draws_random_numbers(subject.functions, lambda: asks_for_entropy(on_numbers)):
        error = DrawsRandomNumbers()
    if isinstance(error, DrawsRandomNumbers):
        return f"{error}\nhelp: {error.rewrite}"
    if failures:
        advice = f"make it work for one path, whose x has shape {start.states.shape}"
        if opaque_advice and _takes_batches(subject):
            advice += f", or give a start with one row for each path and {opaque_advice}"
        return f"the function fails on the numbers of the start: {_described(failures[0])}\nhelp: {advice}"
    cause = str(error) if isinstance(error, Refusal) else f"the function failed on symbolic values: {_described(error)}"
    advice = getattr(error, "rewrite", None) or "write that step with arithmetic and NumPy's elementary functions"
    if opaque_advice and sizes[0] == len(start.states):
        advice += f", or {opaque_advice}"
    return f"{cause}\nhelp: {advice}"


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _takes_batches(subject: Subject) -> bool:
    start = start_of(subject.setting)
    batch = np.tile(start.states, (len(start.states) + 1, 1))
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        return subject.on_numbers(0, start._replace(states=batch)).shape == batch.shape
    return False
