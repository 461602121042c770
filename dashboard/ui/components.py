"""The small pieces that pages are made of. Their looks are in assets/."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import html

Children = Any

MANY_COLUMNS = 6


def attributes(**values: object) -> dict[str, Any]:
    """Return HTML attributes whose names Python cannot spell: aria_label becomes aria-label."""
    return {name.replace("_", "-"): value for name, value in values.items() if value not in (None, "")}


def tip(text: str) -> dict[str, Any]:
    """Return the attribute that gives any element a tooltip, on hover and on focus."""
    return attributes(data_tip=text)


def icon(name: str) -> html.Span:
    return html.Span(className="icon", style={"maskImage": f"url(/assets/icons/{name}.svg)"})


def hint(text: str) -> html.Span | None:
    if not text:
        return None
    return html.Span("?", className="hint", tabIndex=0, role="note", **attributes(aria_label=text), **tip(text))


def opening(answer: Children, *more: Children, note: Children = None) -> html.Div:
    """Return a page's answer in a sentence, to stand under its heading. `more` goes on in a quieter voice, and the note
    says what the figures cover. Each is a text, or a list of texts and links."""
    lines = [html.P(line) for line in (answer, *more) if line]
    return html.Div([*lines, html.P(note, className="note")] if note else lines, id="opening")


def card(title: str, *children: Children, help: str = "", controls: Children = None, **props: Any) -> html.Section:
    head = html.Header([html.H2([title, hint(help)]), html.Div(controls, className="controls")])
    return html.Section([head, *children], className="card", **props)


def tile(title: str, value: Children, note: Children = None, *, help: str = "", **props: Any) -> html.Div:
    parts = [html.H3([title, hint(help)]), html.Div(value, className="value"), html.Div(note, className="note")]
    return html.Div(parts, className="tile", **props)


def empty_state(title: str, advice: Children, *actions: Children) -> html.Div:
    """Say why there is nothing to show, and what to do next."""
    return html.Div([html.H2(title), html.P(advice), html.Div(list(actions), className="controls")], className="empty")


def notice(*children: Children, **props: Any) -> html.Div:
    return html.Div([icon("warning"), html.P(list(children))], className="notice", role="status", **props)


def button(label: Children, href: str | None, *, primary: bool = False, **props: Any) -> html.A:
    """Return a link that looks like a button; without an address it is disabled."""
    disabled = attributes(aria_disabled=None if href else "true")
    return html.A(label, href=href, className="button primary" if primary else "button", **disabled, **props)


def badge(text: str, tone: str = "neutral") -> html.Span:
    """The tones are worse, over, better and neutral."""
    return html.Span(text, className=f"badge {tone}")


def removable_chip(text: str, href: str, verb: str, **props: Any) -> html.A:
    """Return a choice in force, as the link that undoes it."""
    parts = [html.Span(text, className="clipped"), icon("close")]
    return html.A(parts, href=href, className="chip", **attributes(aria_label=f"{verb}: {text}"), **props)


def search_box(name: str, **props: Any) -> dmc.TextInput:
    return dmc.TextInput(
        placeholder=name, leftSection=icon("search"), size="xs", **attributes(aria_label=name), **props
    )


def switch(
    name: str,
    options: Mapping[Any, str],
    chosen: object,
    link: Callable[[Any], str],
    tips: Mapping[Any, str] | None = None,
    look: str = "switch",
) -> html.Nav:
    """Return a row of links of which one is chosen. The other look is "tabs"."""
    links = [
        html.A(
            label,
            href=link(value),
            **attributes(aria_current="true" if value == chosen else None, data_tip=(tips or {}).get(value)),
        )
        for value, label in options.items()
    ]
    return html.Nav(links, className=look, **attributes(aria_label=name))


def as_button(**props: Any) -> dict[str, Any]:
    """Mantine says "expanded" on the box around what opens a menu or a popover, so that box must be the button."""
    return {"component": "button", "type": "button", "className": "button", **props}


def menu(label: Children, links: Iterable[tuple[str, str]], *, name: str, chosen: str = "", **props: Any) -> dmc.Menu:
    """Return a button that opens a list of links, given as (text, address)."""
    items = [
        html.A(
            text,
            href=href,
            role="menuitem",
            **attributes(data_menu_item="true", aria_current="true" if text == chosen else None),
            **props,
        )
        for text, href in links
    ]
    face = [html.Span(label, className="clipped"), icon("down")]
    target = dmc.MenuTarget(face, boxWrapperProps=as_button(**attributes(data_menu=name)))
    return dmc.Menu([target, dmc.MenuDropdown(items, className="menu")], position="bottom-start")


def table(head: Sequence[Children], rows: Sequence[html.Tr], *, stacks: bool = False, **props: Any) -> html.Div:
    """The head is a list of Th, or of plain titles. On a narrow screen the rows of a table that `stacks` become cards,
    as those of any wide list of cases do."""
    titles = [title if isinstance(title, html.Th) else html.Th(title) for title in head]
    stacks |= len(titles) >= MANY_COLUMNS and any(getattr(row, "className", "") == "case" for row in rows)
    if stacks:
        _name_cells(titles, rows)
    whole = html.Table([html.Thead(html.Tr(titles)), html.Tbody(rows)], **props)
    # The keyboard can scroll a wide one.
    return html.Div(whole, className="table stacked" if stacks else "table", tabIndex=0)


def _name_cells(titles: Sequence[Any], rows: Sequence[Any]) -> None:
    """In a card, each cell stands under its column's name."""
    names = [getattr(title.children, "children", title.children) for title in titles]
    for row in rows:
        if isinstance(row.children, list) and len(row.children) == len(names):
            for name, cell in zip(names, row.children, strict=True):
                if isinstance(name, str) and name and getattr(cell, "className", "") != "tick":
                    setattr(cell, "data-name", name)


def figure_head(title: Children, meaning: str = "") -> html.Th:
    """Return the heading of a column of figures."""
    return html.Th(title, className="figure", **tip(meaning))


def page_bounds(page: int, size: int, total: int) -> tuple[int, int]:
    """Return the first row of a page and the row after its last; a page past the end is the last one."""
    first = (max(1, min(page, math.ceil(total / size))) - 1) * size
    return first, min(first + size, total)


def pager(page: int, size: int, total: int, link: Callable[[int], str]) -> html.Nav | None:
    if total <= size:
        return None
    first, stop = page_bounds(page, size, total)
    page, last = first // size + 1, math.ceil(total / size)
    steps = {"First": 1, "Previous": page - 1, "Next": page + 1, "Last": last}
    buttons = [button(name, link(to) if 1 <= to <= last and to != page else None) for name, to in steps.items()]
    position = html.Span(f"{first + 1:,}–{stop:,} of {total:,}")
    return html.Nav([position, *buttons], className="pager", **attributes(aria_label="Pages"))


def facts_list(facts: Mapping[str, Children]) -> html.Dl:
    return html.Dl([html.Div([html.Dt(name), html.Dd(value)]) for name, value in facts.items()], className="facts")
