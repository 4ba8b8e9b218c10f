"""Calls a user's functions on symbols, and makes sure that the record computes what they do."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._functions import takes
from .._native import Evaluator
from .branches import Result, follow_branches
from .checks import Point, Setting, asks_for_entropy, compare, ends_of, points_of, summary_of_ends
from .stand_ins import StandIns
from .surroundings import memory, random_states, shared_random_states, survey
from .symbols import Symbol, Symbols
from .tape import DrawsRandomNumbers, KeepsState, Refusal, Tape, Trace, refusals

Function = Callable[..., Any]


class Recording(NamedTuple):
    """What some functions compute."""

    trace: Trace
    results: tuple[Result, ...]
    """One for each function."""


class Subject:
    """Some functions of the same arguments, and where they will be called."""

    def __init__(self, functions: Sequence[Function], setting: Setting, takes_time: bool) -> None:
        self.functions = functions
        self.setting = setting
        self.takes_time = takes_time
        self.taken = [[name for name in setting.parameters if takes(each, name)] for each in functions]

    def call(self, k: int, t: Any, x: Any, parameters: Mapping[str, Any], copy: Function | None = None) -> Any:
        """Function `k`, or a copy of it, gets those parameters that it has arguments for."""
        function = self.functions[k] if copy is None else copy
        named = {name: parameters[name] for name in self.taken[k]}
        return function(t, x, **named) if self.takes_time else function(x, **named)

    def on_numbers(self, k: int, point: Point) -> np.ndarray:
        """What function `k` returns there."""
        result = np.asarray(self.call(k, point.time, point.states.copy(), point.parameters))
        if result.dtype.kind not in "fiub":
            result = np.reshape([float(each) for each in result.ravel().tolist()], result.shape)
        return result

    def outputs(self, point: Point) -> np.ndarray:
        """What they all return there, in one row."""
        return np.concatenate([self.on_numbers(k, point).ravel() for k in range(len(self.functions))], dtype=float)


class _Recorder:
    """One tape, and the symbols that stand for the arguments."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        setting = subject.setting
        tape = self.tape = Tape(setting.start.dtype)
        self.t = Symbol(tape, tape.add("t"), is_numpy=False)
        self.x = [Symbol(tape, tape.add("state", float(k)), is_numpy=True) for k in range(len(setting.states))]
        self.parameters = {
            name: Symbol(tape, tape.add("parameter", float(k)), is_numpy=False)
            for k, name in enumerate(setting.parameters)
        }

    def plainly(self, k: int, copy: Function | None = None) -> Result:
        x = np.fromiter(self.x, object, len(self.x)).view(Symbols)
        raised: list[Refusal] = []
        token = refusals.set(raised)
        try:
            values = np.asarray(self.subject.call(k, self.t, x, self.parameters, copy), object)
        finally:
            refusals.reset(token)
            if raised:  # the function caught it, or NumPy turned it into another error
                raise raised[0]
        return Result(values.shape, tuple(map(self.tape.line_of, values.flat)))

    def with_stand_ins(self, k: int) -> Result:
        function = self.subject.functions[k]
        at_first_fork: list[Any] = []

        def on_fork() -> None:
            if not at_first_fork:
                at_first_fork.append(memory([function]))

        def call() -> Result:
            stand_ins = StandIns()
            result = self.plainly(k, stand_ins.of(function))
            # What one branch leaves behind would be there for all that follow it.
            if stand_ins.were_changed() or (at_first_fork and at_first_fork != [memory([function])]):
                raise KeepsState
            return result

        return follow_branches(self.tape, call, on_fork)


def _record(subject: Subject, uses_stand_ins: bool) -> Recording:
    recorder = _Recorder(subject)
    record_one = recorder.with_stand_ins if uses_stand_ins else recorder.plainly
    with np.errstate(all="ignore"):
        results = tuple(record_one(k) for k in range(len(subject.functions)))
    setting = subject.setting
    return Recording(Trace(tuple(setting.states), tuple(setting.parameters), tuple(recorder.tape.lines)), results)


def record(subject: Subject) -> Recording:
    """Raises a `Refusal`, or whatever a function raises. Stand-ins are slower, so they are the second attempt."""
    try:
        return _checked(subject, uses_stand_ins=False)
    except (DrawsRandomNumbers, KeepsState):
        raise
    except Exception:
        pass
    return _checked(subject, uses_stand_ins=True)


class _Verdict:
    """That of a recording which has passed every check."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.checked_ends: list[Any] = []


_verdicts: dict[Any, _Verdict] = {}
_MOST_VERDICTS = 64


def _checked(subject: Subject, uses_stand_ins: bool) -> Recording:
    """The full checks are skipped only for the same code, with the same things in reach, giving the same record."""
    recording = _record(subject, uses_stand_ins)
    key = (recording, survey(subject.functions).values)
    verdict = _verdicts.get(key)
    summary = summary_of_ends(subject.setting)
    if verdict is None:
        try:
            evaluator = Evaluator(recording.trace, [line for each in recording.results for line in each.lines])
        except ValueError:  # a bad name, or too many operations: compiling will raise the same
            return recording
        verdict = _Verdict(evaluator)
        _vet(subject, recording, verdict.evaluator, uses_stand_ins)
        if len(_verdicts) >= _MOST_VERDICTS:
            _verdicts.clear()
        _verdicts[key] = verdict
    elif verdict.checked_ends != summary:
        for point in ends_of(subject.setting):
            compare(subject.outputs, verdict.evaluator, point)
    verdict.checked_ends = summary
    return recording


def _vet(subject: Subject, recording: Recording, evaluator: Evaluator, uses_stand_ins: bool) -> None:
    """A difference from real numbers is reported last, since randomness or a memory would explain it."""
    differences: list[Refusal] = []
    repeats: list[Recording] = []

    def on_numbers() -> None:
        try:
            for point in points_of(subject.setting, len(recording.trace.lines)):
                compare(subject.outputs, evaluator, point)
        except Refusal as difference:
            differences.append(difference)

    def experiment() -> bool:
        has_asked = asks_for_entropy(on_numbers)
        # Last, so that a variable which every call overwrites is left as the first recording left it.
        repeats.append(_record(subject, uses_stand_ins))
        return has_asked

    before = memory(subject.functions)
    if draws_random_numbers(subject.functions, experiment):
        raise DrawsRandomNumbers
    if repeats[0] != recording or memory(subject.functions) != before:
        raise KeepsState
    if differences:
        raise differences[0]


_QUIET_SECONDS = 0.02


def draws_random_numbers(functions: Sequence[Function], experiment: Callable[[], bool]) -> bool:
    """The experiment calls the functions, and says whether they asked the system for random bits."""
    generators = survey(functions).generators
    own = random_states(generators)
    for _ in range(3):
        shared = shared_random_states()
        if experiment() or random_states(generators) != own:
            return True
        after = shared_random_states()
        if after == shared:
            return False
        # Another thread may be the one that is drawing.
        time.sleep(_QUIET_SECONDS)
        if shared_random_states() != after:
            return False
    return True
