"""A user's functions, and the ways of calling them on a batch of paths."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, checked, is_module, is_tensor, namespace, snapshot
from ._options import floats


class Problem(NamedTuple):
    """What to solve, as `solve` got it."""

    model: Any
    start: Any
    diffusion: Any
    observe: Mapping[str, Callable[..., Any]]
    is_stratonovich: bool


def takes(function: Callable[..., Any], name: str) -> bool:
    """Whether the function accepts this keyword argument. One with no signature may accept any."""
    code = getattr(function, "__code__", None)
    if code and not code.co_flags & inspect.CO_VARKEYWORDS:  # `inspect` would take longer than a small solve
        return name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    try:
        accepted = inspect.signature(function.forward if is_module(function) else function).parameters  # type: ignore[attr-defined]
    except ValueError:
        return True
    return name in accepted or any(each.kind is each.VAR_KEYWORD for each in accepted.values())


@dataclasses.dataclass(frozen=True)
class Batched:
    """Calls a function once, with all the paths along the first axis."""

    function: Callable[..., Any]
    what: str
    shape: tuple[int, ...]
    """Of one path's result."""
    shared: Mapping[str, Any]
    per_path: Mapping[str, Array]

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.function

    def __call__(self, t: Any, x: Array) -> Array:
        return self.function(t, x, **self.shared, **self.per_path)

    def for_paths(self, paths: Any) -> "Batched":
        """For a slice or a list of the paths."""
        return dataclasses.replace(self, per_path={name: values[paths] for name, values in self.per_path.items()})

    def snapshot(self) -> "Batched":
        """With its own copy of the parameters."""
        return dataclasses.replace(self, shared=snapshot(self.shared), per_path=snapshot(self.per_path))

    def with_columns(self, axes: int) -> "Batched":
        """With each path's parameters shaped to broadcast against states that have so many axes."""
        shape = (-1, *[1] * (axes - 1))
        columns = {name: values.reshape(shape) for name, values in self.per_path.items()}
        return dataclasses.replace(self, per_path=columns)

    def variants(self, axes: int) -> list["Batched"]:
        """A function may shape a path's parameter itself, as in `k[:, None]`, or count on it to broadcast."""
        return [self, self.with_columns(axes)] if self.per_path else [self]

    def with_whole_parameters(self) -> "Batched":
        """For a function that indexes a list, such as a polynomial's coefficients."""
        return dataclasses.replace(self, shared={**self.shared, **self.per_path}, per_path={})

    def path_by_path(self) -> "PathByPath":
        return PathByPath(self.function, self.what, self.shape, self.shared, self.per_path)


class PathByPath(Batched):
    """Calls a function that is written for one path, once for each."""

    def __call__(self, t: Any, x: Array) -> Array:
        xp = namespace(x)
        times = xp.broadcast_to(xp.reshape(t, (-1,)), (len(x),))
        if is_tensor(x):
            return xp.stack([self._fitted(self.on_path(times[k], x, k)) for k in range(len(x))])
        # A failed path stays NaN without a call, since `math` raises errors where NumPy would go on.
        results = np.full((len(x), *self.shape), np.nan, x.dtype)
        for k in np.flatnonzero(np.isfinite(x).reshape(len(x), -1).all(1)).tolist():
            try:
                result = self.on_path(float(times[k]), x, k)
            except OverflowError:
                continue
            results[k] = self._fitted(floats(result, f"the {self.what}"))
        return results

    def on_path(self, t: Any, x: Array, path: int) -> Any:
        own = {name: values[path] for name, values in self.per_path.items()}
        # A copy, since a function written for SciPy may change its argument.
        state = x[path] if is_tensor(x) else x[path].copy()
        return self.function(t, state, **self.shared, **own)

    def _fitted(self, result: Array) -> Array:
        if result.shape == self.shape:
            return result
        is_one_number = math.prod(result.shape) == math.prod(self.shape) == 1
        is_one_strength = self.what == "diffusion" and result.ndim == 0 and len(self.shape) == 1
        if is_one_number or is_one_strength:
            return namespace(result).broadcast_to(result.reshape(()), self.shape)
        return checked(result, self.shape, self.what)


@dataclasses.dataclass(frozen=True)
class OnOneClock:
    """Presents a whole batch as a single path, so that adaptive steps keep all its rows at one time."""

    batched: Batched
    takes_times: bool
    """Whether the function accepts a time for each row."""

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.batched.function

    def __call__(self, t: Any, x: Array) -> Array:
        xp = namespace(x)
        rows = x[0]
        time = xp.reshape(t, (-1,))[0]
        if self.takes_times:
            time = xp.broadcast_to(time, (len(rows), *[1] * (rows.ndim - 1)))
        return checked(xp.asarray(self.batched(time, rows)), rows.shape, "drift")[None]
