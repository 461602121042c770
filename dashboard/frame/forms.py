"""Fields and buttons whose values go to the server together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, Output, State, ctx, html, no_update, set_props

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.messages import worded
from dashboard.frame.page import ADDRESS, GO_TO
from dashboard.ui.components import Children, attributes, icon
from pipeline.core.errors import InputError

Fields = dict[str, Any]


@dataclass(frozen=True)
class Say:
    """An answer that leaves the page as it is."""

    text: str


@dataclass(frozen=True)
class Form:
    name: str

    def id(self, field: str) -> dict[str, str]:
        return {"form": self.name, "field": field}

    def text(self, field: str, label: str, **props: Any) -> dmc.TextInput:
        return dmc.TextInput(id=self.id(field), label=label, size="xs", **{"value": "", **props})

    def password(self, field: str, label: str, kind: str = "new-password") -> dmc.PasswordInput:
        return dmc.PasswordInput(id=self.id(field), label=label, size="xs", value="", autoComplete=kind)

    def number(self, field: str, label: str, value: Any = None, **props: Any) -> dmc.NumberInput:
        # With None, a field that is drawn again would go on showing what was typed in it.
        props["value"] = "" if value is None else value
        return dmc.NumberInput(id=self.id(field), label=label, size="xs", hideControls=True, **props)

    def select(self, field: str, label: str, options: dict[str, str], **props: Any) -> dmc.Select:
        data = [{"value": value, "label": text} for value, text in options.items()]
        usual = {"searchable": len(data) > 8, "allowDeselect": False, "nothingFoundMessage": "No such value"}
        return dmc.Select(id=self.id(field), label=label, data=data, size="xs", **(usual | props))

    def button(self, label: Children, press: str = "", look: str = "", **props: Any) -> html.Button:
        """`press` tells the handler which button it was."""
        return html.Button(label, id={"form": self.name, "press": press}, className=f"button {look}", **props)

    def remover(self, name: str, press: str) -> html.Button:
        return self.button(icon("close"), press, "quiet", **attributes(aria_label=name))

    def answer(self) -> html.Div:
        """Return the place where a refusal appears."""
        return html.Div(id={"answer": self.name}, className="answer", **attributes(aria_live="polite"))

    @property
    def inputs(self) -> tuple[Input, State]:
        """What a callback listens to, so that it can ask what was `submitted`."""
        return Input({"form": self.name, "press": ALL}, "n_clicks"), State({"form": self.name, "field": ALL}, "value")

    def handle(
        self, dash: Dash, app: AppContext, handler: Callable[[PageContext, str, Fields], str | Say | None]
    ) -> None:
        """Call `handler(context, press, fields)` on a press, then draw the address that it returns, or this one."""

        @dash.callback(
            Output({"answer": self.name}, "children"), *self.inputs, State(ADDRESS, "data"), prevent_initial_call=True
        )
        def pressed(_clicks: list[int | None], _values: list[Any], address: str) -> Children:
            if not (sent := submitted()):
                return no_update
            try:
                outcome = handler(app.at(address), *sent)
            except InputError as error:
                return refusal(error)
            if isinstance(outcome, Say):
                return html.P(outcome.text, role="status")
            set_props(GO_TO, {"data": outcome or address})
            return None


def submitted() -> tuple[str, Fields] | None:
    """Return the press and the fields that called a form's callback, or None if its buttons have only been drawn."""
    if not ctx.triggered or not ctx.triggered[0]["value"]:
        return None
    return ctx.triggered_id["press"], {state["id"]["field"]: state.get("value") for state in ctx.states_list[0]}


def refusal(error: InputError) -> html.P:
    return html.P(worded(error), className="toned worse", role="alert")


def number_in(fields: Fields, name: str) -> float | None:
    """An emptied number field holds text."""
    try:
        return float(fields[name])
    except (KeyError, TypeError, ValueError):
        return None


def popover(label: Children, *children: Children, width: int = 300, position: Any = "bottom-end") -> dmc.Popover:
    target = dmc.PopoverTarget(html.Button(label, className="button"))
    body = dmc.PopoverDropdown(html.Div(list(children), className="form"))
    return dmc.Popover([target, body], width=width, position=position, shadow="md", trapFocus=True, keepMounted=True)
