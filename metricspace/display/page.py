"""The frame of a report: one HTML file that fetches nothing and runs nothing."""

import base64
import io
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element

from metricspace.display.markup import element, render
from metricspace.extras import needs_extra

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #202124; background: white; }
main { max-width: 1080px; margin: 2rem auto 4rem; padding: 0 1rem; }
h1 { font-size: 1.7rem; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .5rem; padding-bottom: .2rem; border-bottom: 1px solid #dadce0; }
p { margin: .4rem 0; max-width: 52rem; }
small, .lead { color: #5f6368; }
.lead { font-size: 1.1rem; margin-bottom: 1rem; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 1.5rem; }
.wide { overflow-x: auto; }
.wide td, th { white-space: nowrap; }
img { max-width: 100%; }
table { border-collapse: collapse; margin: .5rem 0; font-variant-numeric: tabular-nums; place-self: start; }
th, td { padding: .15rem 1.2rem .15rem 0; vertical-align: top; }
td { white-space: pre-wrap; overflow-wrap: anywhere; min-width: 4rem; }
thead th { border-bottom: 1px solid #dadce0; }
pre { background: #f6f7f9; padding: .8rem 1rem; white-space: pre-wrap; overflow-wrap: anywhere; }
"""


def page(title: str, lead: str, *parts: Element) -> str:
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", f"{title}: metricspace report"),
        element("style", _STYLE),
    )
    main = element("main", element("h1", title), element("p", lead, class_="lead"), *parts)
    return "<!DOCTYPE html>\n" + render(element("html", head, element("body", main), lang="en"))


def section(title: str, *parts: Element | str) -> Element:
    """A heading and its parts, of which a text is a paragraph."""
    blocks = (element("p", part) if isinstance(part, str) else part for part in parts if part != "")
    return element("section", element("h2", title), *blocks)


def side_by_side(*parts: Element) -> Element:
    return element("div", *parts, class_="pair")


def image(content: bytes, kind: str, description: str) -> Element:
    return element(
        "img", src=f"data:image/{kind};base64,{base64.b64encode(content).decode()}", alt=description
    )


def chart(
    description: str, draw: Callable[..., None], *arguments: Any, inches: tuple[float, float] = (5.4, 3.1)
) -> Element:
    """What `draw(axes, *arguments)` draws, as an image. It leaves pyplot and its figures alone."""
    with needs_extra("plots", "the report"):
        from matplotlib.figure import Figure

    width, height = inches
    figure, file = Figure(inches), io.BytesIO()
    # Fixed margins, since a layout engine would draw everything twice.
    draw(figure.add_axes((0.9 / width, 0.55 / height, 1 - 1.15 / width, 1 - 0.95 / height)), *arguments)
    figure.savefig(file, format="svg", dpi=130, metadata={"Date": None})
    return image(file.getvalue(), "svg+xml", description)
