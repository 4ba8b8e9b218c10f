"""NumPy and torch as array libraries for the methods, which call these operations from Rust."""

import contextlib
import copy
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ._inference import inference
from ._options import floats

Array = Any
_PLAIN = {bool, int, float, str}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


class NumPy:
    """The operations of the `Arrays` trait, for arrays like `like`, and the calls of a user's field."""

    xp: Any = np

    def __init__(
        self, like: Array, drift: Callable[..., Array], diffusion: Any = None, noises: int | None = None
    ) -> None:
        self.like = like
        self._drift = drift
        self._diffusion = diffusion
        self._noises = noises
        self.caller_errors = np.geterr()

    def array(self, values: Any) -> Array:
        return np.asarray(values, self.like.dtype)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        # Rejected steps and untaken branches may overflow, and no result depends on them.
        with np.errstate(all="ignore"):
            yield

    def call(self, function: Callable[..., Array], t: Any, x: Array, shape: Sequence[int], what: str) -> Array:
        view = x.view()
        view.flags.writeable = False
        with np.errstate(**self.caller_errors):
            result = function(t, view)
        # The copy is for a function that returns one buffer every time.
        return np.array(checked(floats(result, f"the {what}", x.dtype), shape, what))

    def unary(self, op: str, a: Array) -> Array:
        return getattr(self.xp, op)(a)

    def binary(self, op: str, a: Any, b: Any) -> Array:
        if op in _ARITHMETIC:
            return _ARITHMETIC[op](a, b)
        if op in _COMPARISONS:
            return self.array(_COMPARISONS[op](a, b))
        return getattr(self.xp, f"{op}imum")(self.array(a), self.array(b))

    def select(self, condition: Array, then: Any, otherwise: Any) -> Array:
        return self.xp.where(condition != 0, self.array(then), self.array(otherwise))

    def largest(self, a: Array) -> Array:
        return self.xp.amax(a.reshape(len(a), -1), 1).reshape(len(a), *[1] * (a.ndim - 1))

    def sum(self, terms: Sequence[tuple[float, Array]]) -> Array:
        total = terms[0][0] * terms[0][1]
        for weight, array in terms[1:]:
            total += array if weight == 1 else weight * array
        return total

    def read(self, a: Array) -> list[float]:
        return a.reshape(-1).tolist()

    def are_finite(self, a: Array) -> list[bool]:
        return self.xp.isfinite(a).reshape(len(a), -1).all(1).tolist() if has_values(a) else []

    def per_state(self, values: np.ndarray) -> Array:
        return self.xp.broadcast_to(self.array(values).reshape(self.like.shape[1:]), self.like.shape)

    def noise(self, normals: np.ndarray) -> Array:
        return self.array(normals if self._noises else normals.reshape(self.like.shape))

    def drift(self, t: Any, x: Array) -> Array:
        return self.call(self._drift, t, x, x.shape, "drift")

    def diffusion(self, t: float, x: Array, z: Array) -> Array:
        if callable(self._diffusion):
            shape = (*x.shape, self._noises) if self._noises else x.shape
            strength = self.call(self._diffusion, t, x, shape, "diffusion")
        else:
            strength = self.array(self._diffusion)
        if not self._noises:
            return strength * z
        return (strength * z.reshape(len(z), *[1] * (x.ndim - 1), -1)).sum(-1)


class Torch(NumPy):
    """Tensors stay on their device. A field gets `like`'s dtype, but the methods work in at least single precision,
    since half precision would round a small step away."""

    def __init__(
        self, like: Array, drift: Callable[..., Array], diffusion: Any = None, noises: int | None = None
    ) -> None:
        super().__init__(like, drift, diffusion, noises)
        self._dtype = self.xp.promote_types(like.dtype, self.xp.float32)
        self._time_dtypes: dict[str, Any] = {}

    @property
    def xp(self) -> Any:  # type: ignore[override]
        return sys.modules["torch"]

    def array(self, values: Any) -> Array:
        return self.xp.as_tensor(values, dtype=self._dtype, device=self.like.device)

    def working(self) -> Any:
        return inference([self._drift, self._diffusion])

    def call(self, function: Callable[..., Array], t: Any, x: Array, shape: Sequence[int], what: str) -> Array:
        def call_with(time_dtype: Any) -> Array:
            time = self.xp.as_tensor(t, dtype=time_dtype, device=x.device)
            # A copy each way: the function may change its argument, or return one buffer every time.
            result = function(time.clone(), x.to(self.like.dtype, copy=True))
            self._time_dtypes[what] = time_dtype
            return result

        try:
            result = call_with(self._time_dtypes.get(what, self._dtype))
        except RuntimeError:
            if self._time_dtypes.get(what, self._dtype) == self.like.dtype:
                raise
            # Half precision is coarse for a time, so only a function that cannot take more gets that.
            result = call_with(self.like.dtype)
        if not is_tensor(result):
            raise TypeError(f"the {what} returned a {type(result).__name__}\nhelp: return a tensor")
        return checked(_real(result, f"the {what}"), shape, what).to(self._dtype, copy=True)

    def sum(self, terms: Sequence[tuple[float, Array]]) -> Array:
        total = terms[0][1] * terms[0][0]
        for weight, array in terms[1:]:
            total.add_(array, alpha=weight)
        return total

    def are_finite(self, a: Array) -> list[bool]:
        return super().are_finite(a.to(self.like.dtype))  # half precision may not hold the result


class WrongShape(ValueError):
    """A function ran, but its result does not fit."""


def checked(result: Array, shape: Sequence[int], what: str) -> Array:
    if tuple(result.shape) != tuple(shape):
        raise WrongShape(
            f"the {what} returned shape {tuple(result.shape)}, not {tuple(shape)}\n"
            "help: return that shape; nothing is broadcast"
        )
    return result


def _real(tensor: Array, what: str) -> Array:
    if tensor.is_complex():
        raise ValueError(f"{what} holds {tensor.dtype} values\nhelp: give real numbers")
    return tensor


def as_floats(values: Any, is_single: bool | None = None, what: str = "start") -> Array:
    """An array or tensor of floats. It keeps its precision unless one is asked for."""
    if is_tensor(values):
        values = _real(values.detach(), what)
        if is_single is None:
            return values if values.is_floating_point() else values.float()
        return values.float() if is_single else values.double()
    if is_single is None:
        is_single = np.asarray(values).dtype == np.float32
    return floats(values, what, np.float32 if is_single else np.float64)


def namespace(array: Array) -> Any:
    """`numpy` or `torch`."""
    return sys.modules["torch"] if is_tensor(array) else np


def has_values(array: Array) -> bool:
    """A tensor on torch's meta device has only a shape."""
    return not getattr(array, "is_meta", False)


def to_numpy(values: Array) -> np.ndarray:
    """As float64, from any device."""
    return np.asarray(values.cpu().double() if is_tensor(values) else values, np.float64)


def snapshot(value: Any) -> Any:
    """A copy of the arrays, lists and dictionaries in a value, which its owner may go on to change."""
    kind = type(value)
    if kind is dict:
        return {key: each if type(each) in _PLAIN else snapshot(each) for key, each in value.items()}
    if kind is list or kind is tuple:
        return kind(map(snapshot, value))
    if kind is np.ndarray:
        return value.copy("K")
    if is_tensor(value):
        return value.detach().clone()
    return copy.deepcopy(value) if hasattr(kind, "__array__") else value


def library(like: Array, drift: Callable[..., Array], diffusion: Any = None, noises: int | None = None) -> NumPy:
    return (Torch if is_tensor(like) else NumPy)(like, drift, diffusion, noises)
