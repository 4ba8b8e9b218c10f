"""Models, and the options that describe a run."""

import functools
import operator
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _native
from ._cuda import load_nvrtc
from ._trace import Equations, compile_equations

Options = dict[str, Any]  # only those that were given, as `crates/python/src/options.rs` reads them


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> _native.Model:
    return _native.Model(text)


class Model:
    """Equations as text, or a .sde file of them. Making one checks the text; `solve` takes the text itself as well."""

    def __init__(self, source: str | os.PathLike[str] | Equations) -> None:
        if not isinstance(source, Equations):
            source = os.fspath(source)
            if "=" not in source or source.endswith(".sde"):
                source = _native.Model.read_text(source)
        self.source = source
        self._native = compile_equations(source) if isinstance(source, Equations) else _parse(source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.source,)

    def __repr__(self) -> str:
        return (
            f"Model({self.source!r})"
            if isinstance(self.source, str)
            else f"Model(traced, states={self.source.trace.states})"
        )


def count(value: Any, name: str) -> int:
    """Counts may be written as 1e6."""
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
    name = (
        dtype
        if isinstance(dtype, str)
        else str(dtype).removeprefix("torch.")
        if not isinstance(dtype, type)
        else dtype.__name__
    )
    if name not in ("f64", "float64", "float", "f32", "float32"):
        raise ValueError(f"unknown dtype {dtype!r}\nhelp: use 'f64' or 'f32'")
    return name.endswith("32")


def options(**given: Any) -> Options:
    found: Options = {}
    for key, value in given.items():
        if value is None:
            continue
        if key in ("steps", "paths", "seed", "threads"):
            found[key] = value if type(value) is int and 0 <= value < 2**64 else count(value, key)
        elif key == "dtype":
            found.update({"f32": True} if value != "f64" and is_single(value) else {})
        elif key == "device":
            load_nvrtc()
            found[key] = str(value)
        elif key == "params":
            found[key] = {
                name: float(each) if np.ndim(each) == 0 else _list(each, name) for name, each in value.items()
            }
        elif key == "sweep":
            found[key] = {name: _list(each, name) for name, each in value.items()}
        elif key == "grid" or (key == "save" and not isinstance(value, str)):
            found[key] = _list(value, key)
        else:
            found["from" if key == "t0" else key] = value
    if len(stepping := found.keys() & {"steps", "dt", "grid", "tol"}) > 1:
        raise ValueError(f"{' and '.join(sorted(stepping))} cannot be given together\nhelp: give one step option")
    return found


def add_start(found: Options, start: Any, states: int | None) -> None:
    """One row for all paths, one row for each, or a mapping from some states' names to either."""
    dtype = np.float32 if "f32" in found else np.float64
    if isinstance(start, Mapping):
        found["start_names"] = list(start)
        start = np.column_stack(np.broadcast_arrays(*(_list(values, name) for name, values in start.items())))
    array = floats(start, "start", dtype)
    if array.ndim > 2:
        raise ValueError(
            f"start has shape {array.shape}\nhelp: give (paths, states), or pass opaque=True for other shapes"
        )
    found["start"] = array if array.ndim == 2 else array.reshape((-1, 1) if states == 1 else (1, -1))
