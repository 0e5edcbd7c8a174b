"""Self-contained HTML pages."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib.figure import Figure


def render_page(template: str | Path, **values: Any) -> bytes:
    """The page of a template, by default beside this file. Every value is escaped."""
    path = (here := Path(__file__).parent) / template
    templates = Environment(loader=FileSystemLoader([path.parent, here]), autoescape=True)
    return templates.get_template(path.name).render(**values).encode(errors="replace")


def data_url(content: bytes, kind: str) -> str:
    """An image as the source of an ``img``."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def inline(figure: Figure) -> str:
    """A figure as the source of an ``img``."""
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return data_url(picture.getvalue(), "png")
