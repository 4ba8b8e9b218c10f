"""Tells the native code of forks and of the exit. `crates/python/src/process.rs` says why."""

import atexit
import os

from . import _native

atexit.register(_native.before_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork_in_parent,
        after_in_child=_native.after_fork_in_child,
    )
