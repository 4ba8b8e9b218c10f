"""Turns Python functions into models, by calling them on symbols."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._symbols import OPAQUE, Line, Symbols, Tape, TraceError

Function = Callable[..., Any]


class Trace(NamedTuple):
    states: tuple[str, ...]
    parameters: tuple[str, ...]
    lines: tuple[Line, ...]


class Equations(NamedTuple):
    """The arguments of `_native.Model.traced`."""

    trace: Trace
    drifts: tuple[int, ...]
    noises: tuple[tuple[int, int, int], ...]
    observables: tuple[tuple[str, int], ...]
    is_stratonovich: bool


class Tracer:
    def __init__(self, states: Sequence[str], parameters: Sequence[str] = ()) -> None:
        self.tape, self.states = Tape(), tuple(states)
        self.t = self.tape.add("t")
        self.x = [self.tape.add("state", float(k)) for k in range(len(states))]
        self.parameters = {name: self.tape.add("parameter", float(k)) for k, name in enumerate(parameters)}
        self.unused = set(parameters)

    def call(self, function: Function, *before: Any) -> np.ndarray:
        """The function gets those parameters that it has arguments for."""
        x = np.empty(len(self.x), object)
        x[:] = self.x
        named = {name: value for name, value in self.parameters.items() if _takes(function, name)}
        self.unused -= named.keys()
        try:
            return np.asarray(function(*before, x.view(Symbols), **named), object)
        except TraceError:
            raise
        except Exception as error:
            if isinstance(error.__cause__, TraceError):  # NumPy wraps what an assignment raises
                raise error.__cause__ from error
            raise TraceError(
                f"the function failed on symbolic values, with x of shape {x.shape}: {type(error).__name__}: {error}\n"
                f"help: write it with NumPy for one path, {OPAQUE}"
            ) from error

    def lines(self, values: np.ndarray, shape: tuple[int, ...], what: str) -> tuple[int, ...]:
        if values.shape != shape and (values.size, np.prod(shape)) != (1, 1):
            raise TraceError(f"the {what} has shape {values.shape}, not {shape}\nhelp: return that shape")
        return tuple(map(self.tape.line_of, values.flat))

    def trace(self) -> Trace:
        if self.unused:
            name = min(self.unused)
            raise TraceError(f"no function takes the parameter {name!r}\nhelp: write def f(t, x, {name})")
        return Trace(self.states, tuple(self.parameters), tuple(self.tape.lines))


def _takes(function: Function, name: str) -> bool:
    if (code := getattr(function, "__code__", None)) and not code.co_flags & 0x08:  # it has no **kwargs
        return name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    import inspect

    accepted = inspect.signature(function).parameters
    return name in accepted or any(each.kind is each.VAR_KEYWORD for each in accepted.values())


def _equations(
    drift: Function, diffusion: Any, observe: Mapping[str, Function], tracer: Tracer, is_stratonovich: bool
) -> Equations:
    size, noises = len(tracer.states), []
    drifts = tracer.lines(tracer.call(drift, tracer.t), (size,), "drift")
    if diffusion is not None:
        matrix = tracer.call(diffusion, tracer.t) if callable(diffusion) else np.asarray(diffusion, object)
        if matrix.ndim < 2:
            diagonal = tracer.lines(np.full(size, matrix) if matrix.ndim == 0 else matrix, (size,), "diffusion")
            noises = [(k, k, line) for k, line in enumerate(diagonal)]
        else:
            entries = tracer.lines(matrix, (size, matrix.shape[1]), "diffusion")
            noises = [(k // matrix.shape[1], k % matrix.shape[1], line) for k, line in enumerate(entries)]
        noises = [entry for entry in noises if tracer.tape.lines[entry[2]] != ("number", 0.0, ())]
    observables = tuple(
        (name, tracer.lines(tracer.call(each, tracer.t), (), name)[0]) for name, each in observe.items()
    )
    return Equations(tracer.trace(), drifts, tuple(noises), observables, is_stratonovich)


_compiled: dict[Equations, _native.Model] = {}
_MOST_COMPILED = 64


def compile_equations(equations: Equations) -> _native.Model:
    if (model := _compiled.get(equations)) is None:
        if len(_compiled) >= _MOST_COMPILED:
            _compiled.clear()
        model = _compiled[equations] = _native.Model.traced(*equations)
    return model


class Setting(NamedTuple):
    """Where a run will call a function."""

    states: Sequence[str]
    start: np.ndarray
    """Of shape (rows, states)."""
    parameters: Mapping[str, Any]
    """For each, a number or an array of the values that it takes."""
    span: tuple[float, float | None]


def trace_model(
    drift: Function,
    diffusion: Any,
    observe: Mapping[str, Function],
    setting: Setting,
    is_stratonovich: bool,
) -> Equations:
    """Tracing is repeated for every run, so a changed global is seen. Only equations that are new are vetted."""

    def once() -> Equations:
        return _equations(drift, diffusion, observe, Tracer(setting.states, list(setting.parameters)), is_stratonovich)

    equations = once()
    if equations not in _compiled:
        vet(once, equations, [drift, diffusion, *observe.values()])
    return equations


def vet(once: Callable[[], Any], first: Any, functions: Sequence[Any]) -> None:
    """A function that draws random numbers or keeps state would be frozen at one call's values."""
    before = _surroundings(functions)
    if once() != first or _surroundings(functions) != before:
        raise TraceError(
            "the function draws random numbers or keeps state, which compiling would freeze\n"
            f"help: give noise as diffusion= and memory as another state, {OPAQUE}"
        )


def _surroundings(functions: Sequence[Any]) -> list[Any]:
    """What the functions can reach and might change, a few steps deep."""
    found: list[Any] = [random.getstate(), repr(np.random.get_state(legacy=False))]

    def visit(value: Any, depth: int) -> None:
        if isinstance(value, bool | int | float | str):
            found.append(repr(value))
        elif isinstance(value, np.random.Generator):
            found.append(repr(value.bit_generator.state))
        elif isinstance(value, np.random.RandomState | random.Random):
            found.append(value.__reduce__().__repr__())
        elif isinstance(value, np.ndarray):
            found.append(hash(value.tobytes()))
        elif isinstance(value, list | dict | set | tuple):
            found.append(len(value))
            for item in list(value.values() if isinstance(value, dict) else value)[: 100 if depth else 0]:
                visit(item, depth - 1)
        elif depth and (code := getattr(value, "__code__", None)):
            reached = [value.__globals__.get(name) for name in code.co_names]
            reached += [cell.cell_contents for cell in value.__closure__ or ()]
            visit([*reached, value.__defaults__, vars(value), getattr(value, "__self__", None)], depth)
        elif depth and hasattr(value, "__dict__") and not isinstance(value, type | type(np)):
            visit(vars(value), depth)

    visit(list(functions), 4)
    return found
