"""HTML, built as a tree, so that a user's text can only ever be text."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any
from xml.etree.ElementTree import Element, tostring

_LONGEST = 80


def element(tag: str, *content: Element | str, **attributes: str) -> Element:
    """An element that holds other elements and text. Write `class_` for `class`."""
    node = Element(tag, {name.rstrip("_"): value for name, value in attributes.items()})
    for part in content:
        if not isinstance(part, str):
            node.append(part)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + part
        else:
            node.text = (node.text or "") + part
    return node


def render(node: Element) -> str:
    return tostring(node, encoding="unicode", method="html")


def number(value: Any) -> str:
    """A number for people: whole where it is whole, and else to four digits."""
    if isinstance(value, Integral) or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def shorten(text: str, longest: int = _LONGEST) -> str:
    """The start of a text, with its unprintable characters spelt out."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:longest])
    return shown + "…" * (len(text) > longest)


def cell(value: Any, tag: str = "td") -> Element:
    if isinstance(value, Real) and not isinstance(value, bool):
        return element(tag, number(value), style="text-align:right")
    return element(tag, value if isinstance(value, Element) else str(value), style="text-align:left")


def table(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> Element:
    """Columns under heads, each aligned like its first row."""
    body = [element("tr", *map(cell, row)) for row in rows]
    styles = [first.attrib["style"] for first in body[0]] if body else [""] * len(heads)
    head = (element("th", text, style=style) for text, style in zip(heads, styles, strict=True))
    return element("table", element("thead", element("tr", *head)), element("tbody", *body))


def facts(values: dict[str, str]) -> Element:
    """A row for each name and its value."""
    return element("table", *(element("tr", cell(name, "th"), cell(text)) for name, text in values.items()))
