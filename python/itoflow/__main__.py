"""The `itoflow` command."""

import signal
import sys

from . import _native
from ._cuda import load_nvrtc


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for the command to return
    if any(word.startswith("--device") for word in sys.argv):
        load_nvrtc()
    sys.exit(_native.main(["itoflow", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
