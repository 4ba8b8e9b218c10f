"""The record of what a function computes, one operation to a line."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

Line = tuple[str, float, tuple[int, ...]]
"""An operation, its number if it is a constant or an input, and the lines that are its operands. It is a bare tuple
because a large model makes millions."""

ZERO: Line = ("number", 0.0, ())

refusals: ContextVar[list["Refusal"] | None] = ContextVar("refusals", default=None)
"""Those raised so far in this thread's call, so that a function cannot hide one with `except`."""


class Refusal(TypeError):
    """Something that cannot be recorded, and how to write the same equation so that it can, if there is a way."""

    def __init__(self, cause: str, rewrite: str | None = None) -> None:
        super().__init__(cause)
        self.rewrite = rewrite
        if (so_far := refusals.get()) is not None:
            so_far.append(self)


class KeepsState(Refusal):
    """One call of the function can change what the next returns."""

    def __init__(self) -> None:
        super().__init__(
            "the function keeps state between calls, which compiling would freeze",
            "make it change nothing outside itself, with anything that it must remember as another state",
        )


class DrawsRandomNumbers(Refusal):
    """No solver can integrate such a function, compiled or not."""

    def __init__(self) -> None:
        super().__init__(
            "the function draws random numbers, which compiling would freeze",
            "draw fixed values beforehand, outside the function; a model's noise is given as diffusion=",
        )


class Trace(NamedTuple):
    """A finished record, as `crates/python/src/trace.rs` reads it."""

    states: tuple[str, ...]
    parameters: tuple[str, ...]
    lines: tuple[Line, ...]


class Value:
    """The result of one line."""

    __slots__ = ("is_numpy", "is_truth", "line", "tape")

    def __init__(self, tape: "Tape", line: int, is_numpy: bool, is_truth: bool = False) -> None:
        self.tape = tape
        self.line = line
        self.is_numpy = is_numpy  # or else it stands for one of Python's own numbers, whose `True + True` is 2
        self.is_truth = is_truth


class Tape:
    """Equal lines are written once."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype  # of the run
        self.lines: list[Line] = []
        self.decide: Callable[[int], bool] | None = None  # chooses a branch, where branches are being followed
        self._known: dict[Line, int] = {}

    def add(self, op: str, number: float = 0.0, operands: tuple[int, ...] = ()) -> int:
        """The index of that line."""
        line = (op, number, operands)
        count = len(self.lines)
        index = self._known.setdefault(line, count)
        if index == count:
            self.lines.append(line)
        return index

    def line_of(self, value: Any) -> int:
        """The index of the line that holds a recorded value or a real number."""
        if isinstance(value, Value):
            if value.tape is not self:
                raise KeepsState
            return value.line
        if isinstance(value, _REAL_TYPES):
            return self.number(value)
        if type(value) is not np.ma.core.MaskedConstant and isinstance(value, np.ndarray) and value.ndim == 0:
            return self.line_of(value.item())
        raise Refusal(f"a {type(value).__name__} stands where a real number should", "compute with real numbers")

    def number(self, real: Any) -> int:
        """The index of the line that holds a real number."""
        value = float(real)
        # As keys, the two zeros are equal, and a NaN equals only the very same object.
        if value == 0 and math.copysign(1, value) < 0:
            return self.add("-", 0.0, (self.add(*ZERO),))
        return self.add("number", value if value == value else math.nan)


_REAL_TYPES = (float, int, np.floating, np.integer, np.bool_)
