"""Words the advice to run opaquely, for a function that cannot be traced.

The advice is tried out first, so that following it leads neither to a second error nor to another equation.
"""

import pickle
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from ._functions import Batched, Problem
from ._opaque import ONLY_COMPILED, only_method
from ._options import Options, has_fixed_steps, span
from ._probing import Probe
from ._reading import Reader, Reading
from ._tracing.tape import DrawsRandomNumbers, KeepsState


def advise_opaque(problem: Problem, options: Options, executor: Any, refusal: Exception) -> str | None:
    """None if no opaque run would do what this one was asked to."""
    if isinstance(refusal, DrawsRandomNumbers) or any(options.get(name) for name in ONLY_COMPILED):
        return None
    if isinstance(executor, ProcessPoolExecutor) and not _pickles(problem):
        return None
    form = _form(problem, options, keeps_state=isinstance(refusal, KeepsState))
    if form is None:
        return None
    arguments = [f"opaque={form}"]
    if problem.diffusion is not None and not has_fixed_steps(options):
        arguments.append("steps= in place of tol" if "tol" in options else "steps=")
    if (method := only_method(problem)) and options.get("method", method) != method:
        arguments.append(f'method="{method}"')
    return f"pass {' and '.join(arguments)} to run it as it is"


def _form(problem: Problem, options: Options, keeps_state: bool) -> str | None:
    """The value for `opaque`. True may run in batches, so it is preferred wherever it means what tracing does."""
    by_path = _working_reading(problem, options, "path")
    if by_path and keeps_state:  # it would remember the trials that True makes
        return '"path"'
    by_trials = _working_reading(problem, options, True)
    if by_path is None:
        return "True" if by_trials else None
    return "True" if by_trials and _mean_the_same(by_trials, by_path, options) else '"path"'


def _working_reading(problem: Problem, options: Options, form: bool | str) -> Reading | None:
    """None unless all the functions then run on the start."""
    try:
        reading = Reader(problem, options.get("params", {}), None, form, options, will_split=False).read()
    except Exception:
        return None
    probe = Probe(reading.start, span(options))
    if form == "path":
        probe = probe.of_another_size()
    return None if any(map(probe.error, [*_fields(reading), *reading.observers.values()])) else reading


def _mean_the_same(first: Reading, second: Reading, options: Options) -> bool:
    if first.is_flat or first.start.shape != second.start.shape or first.noises != second.noises:
        return False
    probe = Probe(first.start, span(options)).of_another_size()
    return all(map(probe.agree, _fields(first), _fields(second)))


def _fields(reading: Reading) -> list[Batched]:
    return [use.function for use in reading.uses]


def _pickles(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except Exception:
        return False
    return True
