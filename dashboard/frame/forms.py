"""Buttons that send their form's fields to the server, and the one callback that answers them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, Output, State, ctx, html, no_update, set_props

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.fields import DRAFT, Field, action, in_id
from dashboard.frame.messages import worded
from dashboard.frame.numbers import read_number
from dashboard.frame.page import ADDRESS, GO_TO, REDRAW
from dashboard.frame.selection import Selection
from dashboard.ui.components import Children, as_button, attributes, icon
from pipeline.core.errors import InputError
from pipeline.workspace.members import Role


@dataclass(frozen=True)
class Submission:
    """A press of a form's button. `sent["name"]` is a field's value, and `sent["draft"]` the page's draft."""

    app: AppContext
    address: str
    role: Role
    press: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return "" if self.fields.get(name) is None else self.fields[name]

    def number(self, name: str, label: str) -> float | None:
        return read_number(self[name], label)

    @cached_property
    def context(self) -> PageContext:
        """The page's project, if the visitor has the form's role in it."""
        return self.app.at(self.address, self.role)


@dataclass(frozen=True)
class Say:
    """An answer that leaves the page as it is."""

    news: Children


Handler = Callable[[Submission], str | Say | None]


@dataclass(frozen=True)
class Form:
    name: str
    role: Role
    """What it takes to change the page's project with this form."""

    def field(self, name: str, value: object = None) -> Field:
        return Field(value, in_id(name), form=self.name)

    def carried(self, name: str, value: str) -> dmc.TextInput:
        """Return a hidden field, for the id of what the form was drawn for."""
        return dmc.TextInput(**self.field(name, value).control(), display="none")

    def button(self, label: Children, press: str = "", look: str = "", *, asks: str = "", **props: Any) -> html.Button:
        """`press` tells the handler which button it was. With `asks`, the user must first confirm that question, on a
        button that repeats its first word."""
        checks = attributes(data_form=self.name, data_asks=asks, data_verb=asks.partition(" ")[0])
        return action(label, look, id={"form": self.name, "press": press}, **checks, **props)

    def remover(self, name: str, press: str, asks: str) -> html.Button:
        return self.button(icon("close"), press, "quiet", asks=asks, **attributes(aria_label=name))

    def answer(self, *meanwhile: Children) -> html.Div:
        """Return the place where a refusal appears."""
        return html.Div(list(meanwhile), id={"answer": self.name}, className="answer", **attributes(aria_live="polite"))

    def handle(self, dash: Dash, app: AppContext, handler: Handler) -> None:
        """Call the handler on a press, then draw the address that it returns, or this one again."""

        @dash.callback(
            Output({"answer": self.name}, "children"),
            Input({"form": self.name, "press": ALL}, "n_clicks"),
            State({"form": self.name, "field": ALL}, "value"),
            State(DRAFT, "data", allow_optional=True),
            State(ADDRESS, "data"),
            prevent_initial_call=True,
        )
        def pressed(_clicks: list[int | None], _values: list[Any], draft: str | None, address: str) -> Children:
            if not ctx.triggered or not ctx.triggered[0]["value"]:  # The buttons have only been drawn.
                return no_update
            fields = {unquote(one["id"]["field"]): one.get("value") for one in ctx.states_list[0]} | {DRAFT: draft}
            try:
                outcome = handler(Submission(app, address, self.role, ctx.triggered_id["press"], fields))
            except InputError as error:
                return html.P(worded(error), className="toned worse", role="alert")
            if isinstance(outcome, Say):
                return html.Div(outcome.news, role="status")
            set_props(GO_TO, {"data": outcome or _again(app, address)})
            return None


def _again(app: AppContext, address: str) -> str:
    """Return the way to a page as it is now. Its project may have been renamed since it was drawn."""
    shown = Selection.parse(address)
    with suppress(InputError):
        if shown.project_id and (now := app.open(shown).selection).project != shown.project:
            return now.link()
    return REDRAW


def handling(handlers: dict[Form, Handler]) -> Callable[[Dash, AppContext], None]:
    """Return the `register` of a page whose only callbacks are forms."""

    def register(dash: Dash, app: AppContext) -> None:
        for form, handler in handlers.items():
            form.handle(dash, app, handler)

    return register


def popover(label: Children, *children: Children, width: int = 300, position: Any = "bottom-end") -> dmc.Popover:
    body = dmc.PopoverDropdown(html.Div(list(children), className="form"))
    parts = [dmc.PopoverTarget(label, boxWrapperProps=as_button()), body]
    return dmc.Popover(parts, width=width, position=position, shadow="md", trapFocus=True, keepMounted=True)
