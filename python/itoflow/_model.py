"""Equations, ready to run."""

import functools
import os
from typing import Any

from . import _native
from ._trace import Equations, compile_equations


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> _native.Model:
    return _native.Model(text)


class Model:
    """Equations as text, or a .sde file of them. Making one checks the text; `solve` takes the text itself as well."""

    def __init__(self, source: str | os.PathLike[str] | Equations) -> None:
        if not isinstance(source, Equations):
            source = os.fspath(source)
            if "=" not in source or source.endswith(".sde"):
                source = _native.Model.read_text(source)
        self.source = source
        self._native = compile_equations(source) if isinstance(source, Equations) else _parse(source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.source,)

    def __repr__(self) -> str:
        if isinstance(self.source, str):
            return f"Model({self.source!r})"
        return f"Model(traced, states={self.source.trace.states})"
