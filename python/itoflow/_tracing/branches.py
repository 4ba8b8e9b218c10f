"""Records a function that branches on its arguments, by calling it once for each way through."""

import dis
import math
from collections.abc import Callable
from typing import NamedTuple

from .surroundings import is_library
from .tape import Refusal, Tape

MOST_CALLS = 1024
MOST_NESTED = 200


class Result(NamedTuple):
    """An array of lines."""

    shape: tuple[int, ...]
    lines: tuple[int, ...]


class _Range(NamedTuple):
    """The least and the greatest value that a line can have on the way taken."""

    low: float = -math.inf
    high: float = math.inf


class _Way:
    """One call's decisions: first those that it is given, and then always yes."""

    def __init__(self, tape: Tape, given: list[bool], on_fork: Callable[[], None]) -> None:
        self.tape = tape
        self.given = given
        self.on_fork = on_fork
        self.forks: list[int] = []
        self._decided: dict[int, bool] = {}
        self._ranges: dict[int, _Range] = {}

    def decide(self, condition: int) -> bool:
        if condition not in self._decided:
            self._decided[condition] = self._compare(condition)
        return self._decided[condition]

    def _fork(self, condition: int) -> bool:
        if len(self.forks) >= MOST_NESTED:
            raise _too_many()
        self.on_fork()
        self.forks.append(condition)
        return len(self.forks) > len(self.given) or self.given[len(self.forks) - 1]

    def _compare(self, condition: int) -> bool:
        """Earlier comparisons with numbers often settle a later one, so a list of n dosing times has 2n ways, not 3^n."""
        op, _, operands = self.tape.lines[condition]
        if op not in ("<", "<="):
            return self._fork(condition)
        left, right = operands
        if self.tape.lines[right][0] == "number":
            bound = self.tape.lines[right][1]
            return self._is_at_most(left, math.nextafter(bound, -math.inf) if op == "<" else bound, condition, True)
        if self.tape.lines[left][0] == "number":
            bound = self.tape.lines[left][1]
            limit = bound if op == "<" else math.nextafter(bound, -math.inf)
            return not self._is_at_most(right, limit, condition, False)
        return self._fork(condition)

    def _is_at_most(self, line: int, limit: float, condition: int, when_true: bool) -> bool:
        """The answer is `when_true` exactly where `condition` holds."""
        known = self._ranges.get(line, _Range())
        if known.high <= limit or known.low > limit:
            return known.high <= limit
        answer = self._fork(condition) == when_true
        above = math.nextafter(limit, math.inf)
        self._ranges[line] = known._replace(high=limit) if answer else known._replace(low=above)
        return answer


def follow_branches(tape: Tape, call: Callable[[], Result], on_fork: Callable[[], None]) -> Result:
    """What `call` returns, as one choice among all its branches. One that raises on purpose gives NaN, so that a path
    which takes it fails."""
    calls = 0
    errors: list[Exception] = []

    def explore(given: list[bool]) -> Result | None:
        nonlocal calls
        calls += 1
        if calls > MOST_CALLS:
            raise _too_many()
        way = _Way(tape, given, on_fork)
        tape.decide = way.decide
        result = None
        try:
            result = call()
        except Exception as error:
            if not (way.forks and _is_deliberate(error)):
                raise
            errors.append(error)
        for depth in reversed(range(len(given), len(way.forks))):
            otherwise = explore([*given, *[True] * (depth - len(given)), False])
            result = _choose(tape, way.forks[depth], result, otherwise)
        return result

    if (merged := explore([])) is None:
        raise errors[0]
    return merged


def _choose(tape: Tape, condition: int, then: Result | None, otherwise: Result | None) -> Result | None:
    if (known := then or otherwise) is None:
        return None
    failed = Result(known.shape, (tape.line_of(math.nan),) * len(known.lines)) if None in (then, otherwise) else known
    then = then or failed
    otherwise = otherwise or failed
    if then.shape != otherwise.shape and {len(then.lines), len(otherwise.lines)} != {1}:
        raise Refusal(
            f"one branch of the function returns the shape {then.shape} and another {otherwise.shape}",
            "return the same shape from each",
        )
    lines = [a if a == b else tape.add("where", 0.0, (condition, a, b)) for a, b in zip(then.lines, otherwise.lines)]
    return Result(known.shape, tuple(lines))


def _is_deliberate(error: Exception) -> bool:
    """Whether real numbers would raise it as well: it is from a `raise` or `assert` outside any library."""
    if isinstance(error, UnboundLocalError):
        return True
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or isinstance(error, TypeError) or error.__context__:
        return False
    frame = last.tb_frame
    return frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"] and not is_library(
        frame.f_globals.get("__name__")
    )


def _too_many() -> Refusal:
    return Refusal(
        "the function branches on values (with if, while, a mask or a search) in too many ways to follow",
        "write np.where(condition, a, b), np.maximum, & and |",
    )
