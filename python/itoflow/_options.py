"""Checks what users pass, and turns it into the options of a run."""

import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np

from ._cuda import load_nvrtc


class Options(TypedDict, total=False):
    """Only those that were given. `crates/python/src/options.rs` reads them, and rejects any other key."""

    t0: float
    to: float
    steps: int
    dt: float
    tol: float
    grid: np.ndarray
    method: str
    paths: int
    seed: int
    first_path: int
    device: str
    save: str | np.ndarray
    params: dict[str, Any]
    sweep: dict[str, np.ndarray]
    start: np.ndarray
    start_names: list[str]
    threads: int
    out: str | os.PathLike[str]
    is_single: bool
    streams: bool
    plots: bool


class Span(NamedTuple):
    start: float
    end: float | None


def span(found: Options) -> Span:
    grid = found.get("grid")
    if grid is not None and len(grid):
        return Span(grid[0], grid[-1])
    return Span(found.get("t0", 0.0), found.get("to"))


def has_fixed_steps(found: Options) -> bool:
    return "steps" in found or "dt" in found or "grid" in found


def count(value: Any, name: str) -> int:
    """Counts may be written as 1e6."""
    if type(value) is int and 0 <= value < 2**64:
        return value
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if not hasattr(whole, "__index__") or not 0 <= operator.index(whole) < 2**64:
        raise ValueError(f"{name} is {value!r}\nhelp: give a whole number that is not negative")
    return operator.index(whole)


def floats(values: Any, what: str, dtype: Any = np.float64) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{what} holds {array.dtype} values\nhelp: give real numbers")
    return np.require(array, dtype, "A")


def _list(values: Any, what: str) -> np.ndarray:
    array = np.atleast_1d(floats(values, what))
    if array.ndim != 1:
        raise ValueError(f"{what} has shape {array.shape}\nhelp: give one row of numbers")
    return array


def is_single(dtype: Any) -> bool:
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in ("f64", "float64", "float", "f32", "float32"):
        raise ValueError(f"unknown dtype {dtype!r}\nhelp: use 'f64' or 'f32'")
    return name.endswith("32")


def is_stratonovich(calculus: str) -> bool:
    if calculus not in ("ito", "stratonovich"):
        raise ValueError(f"unknown calculus {calculus!r}\nhelp: use 'ito' or 'stratonovich'")
    return calculus == "stratonovich"


def _as_given(value: Any, _: str) -> Any:
    return value


def _device(device: Any, _: str) -> str:
    load_nvrtc()
    return str(device)


def _save(save: Any, key: str) -> str | np.ndarray:
    return save if isinstance(save, str) else _list(save, key)


def _params(params: Mapping[str, Any], _: str) -> dict[str, Any]:
    return {name: _parameter(values, name) for name, values in params.items()}


def _parameter(values: Any, name: str) -> float | np.ndarray:
    if isinstance(values, float | int):
        return float(values)
    if np.ndim(values):
        return _list(values, name)
    if isinstance(values, complex | np.complexfloating | np.ndarray):  # `float` would drop an imaginary part
        values = floats(values, name)
    return float(values)


def _sweep(sweep: Mapping[str, Any], _: str) -> dict[str, np.ndarray]:
    return {name: _list(values, name) for name, values in sweep.items()}


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "t0": _as_given,
    "steps": count,
    "dt": _as_given,
    "grid": _list,
    "tol": _as_given,
    "paths": count,
    "params": _params,
    "sweep": _sweep,
    "method": _as_given,
    "seed": count,
    "device": _device,
    "save": _save,
    "threads": count,
    "out": _as_given,
}


def run_options(given: Mapping[str, Any], to: float | None = None) -> Options:
    """From the arguments that every kind of run shares with `solve`."""
    found: dict[str, Any] = {} if to is None else {"to": to}
    for key, value in given.items():
        if key == "dtype":
            if value is not None:
                found["is_single"] = is_single(value)
        elif key not in _READERS:
            raise TypeError(f"unknown option {key!r}\nhelp: the options are {', '.join(sorted([*_READERS, 'dtype']))}")
        elif value is not None:
            found[key] = _READERS[key](value, key)
    if len(stepping := found.keys() & {"steps", "dt", "grid", "tol"}) > 1:
        raise ValueError(f"{' and '.join(sorted(stepping))} cannot be given together\nhelp: give one step option")
    return cast(Options, found)


def add_start(found: Options, start: Any, states: int | None) -> None:
    """One row for all paths, one row for each, or a mapping from some states' names to either."""
    if isinstance(start, Mapping):
        found["start_names"] = list(start)
        start = stack_states(start)
    array = floats(start, "start", np.float32 if found.get("is_single") else np.float64)
    if array.ndim > 2:
        raise ValueError(
            f"start has shape {array.shape}\nhelp: give (paths, states); only an opaque function takes other shapes"
        )
    found["start"] = array if array.ndim == 2 else array.reshape((-1, 1) if states == 1 else (1, -1))


def stack_states(start: Mapping[str, Any]) -> np.ndarray:
    """Of shape (rows, states)."""
    return np.column_stack(np.broadcast_arrays(*(_list(values, name) for name, values in start.items())))


def state_names(size: int) -> list[str]:
    """For a function's states, where the start does not name them."""
    return ["x"] if size == 1 else [f"x{k}" for k in range(size)]


def has_rows(start: Any) -> bool:
    """Whether a function's start says how many paths there are."""
    if isinstance(start, Mapping):
        return any(np.ndim(values) for values in start.values())
    return np.ndim(start) > 1
