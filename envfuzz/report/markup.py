"""HTML as a tree, in which a string can only ever be text."""

from xml.etree.ElementTree import Element

from envfuzz.messages import printable

Content = Element | str | None


def tag(name: str, *contents: Content, **attributes: object) -> Element:
    """`name` may have classes, as in "td.number". `_` in an attribute's name stands for `-`."""
    name, *classes = name.split(".")
    element = Element(name, {k.replace("_", "-"): printable(str(v)) for k, v in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for content in contents:
        if isinstance(content, Element):
            element.append(content)
        elif content and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(content)
        elif content:
            element.text = (element.text or "") + printable(content)
    return element


def table(headings: list[str], rows: list[list[Content]], numbers: range = range(0)) -> Element:
    """The columns in `numbers` are set to the right."""

    def row(cell: str, contents: list[Content]) -> Element:
        cells = (tag(cell + ".number" * (i in numbers), each) for i, each in enumerate(contents))
        return tag("tr", *cells)

    head, body = row("th", [*headings]), (row("td", each) for each in rows)
    return tag("div.card.scrolls", tag("table", tag("thead", head), tag("tbody", *body)))
