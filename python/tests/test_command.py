"""The package's `itoflow` script as a process."""

import signal
import subprocess
import sys
import time

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["INT", "HUP"])
@pytest.mark.parametrize("is_ignored", [True, False])
def test_a_signal_ends_the_command_unless_its_caller_ignores_it(tmp_path, name, is_ignored):
    number = getattr(signal, f"SIG{name}")
    words = ["run", "x' = 0", "--to", "1", "--start", "/dev/stdin", "--plot", tmp_path / "a.svg"]
    earlier = signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)
    try:
        run = subprocess.Popen([sys.executable, "-m", "itoflow", *words], stdin=subprocess.PIPE)
    finally:
        signal.signal(number, earlier)
    with run:
        # Once it has reserved the picture's file, it waits for its start.
        while run.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.01)
        run.send_signal(number)
        if is_ignored:
            time.sleep(0.1)
            run.communicate(b"1\n")
        assert run.wait(30) == (0 if is_ignored else 1)
    assert [path.name for path in tmp_path.iterdir()] == (["a.svg"] if is_ignored else [])
