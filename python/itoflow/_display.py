"""Results that read well in a terminal and show themselves in a notebook."""

import html
import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _native

FileName = str | os.PathLike[str]


class Record(dict[str, Any]):
    """A dictionary whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no {name!r} here, only {', '.join(self)}") from None


def records(text: str) -> Any:
    return json.loads(text, object_hook=Record)


class Figure:
    """It shows in a notebook. `save` writes .png, .svg or, for a run, an animated .gif."""

    def __init__(self, draw: Callable[[str], bytes]) -> None:
        self._draw = draw

    def save(self, path: FileName) -> None:
        _native.Document.write(path, self._draw(Path(path).suffix[1:].lower()))

    def _repr_png_(self) -> bytes:
        return self._draw("png")


class Finding(Record):
    """The keys of the command's JSON, as attributes too. It prints as the command's tables."""

    def __init__(self, document: _native.Document) -> None:
        super().__init__(records(document.json))
        self._text = document.text
        self._html = document.html
        self._figure = document.figure
        for message in self.get("warnings", []):
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # A frame keeps the page's style out of the notebook.
        return f'<iframe srcdoc="{html.escape(self._html)}" style="width: 100%; height: 40em; border: 0"></iframe>'

    def save(self, path: FileName) -> None:
        """Writes a self-contained .html page, or .json."""
        kind = Path(path).suffix.lower()
        if kind not in (".html", ".json"):
            raise ValueError(f"the name {path} does not say which format to write\nhelp: end it in .html or .json")
        text = self._html if kind == ".html" else json.dumps(self, default=lambda array: array.tolist())
        _native.Document.write(path, text.encode())

    def plot(self) -> Figure:
        """Errors against their cost."""

        def draw(kind: str) -> bytes:
            if self._figure is None or kind not in ("png", "svg"):
                raise ValueError("there is no such figure\nhelp: an audit or a convergence study has a .png and a .svg")
            png, svg = self._figure
            return png if kind == "png" else svg.encode()

        return Figure(draw)
