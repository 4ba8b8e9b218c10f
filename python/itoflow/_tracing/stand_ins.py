"""Copies of functions in which `math.exp`, `np.zeros`, `float`, `max` and their like accept symbols.

Nothing is patched, so other threads see no change. A copy has the same code, but whatever it reads from its globals, its
closure or its defaults is first exchanged for a stand-in. So are the helpers and objects that it reaches that way.
"""

import builtins
import enum
import functools
import math
import operator
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import arrays, elementwise
from .arrays import holds_values, objects
from .elementwise import UFUNCS, where
from .surroundings import is_library
from .symbols import Symbol, Symbols, concrete, fillable, shares_memory, symbolic


def _as_python(value: Any) -> Any:
    """What `float` makes of a symbol, or of an array that holds one."""
    return elementwise.retyped(objects(value).item(), is_numpy=False, is_truth=False)


def _as_integer(value: Any) -> Any:
    return UFUNCS["trunc"](_as_python(value))


def _number_type(original: type, convert: Callable[[Any], Any]) -> type:
    """It converts symbols too, and still serves as a dtype and in `isinstance`."""

    class Like(type):
        def __call__(cls, *arguments: Any) -> Any:
            return convert(*arguments) if holds_values(arguments) else original(*arguments)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, original)

        def __getattr__(cls, name: str) -> Any:
            return getattr(original, name)

    return Like(original.__name__, (), {"dtype": np.dtype(original)})


def _extreme(original: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """`min` or `max` with no branch."""

    def extreme(*arguments: Any, **named: Any) -> Any:
        items = list(arguments[0] if len(arguments) == 1 else arguments)
        if named or not holds_values(items) or any(map(np.ndim, items)):
            return original(items, **named)
        best = items[0]
        for item in items[1:]:
            best = where(beats(item, best), item, best)
        return best

    return extreme


_BUILTINS: dict[str, Any] = {
    "float": _number_type(float, _as_python),
    "int": _number_type(int, _as_integer),
    "min": _extreme(min, operator.lt),
    "max": _extreme(max, operator.gt),
}
_FLOAT64 = _number_type(np.float64, lambda value: symbolic(arrays.cast(value, float)))


def _log(x: Any, base: Any = None) -> Any:
    return UFUNCS["log"](x) if base is None else UFUNCS["log"](x) / UFUNCS["log"](base)


_MATH_ALIKE = (
    "exp exp2 expm1 log2 log10 log1p sqrt cbrt fabs fmod copysign sin cos tan sinh cosh tanh degrees radians erf erfc "
    "isnan isinf isfinite"
)
_MATH: dict[str, Callable[..., Any]] = {name: UFUNCS[name] for name in _MATH_ALIKE.split()}
_MATH |= {f"a{name}": UFUNCS[f"arc{name}"] for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
_MATH |= {
    "pow": UFUNCS["power"],
    "log": _log,
    "hypot": lambda *sides: functools.reduce(UFUNCS["hypot"], sides, 0.0),
}


def _math_function(original: Callable[..., Any]) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        if not holds_values(arguments):
            return original(*arguments)
        return _MATH[original.__name__](*(_as_python(each) if holds_values(each) else each for each in arguments))

    return function


def _fsum(terms: Iterable[Any]) -> Any:
    """With symbols it is an ordinary sum, which differs only by rounding."""
    listed = list(terms)
    return _as_python(sum(listed)) if holds_values(listed) else math.fsum(listed)


def _original(value: Any) -> Any:
    """What a library should get in place of a stand-in."""
    if type(value) in (_Proxy, _LibraryFunction):
        return value._target
    return value.view(np.ndarray) if type(value) is _Table else value


def _lifted(value: Any) -> Any:
    """NumPy looks for symbols in its arguments, but not inside lists of numbers."""
    if type(value) in (list, tuple) and holds_values(value) and _is_nest_of_numbers(value):
        return symbolic(objects(value))
    return value


def _is_nest_of_numbers(items: Any) -> bool:
    if all(isinstance(item, float | int | np.generic) for item in items):
        return True
    return all(
        type(item) in (list, tuple) and len(item) == len(items[0]) and _is_nest_of_numbers(item) for item in items
    )


def _convert(original: Callable[..., Any], values: Any, dtype: Any = None, *others: Any, **named: Any) -> Any:
    """`np.array` and its kin."""
    result = original(values, object, *others, **named)
    if dtype is not None and (np.dtype(dtype) != float or any(map(elementwise.is_truth, result.flat))):
        result = arrays.cast(result, dtype)
    return symbolic(result)


def _logsumexp(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.logaddexp.reduce(a, axis, keepdims=keepdims)


_ON_SYMBOLS: dict[str, Callable[..., Any]] = {
    "array": functools.partial(_convert, np.array),
    "asarray": functools.partial(_convert, np.asarray),
    "asanyarray": functools.partial(_convert, np.asarray),
    "ascontiguousarray": functools.partial(_convert, np.ascontiguousarray),
    "full": lambda shape, fill_value, dtype=None: _convert(np.asarray, np.full(shape, fill_value, object), dtype),
    "logsumexp": _logsumexp,
    "softmax": lambda x, axis=None: np.exp(x - _logsumexp(x, axis, keepdims=True)),
}
"""Functions of NumPy and SciPy that do not ask their arguments what to do."""


class _LibraryFunction:
    """A function of NumPy or SciPy, whose new arrays of floats can be filled with symbols."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._target, name)
        return _LibraryFunction(member) if callable(member) else member

    def __call__(self, *given: Any, **given_by_name: Any) -> Any:
        function = self._target
        arguments = tuple(_lifted(_original(each)) for each in given)
        named = {key: _lifted(_original(each)) for key, each in given_by_name.items()}
        own = _ON_SYMBOLS.get(getattr(function, "__name__", ""))
        is_converted = isinstance(own, functools.partial) and any(isinstance(each, Symbols) for each in arguments)
        if own and (is_converted or holds_values([*arguments, *named.values()])):
            return own(*arguments, **named)
        if function is np.empty:
            function = np.zeros  # or else whatever was in the memory would be recorded
        if (getattr(function, "__module__", None) or "").startswith("scipy") and not holds_values(arguments):
            arguments = concrete(arguments)
        result = function(*arguments, **named)
        return symbolic(result if shares_memory(result, (*arguments, *named.values())) else fillable(result))


class _Table(np.ndarray):
    """A view of an array of numbers, which a symbol can index and from which come arrays that can be filled."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        if "out" in named:
            named["out"] = tuple(map(_original, named["out"]))
        result = getattr(ufunc, method)(*map(_original, inputs), **named)
        return result if "out" in named else fillable(result)

    def __getitem__(self, key: Any) -> Any:
        table = self.view(np.ndarray)
        return table.astype(object).view(Symbols)[key] if holds_values(key) else super().__getitem__(key)

    def copy(self, order: Any = "C") -> Any:
        return fillable(self.view(np.ndarray).copy(order))


class _List(list[Any]):
    """A copy of a list, which a symbol can index."""

    def __getitem__(self, key: Any) -> Any:
        return symbolic(arrays.entry(list(self), key)) if type(key) is Symbol else super().__getitem__(key)


class _Dict(dict[Any, Any]):
    """A copy of a dictionary, in which looking for a symbol takes a branch for each key."""

    def _key(self, key: Any) -> Any:
        if type(key) is not Symbol:
            return key
        return next((each for each in self if isinstance(each, float | int | np.number) and key == each), math.nan)

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self._key(key))

    def __getitem__(self, key: Any) -> Any:
        return super().get(self._key(key), math.nan) if type(key) is Symbol else super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(self._key(key), default)


class _Proxy:
    """A module, or a user's class or object. Its attributes are stand-ins, and its methods get the proxy as `self`."""

    _target: Any
    _stand_ins: "StandIns"

    def __init__(self, target: Any, stand_ins: "StandIns") -> None:
        vars(self).update(_target=target, _stand_ins=stand_ins)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        member = getattr(type(self._target), name, None)
        if isinstance(member, property):
            return self._stand_ins.of(self._stand_ins.of(member.fget)(self))
        return self._stand_ins.of(getattr(self._target, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._target, name, _original(value))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if isinstance(self._target, type):
            return self._stand_ins.of(self._target(*arguments, **named))
        return self.__getattr__("__call__")(*arguments, **named)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._target)

    def __bool__(self) -> bool:
        return bool(self._target)


class _Sparse(_Proxy):
    """One of SciPy's sparse matrices, which multiply only arrays of numbers."""

    def __matmul__(self, other: Any) -> Any:
        if not holds_values(other):
            return self._stand_ins.of(self._target @ concrete(getattr(other, "_target", other)))
        entries = self._target.tocoo()
        factors = objects(other)
        if len(factors) != entries.shape[1]:
            raise ValueError(f"the shapes {entries.shape} and {factors.shape} do not match in a matrix product")
        product = np.full((entries.shape[0], *factors.shape[1:]), 0.0, object)
        for row, column, weight in zip(entries.row, entries.col, entries.data):
            product[row] = product[row] + float(weight) * factors[column]
        return symbolic(product)

    dot = __matmul__


def _forward(name: str) -> Callable[..., Any]:
    def method(self: _Proxy, *others: Any) -> Any:
        if type(self) is _Sparse:
            others = tuple(getattr(each, "_target", each) for each in others)
        return self._stand_ins.of(self.__getattr__(name)(*others))

    return method


for _name in "getitem len iter neg add radd sub rsub mul rmul truediv matmul".split():
    setattr(_Proxy, f"__{_name}__", _forward(f"__{_name}__"))


class _Globals(dict[str, Any]):
    """Holds nothing but the built-in functions, so that every other name is looked up as it is needed."""

    def __init__(self, original: dict[str, Any], stand_ins: "StandIns") -> None:
        super().__init__(__builtins__=stand_ins.builtins, __name__=original.get("__name__"))
        self.original = original
        self.stand_ins = stand_ins

    def __missing__(self, name: str) -> Any:
        return self.stand_ins.of(self.original[name])

    def was_assigned_to(self) -> bool:
        return any(not name.startswith("__") for name in self)


_UNCHANGED = frozenset({bool, int, float, str, type(None), np.float64, Symbol, Symbols, _Proxy, _Sparse, _Table})


class StandIns:
    """Those of one call. Each thing has one, so `is` still works."""

    def __init__(self) -> None:
        self.builtins = {**vars(builtins), **_BUILTINS, "__import__": self._import, "super": self._super}
        self._made: dict[int, Any] = {}
        self._originals: list[Any] = []  # kept alive, so that no id is used twice
        self._globals: list[_Globals] = []

    def of(self, value: Any) -> Any:
        """What a copied function sees in place of the value."""
        if type(value) in _UNCHANGED:
            return value
        if id(value) not in self._made:
            self._originals.append(value)
            self._made[id(value)] = value  # for a container that holds itself
            self._made[id(value)] = self._make(value)
        return self._made[id(value)]

    def were_changed(self) -> bool:
        """Whether the function wrote to a global or to a copied container, which the original did not get."""
        for original in self._originals:
            copy = self._made[id(original)]
            if type(copy) in (_List, _Dict) and not self._is_same(original, copy):
                return True
        return any(each.was_assigned_to() for each in self._globals)

    def _is_same(self, original: Any, copy: Any) -> bool:
        pairs = zip(original.values(), copy.values()) if type(copy) is _Dict else zip(original, copy)
        return len(original) == len(copy) and all(self.of(a) is b for a, b in pairs)

    def _import(self, *arguments: Any, **named: Any) -> Any:
        # Compiled code imports through the running frame's built-ins too, but it passes a list of no names.
        module = __import__(*arguments, **named)
        return module if len(arguments) > 3 and arguments[3] == [] else self.of(module)

    def _super(self, *arguments: Any) -> Any:
        if not arguments:
            caller = sys._getframe(1)
            arguments = (caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]])
        kind, instance = arguments
        return _Proxy(super(_original(kind), instance), self)

    def _make(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.FunctionType and not is_library(value.__globals__.get("__name__")):
            return self._copy(value)
        if kind is types.MethodType and not is_library(getattr(value, "__module__", None)):
            return types.MethodType(self.of(value.__func__), self.of(value.__self__))
        if kind is functools.partial:
            return functools.partial(self.of(value.func), *self._all(value.args), **self.of(value.keywords))
        if kind is types.ModuleType:
            is_left = is_library(value.__name__) and value.__name__.partition(".")[0] not in ("math", "numpy", "scipy")
            return value if is_left else _Proxy(value, self)
        if kind is np.ndarray:
            return value.view(_Table) if value.ndim and value.dtype.kind in "fi" else value
        if kind is list:
            return _List(self._all(value))
        if kind is tuple:
            return self._all(value)
        if isinstance(value, tuple) and hasattr(kind, "_make"):  # a named tuple
            return kind._make(self._all(value))
        if kind is dict:
            return _Dict(zip(value, self._all(value.values())))
        if value is np.vectorize:
            return lambda *arguments, **named: self.of(np.vectorize(*arguments, **named))
        if kind is np.vectorize and not value.excluded and value.signature is None:
            return lambda *arguments: symbolic(arrays.each(self.of(value.pyfunc), *arguments))
        if kind.__module__.startswith("numba") and hasattr(value, "py_func"):
            return self.of(value.py_func)
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
            return _Sparse(value, self)
        if kind is types.SimpleNamespace or _is_users(value if isinstance(value, type) else kind):
            return _Proxy(value, self)
        return _library_stand_in(value)

    def _all(self, values: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(map(self.of, values))

    def _copy(self, function: types.FunctionType) -> types.FunctionType:
        self._globals.append(_Globals(function.__globals__, self))
        originals = function.__closure__ or ()
        cells = tuple(cell if _is_shared(cell) else types.CellType() for cell in originals)
        copy = types.FunctionType(function.__code__, self._globals[-1], function.__name__, None, cells)
        self._made[id(function)] = copy  # for a function that calls itself
        for name, original, cell in zip(function.__code__.co_freevars, originals, cells):
            if cell is not original:  # `super()` needs the class itself
                cell.cell_contents = original.cell_contents if name == "__class__" else self.of(original.cell_contents)
        copy.__defaults__ = self.of(function.__defaults__)
        copy.__kwdefaults__ = self.of(function.__kwdefaults__)
        copy.__dict__ = function.__dict__
        return copy


def _is_shared(cell: types.CellType) -> bool:
    """Whether a copy uses this very variable, as it must for an assignment to be noticed."""
    try:
        return type(cell.cell_contents) in _UNCHANGED
    except ValueError:  # it has no value yet
        return True


def _is_users(kind: type) -> bool:
    is_data = issubclass(kind, BaseException | enum.Enum | tuple | list | dict | float | int | str | np.ndarray)
    return not is_data and not is_library(kind.__module__)


def _library_stand_in(value: Any) -> Any:
    if value is np.float64:
        return _FLOAT64
    if isinstance(value, type) or not callable(value):
        return value
    name = getattr(value, "__name__", "")
    if value is math.fsum:
        return _fsum
    if name in _MATH and getattr(value, "__self__", None) is math:
        return _math_function(value)
    if isinstance(value, np.ufunc) or (getattr(value, "__module__", None) or "").startswith(("numpy", "scipy")):
        return _LibraryFunction(value) if name else value
    return value
