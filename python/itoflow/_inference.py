"""Runs torch modules as for inference, and leaves them as they were.

In training mode dropout makes a field random, and BatchNorm mixes the paths and moves its statistics.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

_lock = threading.RLock()
_threads: list[int] = []
"""One entry for each run in progress. Runs may share a module, so only the last to end restores any."""
_switched: list[Any] = []


def _after_fork() -> None:
    """Only the forking thread lives on, and another may have held the lock."""
    global _lock
    _lock = threading.RLock()
    _threads[:] = [thread for thread in _threads if thread == threading.get_ident()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _switch(module: Any) -> None:
    with _lock:
        for part in module.modules():
            if getattr(part, "training", False):
                part.training = False
                _switched.append(part)


@contextlib.contextmanager
def inference(functions: Sequence[Any]) -> Iterator[None]:
    """Without gradients, and with every module that the functions call in evaluation mode."""
    torch = sys.modules["torch"]
    thread = threading.get_ident()

    def before_forward(module: Any, _: Any) -> None:
        if not torch.compiler.is_compiling() and getattr(module, "training", False) and threading.get_ident() == thread:
            _switch(module)

    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        with _lock:
            _threads.append(thread)
        stack.callback(_restore, thread)
        for function in filter(callable, functions):
            # `__wrapped__` leads through our own wrappers, and `__self__` from `module.forward` to the module.
            function = getattr(function, "__wrapped__", function)
            if isinstance(owner := getattr(function, "__self__", function), torch.nn.Module):
                _switch(owner)
            else:
                # The modules that a closure uses show only when they are called.
                stack.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(before_forward))
        yield


def _restore(thread: int) -> None:
    with _lock:
        _threads.remove(thread)
        while _switched and not _threads:
            _switched.pop().training = True
