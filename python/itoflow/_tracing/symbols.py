"""Symbolic numbers and arrays. Calling a NumPy function on them writes down what it would compute."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from . import arrays, elementwise
from .arrays import holds_truths, holds_values, objects
from .elementwise import ON_NUMBERS, UFUNCS, is_numpy, is_truth
from .tape import Refusal, Value


def symbolic(value: Any) -> Any:
    """With each array of objects as `Symbols`, on which NumPy calls back here."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        kind = _IntegerSymbols if isinstance(value, arrays.Integers) else Symbols
        return value.view(kind) if value.ndim else value.item()
    return type(value)(map(symbolic, value)) if type(value) in (list, tuple) else value


def fillable(value: Any) -> Any:
    """An array of floats as a copy that symbols can be written into."""
    is_floats = type(value) is np.ndarray and value.dtype == float and value.ndim > 0
    return value.astype(object).view(Symbols) if is_floats else value


def concrete(value: Any) -> Any:
    """With `Symbols` that hold only numbers as ordinary arrays."""
    if isinstance(value, Symbols):
        return np.array(value.tolist(), int if isinstance(value, arrays.Integers) else None).reshape(value.shape)
    return type(value)(map(concrete, value)) if type(value) in (list, tuple) else value


def _plain(value: Any) -> Any:
    """An operand of a ufunc, such that NumPy does not call back here."""
    if type(value) is Symbol:
        return objects(value if value.is_numpy else elementwise.retyped(value, is_numpy=True, is_truth=value.is_truth))
    if isinstance(value, Symbols):
        return value.view(np.ndarray)
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise Refusal("a masked array cannot be compiled", "pick the entries with a plain index, as in x[~a.mask]")
    return value


_IDENTITIES = {"add": 0.0, "multiply": 1.0, "logical_and": True, "logical_or": False}


@functools.cache
def _on_objects(name: str, inputs: int) -> Any:
    return np.frompyfunc(UFUNCS[name], inputs, 1, identity=_IDENTITIES.get(name))


def _apply(ufunc: np.ufunc, method: str, inputs: list[Any], named: dict[str, Any]) -> Any:
    """A ufunc's method, on plain arrays."""
    name = ufunc.__name__
    if name == "matmul" and not named:
        return arrays.matmul(*inputs)
    if name not in UFUNCS:
        raise Refusal(f"{name} cannot be compiled", "write it with other functions")
    dtype = named.pop("dtype", None)
    if method in ("reduce", "accumulate", "reduceat"):
        inputs[0] = _terms(name, inputs[0], dtype, named.pop("where", True))
    elif dtype is not None and np.dtype(dtype) != bool:
        inputs = [objects(arrays.cast(each, dtype)) for each in inputs]
    return getattr(_on_objects(name, ufunc.nin), method)(*inputs, **named)


def _terms(name: str, values: Any, dtype: Any, condition: Any) -> np.ndarray:
    """What a reduction by the ufunc of this name combines."""
    if name.startswith("logical_"):
        dtype = bool
    elif dtype is None and name in ("add", "multiply") and any(map(is_truth, objects(values).flat)):
        dtype = float  # `np.sum` counts truth values, though `+` does not
    if dtype is not None:
        values = arrays.cast(values, dtype)
    if condition is not True:
        if name not in _IDENTITIES:
            raise Refusal(f"a reduction by {name} cannot be compiled with where=", "select the terms with np.where")
        values = np.where(condition, values, _IDENTITIES[name])
    return objects(values)


def _needs_a_number() -> NoReturn:
    raise Refusal(
        "the function needs a value as a plain number, for a library or for an array made elsewhere or not of floats",
        "compute with NumPy or math, and fill only arrays of floats that the function makes itself, as np.zeros(n) does",
    )


class _Dispatch:
    """What NumPy calls in place of its own functions, and the methods that single numbers share with arrays."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        if ufunc is np.divmod and not named:
            return np.floor_divide(*inputs), np.remainder(*inputs)
        (out,) = named.pop("out", [None])
        condition = named.pop("where", True) if method == "__call__" else True
        if method == "at" or holds_values([*inputs, *named.values()]):
            result = _apply(ufunc, method, list(map(_plain, inputs)), named)
        else:
            result = fillable(getattr(ufunc, method)(*concrete(inputs), **_concrete_values(named)))
        if out is None:
            return symbolic(result)
        if out.dtype != object and holds_values([result, condition]):
            _needs_a_number()
        out[...] = result if condition is True else np.where(condition, result, out)
        return out

    def __array_function__(self, function: Any, types: Any, arguments: Any, named: Any) -> Any:
        if function not in _ANY_CONTENTS and not holds_values([*arguments, *named.values()]):
            return _without_values(function, arguments, named)
        if own := arrays.FUNCTIONS.get(function):
            return symbolic(own(*arguments, **named))
        boxed = tuple(objects(each).view(Symbols) if type(each) is Symbol else each for each in arguments)
        return symbolic(_numpys_own(function, boxed, named))

    def astype(self, dtype: Any, *layout: Any, copy: bool = True, **named: Any) -> Any:
        if not holds_values(self):
            return fillable(concrete(self).astype(dtype))
        return symbolic(arrays.cast(objects(self).copy(), dtype))

    def round(self, decimals: int = 0) -> Any:
        return np.round(self, decimals)  # type: ignore[call-overload]


_ANY_CONTENTS = {np.zeros_like, np.empty_like, np.ones_like, np.full_like, np.shape, np.ndim, np.size}
_WRITERS = {np.copyto, np.put, np.place, np.putmask, np.fill_diagonal, np.put_along_axis}


def _numpys_own(function: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    return np.empty(0).__array_function__(function, (np.ndarray,), arguments, named)


def _concrete_values(named: dict[str, Any]) -> dict[str, Any]:
    return {key: concrete(value) for key, value in named.items()}


def _without_values(function: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """On numbers alone all of NumPy works. But a view or a write must be of the array that may be filled later."""
    if function not in _WRITERS and named.get("out") is None:
        numbers = concrete(arguments)
        result = function(*numbers, **_concrete_values(named))
        parts = result if isinstance(result, list | tuple) else [result]
        if not any(shares_memory(part, numbers) for part in parts):
            return fillable(result)
    return symbolic(_numpys_own(function, arguments, named))


def shares_memory(result: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether the result is one of the arguments, or a view of one."""
    given = [each for each in arguments if isinstance(each, np.ndarray)]
    return isinstance(result, np.ndarray) and any(np.may_share_memory(result, each) for each in given)


def _decided(key: Any) -> Any:
    """An index with each symbolic mask as a real one, which takes a branch for each of its entries."""
    if type(key) is tuple:
        return tuple(map(_decided, key))
    if isinstance(key, Symbols) and holds_truths(key):
        return objects(key).astype(bool)
    return key


class Symbols(_Dispatch, np.ndarray):  # type: ignore[misc]
    """An array of symbols and numbers. Slicing and reshaping are NumPy's own."""

    def __getitem__(self, key: Any) -> Any:
        if type(key) is Symbol and not key.is_truth:
            return symbolic(arrays.entry(objects(self), key))
        return np.ndarray.__getitem__(self, key if type(key) is int else _decided(key))

    def __iter__(self) -> Any:
        return iter(objects(self)) if self.ndim == 1 else np.ndarray.__iter__(self)

    def __setitem__(self, key: Any, value: Any) -> None:
        is_mask = isinstance(key, Symbols) and key.shape == self.shape and holds_truths(key)
        if is_mask and np.ndim(value) == 0:
            value = np.where(key, value, self)
            key = ...
        if holds_truths(value) != holds_truths(self):
            value = arrays.cast(value, bool if holds_truths(self) else float)
        np.ndarray.__setitem__(self, _decided(key), value)


class _IntegerSymbols(Symbols, arrays.Integers):  # type: ignore[misc]
    """What is written into it loses its fraction."""

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, symbolic(arrays.cast(value, int)))


class Symbol(_Dispatch, Value):
    """A number that differs from path to path or from time to time."""

    __slots__ = ()
    shape = ()
    ndim = 0
    size = 1
    imag = 0.0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So `isinstance(t, float)` and `np.isscalar(t)` hold."""
        return float

    @property
    def real(self) -> "Symbol":
        return self

    def item(self) -> Any:
        return elementwise.retyped(self, is_numpy=False, is_truth=self.is_truth)

    def copy(self) -> "Symbol":
        return self

    def __copy__(self) -> "Symbol":
        return self

    def __deepcopy__(self, memo: Any) -> "Symbol":
        return self

    def __bool__(self) -> bool:
        if self.tape.decide is None:
            raise Refusal("the function branches on a value")
        return self.tape.decide(self.line)

    def __float__(self) -> NoReturn:
        _needs_a_number()

    __int__ = __float__

    def __hash__(self) -> NoReturn:
        raise Refusal(
            "the function uses a value as a key of a dictionary, a set or a cache",
            "compare it with each key, using if or np.where",
        )

    def __round__(self, digits: int | None = None) -> Any:
        if digits and not self.is_numpy:
            raise Refusal("Python's round to some decimals cannot be compiled")
        rounded = np.round(self, digits or 0)  # type: ignore[call-overload]
        return rounded.item() if digits is None else rounded

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self


def _operator(name: str, is_reflected: bool) -> Callable[..., Any]:
    ufunc = getattr(np, name)
    on_numbers = ON_NUMBERS.get(name, UFUNCS[name])

    def method(self: Symbol, other: Any) -> Any:
        kind = type(other)
        if kind is not Symbol and kind is not float and isinstance(other, np.ndarray | list | tuple):
            return ufunc(other, self) if is_reflected else ufunc(self, other)
        function = on_numbers
        if self.is_truth and is_truth(other) and (self.is_numpy or is_numpy(other)):
            if name == "add" and self.tape.decide is None:
                # This may be `np.sum` of a list, which counts. The call with stand-ins can tell.
                raise Refusal("the function adds truth values")
            function = UFUNCS[name]
        return function(other, self) if is_reflected else function(self, other)

    return method


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others, **named: function(self, *others, **named)


_BINARY_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "pow": "power",
    "mod": "remainder",
    "floordiv": "floor_divide",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
}
_UNARY_OPERATORS = {
    "neg": "negative",
    "pos": "positive",
    "abs": "absolute",
    "invert": "invert",
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
}


def _add_methods() -> None:
    for operator, name in _BINARY_OPERATORS.items():
        setattr(Symbol, f"__{operator}__", _operator(name, is_reflected=False))
        setattr(Symbol, f"__r{operator}__", _operator(name, is_reflected=True))
    for operator, name in _UNARY_OPERATORS.items():
        setattr(Symbol, f"__{operator}__", _method(UFUNCS[name]))
    # On a plain array of objects, np.sin(x) calls each element's method of that name.
    for name, function in UFUNCS.items():
        setattr(Symbol, name, _method(function))
    for name in ("clip", "sum", "prod", "mean", "min", "max", "any", "all", "squeeze", "ravel", "reshape"):
        setattr(Symbol, name, _method(getattr(np, name)))


_add_methods()
