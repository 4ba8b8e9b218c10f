"""Calls a function on real numbers, to see whether its trace computes the same."""

import math
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from .._native import Evaluator
from .tape import Refusal


class Setting(NamedTuple):
    """Where a run will call a function."""

    states: Sequence[str]
    start: np.ndarray
    """Of shape (rows, states)."""
    parameters: Mapping[str, Any]
    """For each, a number or an array of the values that it takes."""
    span: tuple[float, float | None]


_MANY_LINES = 10_000


class Point(NamedTuple):
    """The arguments of one call."""

    time: float
    states: np.ndarray
    parameters: dict[str, float]


Outputs = Callable[[Point], np.ndarray]
"""All that the user's functions return at a point, in one row."""


def _span(setting: Setting) -> tuple[float, float]:
    """A span that is missing or makes no sense is the run's to refuse."""
    first, last = setting.span
    if not (isinstance(first, float | int | np.number) and math.isfinite(first)):
        first = 0.0
    if not (isinstance(last, float | int | np.number) and math.isfinite(last)):
        last = first + 1
    return float(first), float(last)


def start_of(setting: Setting, share: float = 0.0, time: float | None = None) -> Point:
    """The start of the path that is this share of the way from the first to the last."""

    def pick(rows: Any, default: Any) -> Any:
        return rows[round(share * (len(rows) - 1))] if len(rows) else default

    states = np.array(pick(setting.start, [1.0] * len(setting.states)), float)
    parameters = {
        name: float(pick(values, 1.0) if isinstance(values, np.ndarray) else values)
        for name, values in setting.parameters.items()
    }
    return Point(_span(setting)[0] if time is None else time, states, parameters)


def ends_of(setting: Setting) -> list[Point]:
    """The first path's start, and the last one's at the final time."""
    return [start_of(setting), start_of(setting, 1.0, _span(setting)[1])]


def summary_of_ends(setting: Setting) -> list[Any]:
    """It is equal for settings with the same ends, and quicker to find than they are."""
    summary: list[Any] = [*setting.span, setting.start[:1].tobytes(), setting.start[-1:].tobytes()]
    for values in setting.parameters.values():
        summary.append([*values[:1], *values[-1:]] if isinstance(values, np.ndarray) else values)
    return summary


def points_of(setting: Setting, lines: int) -> Iterator[Point]:
    """Starts, and states near and far from them, at times all over the span. They are the same on every run."""
    draw = random.Random(0)
    first, last = _span(setting)

    def scattered(scale: float) -> np.ndarray:
        return scale * np.frombuffer(draw.randbytes(4 * len(setting.states)), np.int32) / 2**31

    moves: list[Callable[[np.ndarray], np.ndarray]] = [
        lambda x: x,
        lambda x: x * (1 + scattered(0.5)) + abs(scattered(0.1)),
        lambda x: x * 0,
        lambda x: -x - abs(scattered(1)),
        lambda x: abs(scattered(1)),
        lambda x: x + scattered(3),
        lambda x: np.rint(scattered(4)),
        lambda x: x * 10 + abs(scattered(30)),
        lambda x: x + scattered(2000),
    ]
    yield from ends_of(setting)
    count = len(moves) * (2 if lines < _MANY_LINES else 1)
    for k in range(count):
        move = moves[k % len(moves)]
        stretch = 5 * k % count  # one time from each stretch of the span, in a mixed order
        time = first + (last - first) * (stretch + draw.random()) / count
        if k % 2 and min(first, last) <= round(time) <= max(first, last):
            time = float(round(time))  # tables and schedules are keyed by whole times
        start = start_of(setting, draw.random())
        yield Point(time, move(start.states), start.parameters)


def compare(outputs: Outputs, evaluator: Evaluator, point: Point) -> None:
    """Refuses a trace that differs from the function at this point by more than rounding can explain."""
    with np.errstate(all="ignore"):
        difference = _difference(outputs, evaluator, point)
        if difference is None or _follows_numpys_floats(outputs, evaluator, point):
            return
    where = f"t = {point.time:g}, x = {np.array2string(point.states, threshold=8)}"
    raise Refusal(
        f"the function computes one thing on numbers and another on symbols: at {where}, {difference}",
        "keep it from testing its arguments' types, catching errors, and storing values as integers or in float32",
    )


class _OtherFloat(float):
    """It computes as a `float` does, so only a test of its type can tell them apart."""


def _follows_numpys_floats(outputs: Outputs, evaluator: Evaluator, point: Point) -> bool:
    """Whether a difference is only that `~(t > 0)` is `not` in a trace, and `t` times a `float32` keeps its digits.

    Both are so under SciPy too, which passes most times as NumPy's floats.
    """

    def retyped(kind: Callable[[float], Any]) -> Point:
        return Point(kind(point.time), point.states, {name: kind(value) for name, value in point.parameters.items()})

    def run(kind: Callable[[float], Any]) -> tuple[np.ndarray, int]:
        """Also counts NumPy's floating-point errors. Python's floats raise in their place, which a function may catch."""
        errors: list[str] = []
        with np.errstate(all="call", under="ignore", call=lambda error, flag: errors.append(error)):
            return outputs(retyped(kind)), len(errors)

    try:
        with_pythons, pythons_errors = run(float)
        with_numpys, numpys_errors = run(np.float64)
        with_others, _ = run(_OtherFloat)
    except Exception:
        return False
    if numpys_errors > pythons_errors or with_numpys.shape != with_pythons.shape:
        return False
    ignores_types = np.array_equal(with_pythons, with_others, equal_nan=True)
    largest = abs(with_pythons[np.isfinite(with_pythons)]).max(initial=0)
    is_rounding = np.allclose(with_pythons, with_numpys, rtol=0, atol=1e-4 * largest, equal_nan=True)
    return (ignores_types or is_rounding) and _difference(outputs, evaluator, retyped(np.float64)) is None


def _difference(outputs: Outputs, evaluator: Evaluator, point: Point) -> str | None:
    try:
        expected = outputs(point)
    except Exception:  # the point is outside the function's domain
        return None
    parameters = list(point.parameters.values())
    if evaluator.gives(point.time, point.states, parameters, expected):
        return None
    for trials in (2, 32):
        values, doubts = evaluator.values_and_doubts(point.time, point.states, parameters, trials)
        if len(values) != len(expected):
            return f"it gives {len(expected)} numbers, not {len(values)}"
        is_close = abs(values - expected) <= 1e-10 * abs(expected) + 100 * doubts + sys.float_info.min
        is_wrong = np.isfinite(expected) & np.isfinite(doubts) & ~is_close
        if not is_wrong.any():
            return None
    k = is_wrong.argmax()
    return f"its result number {k} is {float(expected[k])}, not {float(values[k])}"


def asks_for_entropy(call: Callable[[], Any]) -> bool:
    """Whether the call gets random bits from the system, as a new generator with no seed does. That leaves no mark."""
    has_asked = False

    def watch(frame: FrameType, event: str, function: Any) -> None:
        nonlocal has_asked
        if event == "c_call":
            has_asked |= function.__name__ in ("urandom", "getrandom")
        elif event == "call" and frame.f_code is random.Random.seed.__code__:
            has_asked |= frame.f_locals["a"] is None

    # A thread has one such hook, and that of a profiler written in C cannot be put back.
    if sys.getprofile() is None:
        sys.setprofile(watch)
    try:
        call()
    finally:
        if sys.getprofile() is watch:
            sys.setprofile(None)
    return has_asked
