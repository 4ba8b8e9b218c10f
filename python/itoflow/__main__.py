"""The `itoflow` command."""

import signal
import sys

from . import _native
from ._cuda import load_nvrtc


def main() -> None:
    """Runs the command with this process's arguments, and exits with its status."""
    # Python's own handler would wait for native code to return. A signal that the caller ignores stays ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if any(word.startswith("--device") for word in sys.argv):
        load_nvrtc()
    sys.exit(_native.main(["itoflow", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
