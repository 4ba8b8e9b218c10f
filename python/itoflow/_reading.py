"""Decides what the axes of an opaque run mean: which are paths and which are states, and how to call each function."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, WrongShape, as_floats, has_values, is_tensor, library, namespace, snapshot
from ._functions import Batched, PathByPath, Problem, takes
from ._native import DEFAULT_PATHS
from ._options import Options, has_fixed_steps, has_rows, span, stack_states, state_names
from ._probing import Probe

_SAMPLE = 1000
"""Trials of a longer 1-D start take about so many of its entries."""


class Use(NamedTuple):
    """How a function is called, and what the run must respect."""

    function: Batched
    interacts: bool = False
    """One path's result depends on another's state, so all must be at one time."""
    can_be_split: bool = True
    takes_times: bool = True


@dataclasses.dataclass(frozen=True)
class Reading:
    """A run in the form that the methods take."""

    start: Array
    """One entry for each path."""
    drift: Use
    diffusion: Any
    """A `Use`, a constant or None."""
    noises: int | None
    observers: Mapping[str, Batched]
    names: list[str] | None = None
    """Of the states, where they are named as in a traced run."""
    is_flat: bool = False
    """The only path is handed back in the shape of the 1-D start."""

    def __post_init__(self) -> None:
        if self.diffusion is None or isinstance(self.diffusion, Use):
            return
        shape = tuple(as_floats(self.diffusion, what="diffusion").shape)
        room = (*self.start.shape, self.noises) if self.noises else self.start.shape
        if len(shape) > len(room) or any(own not in (1, full) for own, full in zip(shape[::-1], room[::-1])):
            raise ValueError(
                f"the diffusion has shape {shape}, and the states {tuple(self.start.shape[1:])}\n"
                "help: give a number, one for each state, or a matrix with a row for each state"
            )

    @property
    def uses(self) -> list[Use]:
        """Of the drift, and of the diffusion if it is a function."""
        return [use for use in (self.drift, self.diffusion) if isinstance(use, Use)]

    def for_paths(self, paths: slice | list[int]) -> "Reading":
        """With the starts, parameters and noise strengths of those paths alone."""
        diffusion = self.diffusion
        has_path_axis = not isinstance(diffusion, Use) and np.ndim(diffusion) == self.start.ndim + bool(self.noises)
        if has_path_axis and len(diffusion) == len(self.start):
            diffusion = as_floats(diffusion)[paths]
        start = self.start[paths] + 0  # a pickled view of a tensor would carry all the paths
        return self._changed(start, diffusion, lambda function: function.for_paths(paths))

    def snapshot(self) -> "Reading":
        """With its own copy of all but the functions."""
        return self._changed(snapshot(self.start), snapshot(self.diffusion), Batched.snapshot)

    def _changed(self, start: Array, diffusion: Any, change: Callable[[Batched], Batched]) -> "Reading":
        def changed(use: Use) -> Use:
            return use._replace(function=change(use.function))

        return dataclasses.replace(
            self,
            start=start,
            drift=changed(self.drift),
            diffusion=changed(diffusion) if isinstance(diffusion, Use) else diffusion,
            observers={name: change(observer) for name, observer in self.observers.items()},
        )


class Ambiguous(ValueError):
    """A function could be meant in two ways that give different equations."""

    def __str__(self) -> str:
        return (
            f"the {self.args[0]} runs both on one path and on a batch of them, and gives different equations\n"
            'help: pass opaque="path" if its x is one path\'s states, or opaque="batch" if x has a row for each path'
        )


@dataclasses.dataclass(frozen=True)
class Reader:
    problem: Problem
    params: Mapping[str, Any]
    noises: int | None
    form: bool | str
    """`solve`'s `opaque`."""
    options: Options
    will_split: bool

    def read(self) -> Reading:
        given = self.problem.start
        start = as_floats(stack_states(given) if isinstance(given, Mapping) else given, self.options.get("is_single"))
        if 0 in start.shape:
            raise ValueError(f"start has shape {tuple(start.shape)}\nhelp: give at least one path and one state")
        if start.ndim == 1 and (reading := self._read_flat(start)):
            return reading
        rows = start if start.ndim > 1 else start.reshape(1, -1)
        try:
            return self._read_rows(rows, self._per_path(rows))
        except Exception as error:
            if isinstance(error, Ambiguous) or not self._per_path(rows):
                raise
            # A function that cannot take one value of a list, such as a polynomial's coefficients, gets it whole.
            try:
                return self._read_rows(rows, {})
            except Exception:
                raise error from None

    @property
    def _is_adaptive(self) -> bool:
        return self.problem.diffusion is None and not has_fixed_steps(self.options)

    def _read_flat(self, start: Array) -> Reading | None:
        """A 1-D start holds one system's states, unless the functions treat its entries as paths."""
        is_given = self.form == "batch" or not has_values(start)
        paths = self.options.get("paths", len(start))
        is_mixed = not callable(self.problem.diffusion) and np.ndim(self.problem.diffusion) > 1 and not self.noises
        if not is_given and (self.form == "path" or len(start) not in (1, paths) or is_mixed or self.problem.observe):
            return None
        entries = _broadcast(start, paths)
        per_path = {name: values for name, values in self._lists(start).items() if len(values) == paths}
        if is_given:
            return self._read_rows(entries, per_path)
        drift, diffusion = self._bind(entries, per_path, self.noises)
        functions = [drift, diffusion] if isinstance(diffusion, Batched) else [drift]
        probe = Probe(entries, span(self.options))
        few = probe.of_another_size(_SAMPLE)
        takes_any_length = not any(map(few.error, functions))
        if takes_any_length and paths > _SAMPLE:
            probe = few

        def is_pathwise(function: Batched) -> bool:
            return not probe.error(function, self._is_adaptive) and probe.keeps_apart(function, 0)

        def is_uniform(function: Batched) -> bool:
            return takes_any_length and few.keeps_apart(function, 0) and few.ignores_order(function)

        are_paths = all(map(is_pathwise, functions))
        if are_paths and (is_tensor(start) or all(map(probe.is_elementwise, functions))):

            def use(function: Batched) -> Use:
                return Use(function, can_be_split=self.will_split and is_uniform(function))

            return Reading(entries, use(drift), use(diffusion) if callable(diffusion) else diffusion, self.noises, {})
        # As one system the equation is right either way, so here the trials decide only the shape of the result.
        keeps_shape = is_tensor(start) or (are_paths and all(map(is_uniform, functions)))
        if keeps_shape and paths == len(start) and (are_paths or "paths" not in self.options):
            whole = dataclasses.replace(self, options={**self.options, "paths": 1}, form="path")
            return dataclasses.replace(whole._read_rows(start[None], {}), is_flat=True, names=None)
        return None

    def _lists(self, like: Array) -> dict[str, Array]:
        """The parameters that are rows of numbers, as arrays."""
        found = {}
        for name, value in self.params.items():
            if isinstance(value, list | tuple | range) and all(isinstance(each, numbers.Real) for each in value):
                found[name] = np.array(value)
                if is_tensor(like):
                    dtype = like.dtype if found[name].dtype.kind == "f" else None
                    found[name] = namespace(like).as_tensor(found[name], dtype=dtype, device=like.device)
            elif getattr(value, "ndim", None) == 1:
                found[name] = value if is_tensor(value) else np.asarray(value)
        return found

    def _per_path(self, rows: Array) -> dict[str, Array]:
        """The parameters that have one value for each path. With one starting row, they may say how many there are."""
        lists = self._lists(rows)
        paths = self.options.get("paths", len(rows))
        if "paths" not in self.options and len(rows) == 1 and rows.ndim == 2 and not is_tensor(rows):
            paths = max(map(len, lists.values()), default=1)
        return {name: values for name, values in lists.items() if len(values) == paths}

    def _count_paths(self, rows: Array, per_path: Mapping[str, Array]) -> int:
        if "paths" in self.options:
            return self.options["paths"]
        if per_path:
            return len(next(iter(per_path.values())))
        is_random = self.problem.diffusion is not None and not has_rows(self.problem.start)
        return DEFAULT_PATHS if is_random and rows.ndim > 1 else len(rows)

    def _read_rows(self, rows: Array, per_path: Mapping[str, Array]) -> Reading:
        start = _broadcast(rows, self._count_paths(rows, per_path))
        probe = Probe(start, span(self.options))
        noises = self.noises or self._count_noises(probe, per_path)
        drift, diffusion = self._bind(start, per_path, noises)
        use = self._use(drift, probe)
        if isinstance(diffusion, Batched):
            diffusion = self._use(diffusion, probe)
        observers = {
            name: self._bound(function, name, (), per_path).path_by_path()
            for name, function in self.problem.observe.items()
        }
        names = None
        is_as_traced = self._is_one_system() or isinstance(use.function, PathByPath) or observers
        if is_as_traced and start.ndim == 2 and not is_tensor(start):
            given = self.problem.start
            names = list(given) if isinstance(given, Mapping) else state_names(start.shape[1])
        return Reading(start, use, diffusion, noises, observers, names)

    def _is_one_system(self) -> bool:
        """Whether the start has no axis of paths that a function could have been written for."""
        return isinstance(self.problem.start, Mapping) or np.ndim(self.problem.start) < 2

    def _bind(self, start: Array, per_path: Mapping[str, Array], noises: int | None) -> tuple[Batched, Any]:
        """The drift and the diffusion, with their parameters."""
        shape = tuple(start.shape[1:])
        diffusion = self.problem.diffusion
        if callable(diffusion):
            diffusion = self._bound(diffusion, "diffusion", (*shape, noises) if noises else shape, per_path)
        return self._bound(self.problem.model, "drift", shape, per_path), diffusion

    def _bound(
        self, function: Callable[..., Any], what: str, shape: tuple[int, ...], per_path: Mapping[str, Array]
    ) -> Batched:
        names = [name for name in self.params if takes(function, name)]
        shared = {name: self.params[name] for name in names if name not in per_path}
        return Batched(function, what, shape, shared, {name: per_path[name] for name in names if name in per_path})

    def _count_noises(self, probe: Probe, per_path: Mapping[str, Array]) -> int | None:
        """The columns of a diffusion matrix that is constant or is written for one path."""
        diffusion = self.problem.diffusion
        start = probe.start
        if start.ndim != 2 or diffusion is None:
            return None
        if not callable(diffusion):
            return len(diffusion[0]) if np.ndim(diffusion) == 2 else None
        if self._is_batch(start):
            return None
        function = self._bound(diffusion, "diffusion", (start.shape[1],), per_path)
        arrays = library(start, function)
        try:
            with arrays.working():
                t = arrays.array(probe.span.start)[()]
                shape = np.shape(function.path_by_path().on_path(t, start[:1] + 0, 0))
        except Exception:  # it is written for a batch
            return None
        is_matrix = len(shape) == 2 and shape[0] == start.shape[1] and shape != (1, 1)
        if is_matrix and shape == start.shape and self.form != "path" and not self._is_one_system():
            # With as many paths as states, it could as well hold a strength for each path and state.
            drift = self._bound(self.problem.model, "drift", shape[1:], per_path)
            if not probe.error(function) and not isinstance(self._use(drift, probe).function, PathByPath):
                raise Ambiguous("diffusion")
        return shape[1] if is_matrix else None

    def _is_batch(self, start: Array) -> bool:
        """Whether the functions are taken to be written for a batch, with no trial on one path."""
        if isinstance(self.form, str):
            return self.form == "batch"
        if start.ndim != 2:
            return True
        # Only on a square tensor could a function for one path run and give another equation unnoticed.
        return is_tensor(start) and not self._is_one_system() and not start.shape[0] == start.shape[1] > 1

    def _use(self, function: Batched, probe: Probe) -> Use:
        start = probe.start
        by_path = function.path_by_path()
        if self.form == "path":
            return Use(by_path)
        is_batch = self._is_batch(start)
        needs_trials = self._is_adaptive or self.will_split or function.per_path
        if not has_values(start) or (is_batch and not needs_trials):
            return Use(function.with_columns(start.ndim), can_be_split=False)

        few = probe.of_another_size()
        path_error = None if is_batch else few.error(by_path)
        takes_one_path = not is_batch and path_error is None
        if takes_one_path and len(start) == 1 and self._is_one_system():
            return Use(by_path)
        batched = next((each for each in function.variants(start.ndim) if not few.error(each)), None)
        if batched and takes_one_path:
            return self._use_either(batched, by_path, few)
        if batched:
            return self._use_batched(batched, few)
        if takes_one_path:
            return Use(by_path)
        return self._use_at_full_size(function, probe, path_error)

    def _use_at_full_size(self, function: Batched, probe: Probe, path_error: Exception | None) -> Use:
        """The last resort: the function may hold an array of its own with a row for each path."""
        if path_error:
            whole = function.with_whole_parameters().path_by_path()
            could_fit_by_chance = self._is_one_system() and len(probe.start) in (1, probe.start.shape[1])
            if could_fit_by_chance or not probe.of_another_size().error(whole):
                raise path_error
        errors = []
        for variant in reversed(function.variants(probe.start.ndim)):
            if (error := probe.error(variant)) is None:
                return self._use_batched(variant, probe)
            errors.append(error)
        # Report the failure of the form that it seems to be written in.
        seems_batched = isinstance(path_error, IndexError) or isinstance(errors[0], WrongShape)
        if path_error is None or (seems_batched and not self._is_one_system()):
            raise errors[0]
        raise path_error

    def _use_batched(self, function: Batched, probe: Probe) -> Use:
        if not (self._is_adaptive or self.will_split):
            return Use(function, can_be_split=False)
        interacts = len(probe.start) > 1 and not probe.keeps_apart(function, 0)
        takes_any_rows = probe.paths is not None
        can_be_split = self.will_split and takes_any_rows and not interacts and probe.ignores_order(function)
        takes_times = not self._is_adaptive or probe.error(function, with_times=True) is None
        return Use(function, interacts, can_be_split, takes_times)

    def _use_either(self, batched: Batched, by_path: PathByPath, probe: Probe) -> Use:
        """For a function that runs both on a batch and on one path."""
        if probe.takes_rows_for_numbers(batched) and not probe.takes_rows_for_numbers(by_path):
            return Use(by_path)
        if probe.agree(batched, by_path, self._is_adaptive):
            return Use(batched)
        needs_scalar_time = self._is_adaptive and probe.agree(batched, by_path)
        if self._is_one_system() or needs_scalar_time:
            return Use(by_path)
        if probe.keeps_apart(batched, 0) or not probe.is_repeatable(batched):
            return self._use_batched(batched, probe)
        if len(probe.start) == 1 and Probe(probe.start, probe.span).agree(batched, by_path):
            return Use(batched)
        # It mixes rows. Paths that act on each other are alike, and a state acts on the same state of the others.
        rows_are_alike = probe.ignores_order(batched)
        states_stay_apart = probe.keeps_apart(batched, 1)
        if rows_are_alike and states_stay_apart:
            return self._use_batched(batched, probe)
        if not rows_are_alike and not states_stay_apart:
            return Use(by_path)
        raise Ambiguous(batched.what)


def _broadcast(rows: Array, paths: int) -> Array:
    if len(rows) not in (1, paths) or paths == 0:
        raise ValueError(
            f"there are {len(rows)} starting rows for {paths} paths\nhelp: give one for each path, or one for all"
        )
    return namespace(rows).broadcast_to(rows, (paths, *rows.shape[1:]))
