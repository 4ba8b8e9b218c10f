"""The functions of whole arrays that NumPy's own code gets wrong, or cannot do, for arrays of recorded values.

They are written in NumPy, whose calls come back to `symbols`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import elementwise
from .elementwise import Scalar, where
from .tape import Refusal, Value

Array = Any  # an array of recorded values and numbers, or anything that NumPy makes into one


class Integers(np.ndarray):
    """Marks an array of objects that stands for one of integers."""


def objects(values: Array) -> np.ndarray:
    """As a plain array of objects, on which NumPy does not call back."""
    return np.asarray(values, object)


def each(function: Callable[..., Scalar], *arrays: Array) -> Array:
    """Broadcasts a function of single values."""
    return np.frompyfunc(function, len(arrays), 1)(*map(objects, arrays))


def holds_values(thing: Any) -> bool:
    """Whether there is a recorded value anywhere in it."""
    if isinstance(thing, Value):
        return True
    if isinstance(thing, (list, tuple)):
        return any(map(holds_values, thing))
    if isinstance(thing, np.ndarray):
        return thing.dtype.hasobject and any(map(holds_values, thing.flat))
    return False


def holds_truths(values: Array) -> bool:
    """Whether NumPy would hold it as `bool`s."""
    if isinstance(values, np.ndarray):
        return values.size > 0 and all(map(elementwise.is_truth, values.flat))
    return elementwise.is_truth(values)


def cast(values: Array, dtype: Any) -> Array:
    """What converting to `dtype` does to the values."""
    kind = np.dtype(dtype)
    if kind.kind == "O":
        return values
    if kind.kind == "b":
        return each(elementwise.as_truth, values)
    if kind.kind == "i" and kind.itemsize >= 4:
        return objects(each(elementwise.UFUNCS["trunc"], values)).view(Integers)
    if kind.kind == "f" and kind.itemsize >= 8:
        return each(elementwise.as_number, values)
    raise Refusal(f"a conversion to {kind} cannot be compiled")


_add = np.frompyfunc(elementwise.UFUNCS["add"], 2, 1, identity=0.0)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b`."""
    a = objects(a)
    b = objects(b)
    if 0 in (a.ndim, b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not match in a matrix product")
    if b.ndim == 1:
        return _add.reduce(each(elementwise.sparse_product, a, b), -1)
    return _add.reduce(each(elementwise.sparse_product, a[..., None], b[..., None, :, :] if a.ndim > 1 else b), -2)


def look_up(table: Sequence[Array], edges: Sequence[Scalar], x: Scalar) -> Array:
    """The first entry of the table whose edge is above `x`, or else the last, which has no edge."""
    if len(table) == 1:
        return table[0]
    half = len(table) // 2
    below = look_up(table[:half], edges[: half - 1], x)
    above = look_up(table[half:], edges[half:], x)
    return each(where, x < edges[half - 1], below, above)


def entry(table: Array, index: Scalar) -> Array:
    """`table[index]`, and NaN where that would raise."""
    position = where(index < 0, index + len(table), index)
    is_valid = (position >= 0) & (position < len(table)) & (np.floor(position) == position)
    return each(where, is_valid, look_up(table, range(1, len(table)), position), math.nan)


def _interp(x: Array, xp: Array, fp: Array, left: Scalar = None, right: Scalar = None, period: Any = None) -> Array:
    knots = objects(xp)
    heights = objects(fp)
    if period is not None:
        phases = np.asarray(xp, float) % abs(period)
        order = np.argsort(phases)
        around = [phases[order[-1]] - abs(period), *phases[order], phases[order[0]] + abs(period)]
        return _interp(x % abs(period), around, heights[[order[-1], *order, order[0]]])
    slopes = each(elementwise.UFUNCS["divide"], np.diff(heights), np.diff(knots))
    pieces = np.column_stack([knots, heights, [*slopes, 0.0]])

    def at(point: Scalar) -> Scalar:
        knot, height, slope = look_up(list(pieces), list(knots[1:]), point)
        value = where(point < knots[0], heights[0] if left is None else left, slope * (point - knot) + height)
        return where(point > knots[-1], heights[-1] if right is None else right, value)

    return each(at, x)


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    x = x * 1.0
    axes = tuple(range(np.ndim(x))) if axis is None else tuple(np.atleast_1d(axis))
    is_matrix = len(axes) == 2
    if ord is None or ord == ("fro" if is_matrix else 2):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if is_matrix and ord in (1, -1, math.inf, -math.inf):
        summed = np.sum(abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
        return (np.max if ord > 0 else np.min)(summed, axes, keepdims=keepdims)
    if len(axes) != 1:
        raise Refusal(f"the matrix norm of order {ord} cannot be compiled")
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axes, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axes, keepdims=keepdims) ** (1 / ord)


def _eliminate(rows: np.ndarray) -> Scalar:
    """Makes the leading square triangular in place, with each path's own pivots. Returns the sign of the exchanges."""
    sign = 1.0
    for k in range(len(rows)):
        for below in range(k + 1, len(rows)):
            is_better = abs(rows[below, k]) > abs(rows[k, k])
            rows[[k, below], k:] = each(where, is_better, rows[[below, k], k:], rows[[k, below], k:])
            sign = where(is_better, -sign, sign)
        for below in range(k + 1, len(rows)):
            factor = where(rows[k, k] == 0, 0.0, elementwise.UFUNCS["divide"](rows[below, k], rows[k, k]))
            rows[below, k + 1 :] -= each(elementwise.sparse_product, factor, rows[k, k + 1 :])
    return sign


def _square(a: Array) -> np.ndarray:
    matrix = objects(a)
    if matrix.ndim != 2 or len(matrix) != len(matrix.T):
        raise Refusal(f"linear algebra can be compiled for one square matrix, not the shape {matrix.shape}")
    return matrix


def _solve(a: Array, b: Array) -> Array:
    rows = np.column_stack([_square(a), objects(b)])
    size = len(rows)
    _eliminate(rows)
    solution = rows[:, size:]
    for k in reversed(range(size)):
        rest = solution[k] - matmul(rows[k, k + 1 : size], solution[k + 1 :])
        solution[k] = each(elementwise.UFUNCS["divide"], rest, rows[k, k])
    return solution.reshape(np.shape(b))


def _det(a: Array) -> Scalar:
    rows = _square(a).copy()
    return _eliminate(rows) * math.prod(rows.diagonal())


def _sort(a: Array, axis: int | None = -1) -> Array:
    """By exchanges of neighbours, which need no branch."""
    rows = objects(a).flatten() if axis is None else objects(a).swapaxes(axis, 0).copy()
    for sweep in range(len(rows)):
        for k in range(sweep % 2, len(rows) - 1, 2):
            pair = rows[k : k + 2].copy()
            rows[k] = each(elementwise.UFUNCS["fmin"], *pair)
            rows[k + 1] = each(elementwise.UFUNCS["maximum"], *pair)
    return rows.swapaxes(axis or 0, 0)


def _round(a: Array, decimals: int = 0) -> Array:
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


def _select(condlist: Sequence[Array], choicelist: Sequence[Array], default: Array = 0) -> Array:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = each(where, condition, choice, default)
    return default


def _nan_to_num(x: Array, copy: bool = True, nan: Scalar = 0.0, posinf: Scalar = None, neginf: Scalar = None) -> Array:
    result = each(elementwise.nan_to_num, x, nan, posinf, neginf)
    if not copy and np.ndim(x):
        x[...] = result
    return result


def _full_like(a: Array, fill_value: Array, dtype: Any = None, *, shape: Any = None, **layout: Any) -> Array:
    if dtype is None or np.dtype(dtype) == object:
        dtype = bool if holds_truths(a) else int if isinstance(a, Integers) else float
    return cast(np.full(np.shape(a) if shape is None else shape, objects(fill_value), object), dtype)


def _isclose(a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    def is_close(x: Scalar, y: Scalar) -> Scalar:
        is_near = (abs(x - y) <= atol + rtol * abs(y)) & (abs(y) < math.inf)
        return is_near | (x == y) | (equal_nan & (x != x) & (y != y))

    return each(is_close, a, b)


def _without_nan(reduction: Callable[..., Array], neutral: float) -> Callable[..., Array]:
    return lambda a, *others, **named: reduction(np.where(np.isnan(a), neutral, a), *others, **named)


FUNCTIONS: dict[Any, Callable[..., Array]] = {
    np.where: lambda condition, *choices: each(where, condition, *choices) if choices else objects(condition).nonzero(),
    np.select: _select,
    np.interp: _interp,
    np.round: _round,
    np.around: _round,
    np.sort: _sort,
    np.isclose: _isclose,
    np.nan_to_num: _nan_to_num,
    np.nansum: _without_nan(np.sum, 0.0),
    np.nanprod: _without_nan(np.prod, 1.0),
    np.nanmax: lambda a, axis=None, **named: np.fmax.reduce(a, axis, **named),
    np.nanmin: lambda a, axis=None, **named: np.fmin.reduce(a, axis, **named),
    np.nanmean: lambda a, *others, **named: np.nansum(a, *others, **named) / np.sum(a == a, *others, **named),
    np.count_nonzero: lambda a, axis=None, **named: np.sum(a != 0, axis, **named),
    np.full_like: _full_like,
    np.zeros_like: lambda a, dtype=None, **named: _full_like(a, 0.0, dtype, **named),
    np.empty_like: lambda a, dtype=None, **named: _full_like(a, 0.0, dtype, **named),
    np.ones_like: lambda a, dtype=None, **named: _full_like(a, 1.0, dtype, **named),
    np.linalg.norm: _norm,
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
    np.linalg.det: _det,
}
