"""Imports run one way, in the package and in its native half."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python_imports(file):
    """The package's files that this one imports, wherever in it that happens."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                module = base / name.name if base.is_dir() else base
                is_module = module.name == "_native" or module.with_suffix(".py").exists()
                yield module.with_suffix(".py") if is_module else base / "__init__.py"


def rust_imports(file):
    for names in re.findall(r"crate::(\w+|\{[^}]*\})", file.read_text(encoding="utf-8")):
        yield from (file.with_name(f"{name}.rs") for name in re.findall(r"\w+", names))


def order(files, imports):
    """Raises an error that names a circle, if there is one."""
    graph = {file: set(imports(file)) for file in files}
    return [file.stem for file in graphlib.TopologicalSorter(graph).static_order()]


def test_the_package_has_no_circle():
    names = order((ROOT / "python/itoflow").rglob("*.py"), python_imports)
    assert names.index("_native") < names.index("recording") < names.index("_solve")


def test_the_bindings_have_no_circle():
    names = order((ROOT / "crates/python/src").glob("*.rs"), rust_imports)
    assert names.index("errors") < names.index("flows") < names.index("diffusion")
