"""HTML reports, in one style. Whatever they are given is shown as text."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from emoanim import assets


def render(title: str, template: Path, **values: object) -> bytes:
    body, page = (
        jinja2.Template(path.read_text("utf-8"), autoescape=True)
        for path in (template, assets.PAGE)
    )
    return page.render(title=title, body=Markup(body.render(values))).encode(errors="replace")
