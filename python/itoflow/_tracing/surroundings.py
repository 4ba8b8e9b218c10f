"""What a function can reach. If a call changes any of it, the function has a memory or draws random numbers."""

import collections
import functools
import itertools
import random
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .tape import Value

_LIBRARIES = sys.stdlib_module_names | {"itoflow", "jax", "numba", "numpy", "pandas", "scipy", "torch"}
_SCALARS = frozenset({bool, int, float, str, type(None), np.float64, np.int64, np.bool_})
_INERT = frozenset({np.ufunc, type(np.sum), types.ModuleType})
_GENERATORS = frozenset({"BitGenerator", "Generator", "RandomState"})
_MOST_VISITED = 1000
_MOST_ITEMS = 200


def is_library(module: str | None) -> bool:
    """Whether the module of this name is left as it is, where a user's is looked into."""
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


class Surroundings(NamedTuple):
    """What was reachable at one moment."""

    values: tuple[Any, ...]
    """Code, the names of types, numbers, texts, small arrays and the sizes of containers. It can be a key."""
    large_arrays: list[np.ndarray]
    generators: list[Any]


def survey(functions: Sequence[Any]) -> Surroundings:
    """Looks through globals, closures, defaults, attributes and containers, nearest first."""
    values: list[Any] = []
    large_arrays = []
    generators = []
    seen: set[int] = set()
    pending = list(functions)
    for value in pending:
        kind = type(value)
        if kind in _SCALARS:
            values.append(value if value == value else "nan")
        elif kind in _INERT:
            values.append(value)
        elif not isinstance(value, Value) and id(value) not in seen and len(seen) < _MOST_VISITED:
            seen.add(id(value))
            values.append(kind.__name__)
            if kind is types.FunctionType:
                values.append(value.__code__)
                pending += _reached_by(value)
            elif isinstance(value, np.ndarray) and value.dtype == object:
                pending += value.flat[:_MOST_ITEMS].tolist()
            elif isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS:
                values.append(value.tobytes())
            elif isinstance(value, np.ndarray):
                large_arrays.append(value)
            elif _is_generator(value):
                generators.append(value)
            else:
                pending += _parts(value)
    return Surroundings(tuple(values), large_arrays, generators)


@functools.lru_cache(maxsize=256)
def _names(code: types.CodeType) -> tuple[str, ...]:
    """The globals and attributes that it mentions, in nested functions too."""
    nested = [name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names(each)]
    return tuple(dict.fromkeys([*code.co_names, *nested]))


def _reached_by(function: types.FunctionType) -> list[Any]:
    names = _names(function.__code__)
    found: list[Any] = [function.__defaults__, function.__kwdefaults__, vars(function) or None]
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:  # the variable has no value yet
            found.append(None)
    if is_library(function.__globals__.get("__name__")):
        return found
    found += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [each for each in found if type(each) is types.ModuleType]
    for module in modules:
        members = vars(module)
        for member in [members[name] for name in names if name in members]:
            if type(member) is not types.ModuleType:
                found.append(member)
            elif member not in modules:
                modules.append(member)
    return found


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return [len(value), *list(value.values())[:_MOST_ITEMS]]
    if isinstance(value, list | tuple | set | collections.deque):
        return [len(value), *itertools.islice(value, _MOST_ITEMS)]
    if isinstance(value, type):
        own = [each for each in value.__mro__ if not is_library(each.__module__)]
        return [part for each in own for name, part in vars(each).items() if name[:2] != "__" or name == "__call__"]
    if isinstance(value, types.MethodType | staticmethod | classmethod | types.BuiltinMethodType):
        return [getattr(value, name, None) for name in ("__name__", "__func__", "__self__")]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, types.GeneratorType):
        return [value.gi_frame.f_lasti, value.gi_frame.f_locals] if value.gi_frame else ()
    if isinstance(value, itertools.count):
        return [repr(value)]
    if hasattr(type(value), "__length_hint__"):
        return [value.__length_hint__()]
    members = vars(type(value)).items()
    slots = [getattr(value, name, None) for name, each in members if type(each) is types.MemberDescriptorType]
    return [type(value), getattr(value, "__dict__", None), *slots]


def _is_generator(value: Any) -> bool:
    # By name, since importing `numpy.random` takes longer than a small run.
    kinds = type(value).__mro__
    return random.Random in kinds or any(
        each.__name__ in _GENERATORS and each.__module__.startswith(("numpy.random", "torch._C")) for each in kinds
    )


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return None if isinstance(generator, random.SystemRandom) else generator.getstate()
    if type(generator).__module__.startswith("torch"):
        return generator.get_state().numpy().tobytes()
    if hasattr(generator, "get_state"):
        return _frozen(generator.get_state(legacy=False))
    return _frozen(getattr(generator, "bit_generator", generator).state)


def _frozen(state: Any) -> Any:
    if isinstance(state, dict):
        return [_frozen(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state


def random_states(generators: Sequence[Any]) -> list[Any]:
    """They are equal until one of the generators draws."""
    return [_state_of(each) for each in generators]


def shared_random_states() -> list[Any]:
    """Those of the whole process, which a library may draw from, and other threads too."""
    states = [random.getstate()]
    if hasattr(numpy_random := sys.modules.get("numpy.random"), "get_state"):
        states.append(_state_of(numpy_random))
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "get_rng_state"):
        states.append(torch.get_rng_state().numpy().tobytes())
    return states


def memory(functions: Sequence[Any]) -> list[Any]:
    """It is equal until something in reach changes. Unlike a survey, it reads large arrays."""
    found = survey(functions)
    return [found.values, *(hash(array.tobytes()) for array in found.large_arrays)]
