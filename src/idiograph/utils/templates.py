"""Filling in the HTML template that lies beside a module. Whatever users typed stays text."""

import base64
from pathlib import Path
from typing import Any

from idiograph.utils.words import counted


def render(module: str, /, **values: Any) -> str:
    import jinja2  # most answers need no report

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.globals["counted"] = counted
    return environment.from_string(Path(module).with_suffix(".html").read_text("utf-8")).render(values)
