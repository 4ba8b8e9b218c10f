"""Symbolic numbers and arrays. Calling a NumPy function on them writes down what it would compute."""

import functools
import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

Line = tuple[str, float, tuple[int, ...]]  # an operation, a constant's value, and the lines that are its operands
OPAQUE = "or pass opaque=True to run it as it is, on a batch with one row for each path"


class TraceError(TypeError):
    """A function cannot be compiled."""


class Tape:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._known: dict[Line, Symbol] = {}

    def add(self, op: str, number: float = 0.0, operands: tuple[int, ...] = ()) -> "Symbol":
        line = (op, number, operands)
        if (symbol := self._known.get(line)) is None:
            symbol = self._known[line] = Symbol(self, len(self.lines))
            self.lines.append(line)
        return symbol

    def line_of(self, value: Any) -> int:
        if type(value) is Symbol:
            if value.tape is not self:
                raise TraceError(f"the function kept a value from an earlier call\nhelp: make it stateless, {OPAQUE}")
            return value.line
        if isinstance(value, np.ndarray) and value.ndim == 0:
            return self.line_of(value.item())
        if not isinstance(value, float | int | np.floating | np.integer | np.bool_):
            raise TraceError(
                f"a {type(value).__name__} stands where a real number should\nhelp: use real numbers, {OPAQUE}"
            )
        return self.add("number", float(value) if value == value else math.nan).line


def _operation(op: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        for operand in operands:
            if type(operand) is Symbol:
                return operand.tape.add(op, 0.0, tuple(map(operand.tape.line_of, operands)))
        return float(plain(*operands))

    return apply


_PRIMITIVES = {
    "add": "+", "subtract": "-", "negative": "-", "multiply": "*", "divide": "/", "power": "pow", "less": "<",
    "less_equal": "<=", "equal": "==", "not_equal": "!=", "minimum": "min", "maximum": "max", "absolute": "abs",
    "arctan2": "atan2", **{name: name for name in ("exp", "log", "sqrt", "sign", "floor", "sin", "cos", "tan", "tanh")},
}  # fmt: skip
_FUNCTIONS = {name: _operation(op, getattr(np, name)) for name, op in _PRIMITIVES.items()}
_where, _logsumexp = _operation("where", np.where), _operation("logsumexp", np.logaddexp)
_exp, _log, _sqrt, _tanh, _floor, _atan2 = (
    _FUNCTIONS[name] for name in ("exp", "log", "sqrt", "tanh", "floor", "arctan2")
)


def _product(a: Any, b: Any) -> Any:
    # Most entries of a matrix are often zero, and leaving them out keeps a sparse system sparse.
    is_zero = (type(a) is not Symbol and a == 0) or (type(b) is not Symbol and b == 0)
    return 0.0 if is_zero else a * b


def _expm1(x: Any) -> Any:
    return _where(abs(x) < 1, _tanh(0.5 * x) * (_exp(x) + 1), _exp(x) - 1)


def _log1p(x: Any) -> Any:
    return _where(1 + x == 1, x, _log(1 + x) * x / ((1 + x) - 1))


_FUNCTIONS |= {
    "greater": lambda a, b: _FUNCTIONS["less"](b, a),
    "greater_equal": lambda a, b: _FUNCTIONS["less_equal"](b, a),
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "float_power": _FUNCTIONS["power"],
    "cbrt": lambda x: _FUNCTIONS["sign"](x) * abs(x) ** (1 / 3),
    "hypot": lambda a, b: _sqrt(a * a + b * b),
    "ceil": lambda x: -_floor(-x),
    "floor_divide": lambda a, b: _floor(a / b),
    "remainder": lambda a, b: a - b * _floor(a / b),
    "heaviside": lambda x, at_zero: _where(x == 0, at_zero, x > 0),
    "expm1": _expm1,
    "log1p": _log1p,
    "exp2": lambda x: 2.0**x,
    "log2": lambda x: _log(x) / math.log(2),
    "log10": lambda x: _log(x) / math.log(10),
    "logaddexp": _logsumexp,
    "expit": lambda x: _exp(-_logsumexp(0.0, -x)),
    "sinh": lambda x: 0.5 * (_expm1(x) - _expm1(-x)),
    "cosh": lambda x: 0.5 * (_exp(x) + _exp(-x)),
    "arctan": lambda x: _atan2(x, 1.0),
    "arcsin": lambda x: _atan2(x, _sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: _atan2(_sqrt((1 - x) * (1 + x)), x),
    "logical_not": lambda x: x == 0,
    "logical_and": lambda a, b: _where(a, b != 0, 0.0),
    "logical_or": lambda a, b: _where(a, 1.0, b != 0),
}
_FUNCTIONS |= {
    "invert": _FUNCTIONS["logical_not"],
    "bitwise_and": _FUNCTIONS["logical_and"],
    "bitwise_or": _FUNCTIONS["logical_or"],
}


@functools.cache
def _ufunc(name: str, inputs: int) -> Any:
    if name not in _FUNCTIONS:
        raise TraceError(f"np.{name} cannot be compiled\nhelp: write it with other functions, {OPAQUE}")
    return np.frompyfunc(_FUNCTIONS[name], inputs, 1, identity={"add": 0.0, "multiply": 1.0}.get(name))


def _plain(value: Any) -> Any:
    """The same as a plain array of objects, on which NumPy does not call back here."""
    if isinstance(value, Symbols):
        return value.view(np.ndarray)
    if type(value) is Symbol:
        box = np.empty((), object)
        box[()] = value
        return box
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _symbolic(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.view(Symbols) if value.ndim else value.item()
    return type(value)(map(_symbolic, value)) if type(value) in (list, tuple) else value


def _matmul(a: Any, b: Any) -> Any:
    a, b, product = np.asarray(a, object), np.asarray(b, object), np.frompyfunc(_product, 2, 1)
    if b.ndim == 1:
        return product(a, b).sum(-1)
    return product(a[..., None], b[..., None, :, :] if a.ndim > 1 else b).sum(-2)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, 2) or (ord == 2 and axis is None and np.ndim(x) > 1):
        raise TraceError(f"only the Euclidean norm can be compiled\nhelp: write this one out, {OPAQUE}")
    return np.sqrt(_symbolic(np.sum(np.multiply(x, x), axis, keepdims=keepdims)))


_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: np.frompyfunc(_where, 3, 1),
    np.clip: lambda x, low=None, high=None: np.minimum(
        np.maximum(_symbolic(x), -np.inf if low is None else low), np.inf if high is None else high
    ),
    np.linalg.norm: _norm,
    np.zeros_like: lambda x, dtype=None, shape=None: np.full(np.shape(x) if shape is None else shape, 0.0, object),
}
_ARRAY_FUNCTIONS[np.empty_like] = _ARRAY_FUNCTIONS[np.zeros_like]


class _Dispatch:
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        if ufunc is np.matmul:
            return _symbolic(_matmul(*_plain(inputs)))
        named.pop("dtype", None)
        if any(out.dtype != object for out in named.get("out", ())):
            Symbol.__float__(self)
        function = getattr(_ufunc(ufunc.__name__, ufunc.nin), method)
        return _symbolic(function(*_plain(inputs), **{key: _plain(value) for key, value in named.items()}))

    def __array_function__(self, function: Any, types: Any, arguments: Any, named: Any) -> Any:
        if function in (np.max, np.min, np.amax, np.amin):
            return getattr(arguments[0], function.__name__[-3:])(*arguments[1:], **named)
        own = _ARRAY_FUNCTIONS.get(function, function)
        return _symbolic(own(*_plain(arguments), **{key: _plain(value) for key, value in named.items()}))


class Symbols(_Dispatch, np.ndarray):  # type: ignore[misc]
    """An array of symbols and numbers. Indexing, slicing and reshaping are NumPy's own."""


class Symbol(_Dispatch):
    __slots__ = ("line", "tape")
    shape, ndim = (), 0

    def __init__(self, tape: Tape, line: int) -> None:
        self.tape, self.line = tape, line

    def __bool__(self) -> NoReturn:
        raise TraceError(
            "the function branches on a value (with if, and, or, min, max, a mask or a sort), which differs from path to path\n"
            f"help: write np.where(condition, a, b), np.maximum, & and |, {OPAQUE}"
        )

    def __float__(self: Any) -> NoReturn:
        raise TraceError(
            "the function needs a value as a plain number (for math, float, int or an array of floats)\n"
            f"help: write np.sin for math.sin and np.zeros_like(x) for np.zeros(n), {OPAQUE}"
        )

    __int__ = __index__ = __float__
    __hash__ = object.__hash__


def _operator(function: Callable[..., Any], is_reflected: bool) -> Callable[..., Any]:
    def method(self: Symbol, other: Any) -> Any:
        if type(other) is not Symbol and isinstance(other, np.ndarray | list | tuple):
            own = np.frompyfunc(function, 2, 1)
            return _symbolic(own(_plain(other), _plain(self)) if is_reflected else own(_plain(self), _plain(other)))
        return function(other, self) if is_reflected else function(self, other)

    return method


_OPERATORS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power", "mod": "remainder",
    "floordiv": "floor_divide", "and": "logical_and", "or": "logical_or", "lt": "less", "le": "less_equal",
    "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal",
}  # fmt: skip
for _name, _function in _OPERATORS.items():
    setattr(Symbol, f"__{_name}__", _operator(_FUNCTIONS[_function], False))
    setattr(Symbol, f"__r{_name}__", _operator(_FUNCTIONS[_function], True))
for _name, _function in {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "logical_not"}.items():
    setattr(Symbol, f"__{_name}__", lambda self, function=_FUNCTIONS[_function]: function(self))
# On a plain array of objects, np.sin(x) calls each element's method of that name.
for _name, _method in _FUNCTIONS.items():
    setattr(Symbol, _name, lambda self, *others, function=_method: function(self, *others))
