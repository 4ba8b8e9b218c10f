"""Runs every example in the manual. Rust's are doctests."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)
    commands = [code.replace("cargo run --release --", "itoflow") for kind, code in blocks if kind == "sh"]
    commands += [f"itoflow run {shlex.quote(code)} --to 1 --steps 10" for kind, code in blocks if kind == "sde"]
    # Only output, and the command that needs a GPU, may go unrun.
    assert {kind for kind, _ in blocks} <= {"sh", "sde", "python", "rust", "text", "json", "console"}
    script = "\n".join([f'itoflow() {{ "{sys.executable}" -m itoflow "$@"; }}', *commands])
    (tmp_path / "page.py").write_text("\n".join(code for kind, code in blocks if kind == "python"))
    for command in (["bash", "-ec", script], [sys.executable, "page.py"]):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
