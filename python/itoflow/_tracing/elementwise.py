"""NumPy's ufuncs and those of `scipy.special`, by name, on single recorded values and numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .tape import Refusal, Value

Scalar = Any  # a `Value` with operators, or a real number
Elementwise = Callable[..., Scalar]


def is_truth(value: Scalar) -> bool:
    """Whether NumPy would hold it as a `bool`."""
    return value.is_truth if isinstance(value, Value) else isinstance(value, bool | np.bool_)


def is_numpy(value: Scalar) -> bool:
    """Whether it follows NumPy's rules and not Python's."""
    return value.is_numpy if isinstance(value, Value) else isinstance(value, np.generic | np.ndarray)


def retyped(value: Scalar, *, is_numpy: bool, is_truth: bool) -> Scalar:
    """The same value as another kind of number."""
    return type(value)(value.tape, value.line, is_numpy, is_truth)


def as_number(value: Scalar) -> Scalar:
    """A truth value as 0 or 1."""
    if not is_truth(value):
        return value
    return retyped(value, is_numpy=value.is_numpy, is_truth=False) if isinstance(value, Value) else float(value)


def as_truth(value: Scalar) -> Scalar:
    """Whether it is not zero."""
    return value if is_truth(value) else value != 0


def _operation(op: str, on_numbers: Callable[..., Any], gives_truth: bool = False) -> Elementwise:
    """`op` is a name that `crates/python/src/trace.rs` knows."""

    def apply(*operands: Scalar) -> Scalar:
        recorded = None
        has_numpy = False
        for operand in operands:
            if isinstance(operand, Value):
                recorded = operand
                has_numpy |= operand.is_numpy
            elif type(operand) is not float:
                has_numpy |= isinstance(operand, np.generic)
        if recorded is None:
            result = on_numbers(*map(float, operands))
            return np.bool_(result) if gives_truth else np.float64(result)
        tape = recorded.tape
        return type(recorded)(tape, tape.add(op, 0.0, tuple(map(tape.line_of, operands))), has_numpy, gives_truth)

    return apply


def _binary_operation(op: str, on_numbers: Callable[..., Any]) -> Elementwise:
    """The same, with short cuts for the operands that a large model mostly has."""
    in_general = _operation(op, on_numbers)

    def apply(a: Scalar, b: Scalar) -> Scalar:
        if type(a) is type(b) and isinstance(a, Value) and a.tape is b.tape:
            return type(a)(a.tape, a.tape.add(op, 0.0, (a.line, b.line)), a.is_numpy or b.is_numpy)
        if type(b) in (float, int) and isinstance(a, Value):
            return type(a)(a.tape, a.tape.add(op, 0.0, (a.line, a.tape.number(b))), a.is_numpy)
        if type(a) in (float, int) and isinstance(b, Value):
            return type(b)(b.tape, b.tape.add(op, 0.0, (b.tape.number(a), b.line)), b.is_numpy)
        return in_general(a, b)

    return apply


_NAMED_ALIKE = "exp expm1 log log1p log2 log10 sqrt cbrt hypot sign floor ceil trunc fmod sin cos tan sinh cosh tanh"
_OPERATIONS = {name: name for name in _NAMED_ALIKE.split()} | {
    "negative": "-",
    "power": "pow",
    "float_power": "pow",
    "remainder": "mod",
    "floor_divide": "floordiv",
    "minimum": "min",
    "maximum": "max",
    "absolute": "abs",
    "fabs": "abs",
    "rint": "round",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "logaddexp": "logsumexp",
}
_ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="}

ON_NUMBERS = {name: _operation(op, getattr(np, name)) for name, op in _OPERATIONS.items()}
"""These take a truth value for 0 or 1, as Python does."""
ON_NUMBERS |= {name: _binary_operation(op, getattr(np, name)) for name, op in _ARITHMETIC.items()}
ON_NUMBERS |= {name: _operation(op, getattr(np, name), gives_truth=True) for name, op in _COMPARISONS.items()}

_select_number = _operation("where", np.where)
_select_truth = _operation("where", np.where, gives_truth=True)
_add = ON_NUMBERS["add"]
_multiply = ON_NUMBERS["multiply"]
_divide = ON_NUMBERS["divide"]
_log = ON_NUMBERS["log"]


def where(condition: Scalar, then: Scalar, otherwise: Scalar) -> Scalar:
    """`np.where`, for single values."""
    select = _select_truth if is_truth(then) and is_truth(otherwise) else _select_number
    return select(condition, then, otherwise)


def _and(a: Scalar, b: Scalar) -> Scalar:
    return _select_truth(a, as_truth(b), False)


def _or(a: Scalar, b: Scalar) -> Scalar:
    return _select_truth(a, True, as_truth(b))


def _xor(a: Scalar, b: Scalar) -> Scalar:
    return as_truth(a) != as_truth(b)


def _with_rule_for_truths(on_truths: Elementwise, otherwise: Elementwise) -> Elementwise:
    """In NumPy two truth values give a truth value: their sum is `or`."""
    return lambda a, b: on_truths(a, b) if is_truth(a) and is_truth(b) else otherwise(a, b)


def _bitwise(logical: Elementwise) -> Elementwise:
    def apply(*operands: Scalar) -> Scalar:
        if not all(map(is_truth, operands)):
            raise Refusal("&, |, ^ and ~ can be compiled only for truth values", "apply them to comparisons")
        return logical(*operands)

    return apply


def sparse_product(a: Scalar, b: Scalar) -> Scalar:
    """Most entries of a matrix are often zero, and leaving them out keeps a sparse system sparse."""
    if is_truth(a) and is_truth(b):
        return _and(a, b)
    is_zero = (not isinstance(a, Value) and a == 0) or (not isinstance(b, Value) and b == 0)
    return 0.0 if is_zero else _multiply(a, b)


def _is_negative(x: Scalar) -> Scalar:
    """The sign bit, so -0 counts."""
    return _or(x < 0, _divide(1.0, x) < 0)


def _ignoring_nan(function: Elementwise) -> Elementwise:
    return lambda a, b: where(a != a, b, where(b != b, a, function(a, b)))


def _times_unless_zero(x: Scalar, factor: Scalar, y: Scalar) -> Scalar:
    return where(_and(x == 0, y == y), 0.0, x * factor)


def nan_to_num(x: Scalar, nan: Scalar, posinf: Scalar | None, neginf: Scalar | None) -> Scalar:
    """Infinities become the largest numbers of the run's precision, unless others are given."""
    if is_truth(x):
        return x
    largest = float(np.finfo(x.tape.dtype if isinstance(x, Value) else float).max)
    finite = where(x == -math.inf, -largest if neginf is None else neginf, x)
    finite = where(x == math.inf, largest if posinf is None else posinf, finite)
    return where(x != x, nan, finite)


UFUNCS: dict[str, Elementwise] = ON_NUMBERS | {
    "add": _with_rule_for_truths(_or, _add),
    "multiply": _with_rule_for_truths(_and, _multiply),
    "maximum": _with_rule_for_truths(_or, ON_NUMBERS["maximum"]),
    "minimum": _with_rule_for_truths(_and, ON_NUMBERS["minimum"]),
    "absolute": lambda x: x if is_truth(x) else ON_NUMBERS["absolute"](x),
    "fmax": _with_rule_for_truths(_or, _ignoring_nan(ON_NUMBERS["maximum"])),
    "fmin": _with_rule_for_truths(_and, _ignoring_nan(ON_NUMBERS["minimum"])),
    "clip": lambda x, low, high: ON_NUMBERS["minimum"](ON_NUMBERS["maximum"](x, low), high),
    "greater": lambda a, b: ON_NUMBERS["less"](b, a),
    "greater_equal": lambda a, b: ON_NUMBERS["less_equal"](b, a),
    "positive": as_number,
    "conjugate": as_number,
    "square": lambda x: _multiply(x, x),
    "reciprocal": lambda x: _divide(1.0, x),
    "exp2": lambda x: ON_NUMBERS["power"](2.0, x),
    "logaddexp2": lambda a, b: ON_NUMBERS["logaddexp"](a * math.log(2), b * math.log(2)) / math.log(2),
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "heaviside": lambda x, at_zero: where(x == 0, at_zero, ON_NUMBERS["maximum"](ON_NUMBERS["sign"](x), 0.0)),
    "copysign": lambda x, sign: where(_is_negative(sign), -abs(as_number(x)), abs(x)),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_not": lambda x: x == 0,
    "logical_and": _and,
    "logical_or": _or,
    "logical_xor": _xor,
    "invert": _bitwise(lambda x: x == 0),
    "bitwise_and": _bitwise(_and),
    "bitwise_or": _bitwise(_or),
    "bitwise_xor": _bitwise(_xor),
    "erf": _operation("erf", math.erf),
    "erfc": _operation("erfc", math.erfc),
    "ndtr": _operation("normcdf", lambda x: 0.5 * math.erfc(-x / math.sqrt(2))),
    "expit": _operation("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    "exprel": lambda x: where(x == 0, 1.0, where(x == math.inf, x, ON_NUMBERS["expm1"](x) / x)),
    "xlogy": lambda x, y: _times_unless_zero(x, _log(y), y),
}
