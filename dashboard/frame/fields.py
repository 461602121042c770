"""The controls of every form. Each shows a Field, which says where its value goes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import quote

import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Dash, Input, Output, State, dcc, html
from pydantic import BaseModel

from dashboard.frame.numbers import write_number
from dashboard.ui.components import Children, attributes, icon

DRAFT = "draft"
"""A store with the JSON of a long form's choices. assets/setup.js writes them there and into the address."""


@dataclass(frozen=True)
class Field:
    """A value and its place: in a `form`, or else in the page's draft, as `Field(draft)["reading"]["timezone"]`."""

    value: Any
    path: str = ""
    form: str = ""

    def __getitem__(self, key: str | int) -> "Field":
        value = self.value.get(key) if isinstance(self.value, dict) else getattr(self.value, str(key), None)
        return Field(value, f"{self.path}/{in_id(key)}")

    def guessed(self, guess: object) -> Self:
        return replace(self, value=guess) if self.value is None else self

    def control(self, *, redraws: bool = False, keeps_blank: bool = False) -> dict[str, Any]:
        """Return a control's id and value. In a draft, an emptied one goes back to its default or `keeps_blank`."""
        kind = {"form": self.form} if self.form else {"redraws": redraws, "keeps_blank": keeps_blank}
        # With None, a control that is drawn again would go on showing what was typed in it.
        value = list(self.value) if isinstance(self.value, tuple) else "" if self.value is None else self.value
        return {"id": {"field": self.path, **kind}, "value": value, "size": "xs" if self.form else "sm"}

    def becomes(self, value: object) -> dict[str, Any]:
        """Return the attribute of a button that sets this field of a draft; None resets it."""
        return {"data-sets": json.dumps([self.path, value])}


def in_id(name: str | int) -> str:
    """Escape a name as in a URL, and its dots too, which Dash cannot have in an id."""
    return quote(str(name), safe="").replace(".", "%2E")


def leads_to(step: str) -> dict[str, Any]:
    """Return the attribute of a button that draws a step with the draft as it then stands."""
    return attributes(data_step=step)


def draft_store(draft: BaseModel) -> dcc.Store:
    return dcc.Store(id=DRAFT, data=draft.model_dump_json(exclude_defaults=True))


def register(dash: Dash) -> None:
    dash.clientside_callback(
        ClientsideFunction("casecast", "edit"),
        Output(DRAFT, "data"),
        Input({"field": ALL, "redraws": ALL, "keeps_blank": ALL}, "value"),
        State(DRAFT, "data"),
        prevent_initial_call=True,
    )


def select(
    label: str, field: Field, choices: Iterable[str] | Mapping[Any, str], *, optional: bool = False, **props: Any
) -> dmc.Select:
    """The choices are names, or labels by value."""
    labels = dict(choices) if isinstance(choices, Mapping) else {name: name for name in choices}
    labels = {field.value: field.value} | labels if field.value and field.value not in labels else labels
    control = field.control(redraws=props.pop("redraws", True), keeps_blank=optional)
    usual = {"placeholder": "None" if optional else "Choose", "searchable": len(labels) > 8}
    return dmc.Select(
        **control | {"value": str(control["value"]) or None},
        data=[{"value": str(value), "label": text} for value, text in labels.items()],
        clearable=optional,
        allowDeselect=False,
        nothingFoundMessage="No such value",
        **_labelled(label, usual | props),
    )


def select_several(label: str, field: Field, choices: Iterable[str], **props: Any) -> dmc.MultiSelect:
    data = list(dict.fromkeys([*choices, *(field.value or ())]))
    control = field.control(redraws=props.pop("redraws", False))
    return dmc.MultiSelect(
        **control, data=data, searchable=True, limit=200, hidePickedOptions=True, **_labelled(label, props)
    )


def tags(label: str, field: Field, suggestions: Iterable[str] = (), **props: Any) -> dmc.TagsInput:
    data = list(dict.fromkeys(suggestions))
    return dmc.TagsInput(**field.control(), data=data, splitChars=[], limit=200, **_labelled(label, props))


def number(label: str, field: Field, **props: Any) -> dmc.TextInput:
    """The server reads the text with `read_number`. A NumberInput would take the comma in 5,000 for a decimal mark."""
    return text(label, replace(field, value=write_number(field.value)), autoComplete="off", **props)


def text(label: str, field: Field, **props: Any) -> dmc.TextInput:
    return dmc.TextInput(**field.control(), **_labelled(label, props))


def suggesting(label: str, field: Field, suggestions: Iterable[str], **props: Any) -> dmc.Autocomplete:
    """Takes any text. The list stays inside a popover, which a click on it would otherwise close."""
    data, inside = list(dict.fromkeys(suggestions)), {"withinPortal": False}
    return dmc.Autocomplete(**field.control(), data=data, limit=20, comboboxProps=inside, **_labelled(label, props))


def lines(label: str, field: Field, **props: Any) -> dmc.Textarea:
    return dmc.Textarea(**field.control(), autosize=True, minRows=2, spellCheck=False, **_labelled(label, props))


def password(label: str, field: Field, kind: str = "new-password", **props: Any) -> dmc.PasswordInput:
    return dmc.PasswordInput(**field.control(), autoComplete=kind, **_labelled(label, props))


def day(label: str, field: Field, **props: Any) -> dmc.DateInput:
    control = field.control() | {"value": field.value and str(field.value)}
    return dmc.DateInput(**control, valueFormat="D MMM YYYY", clearable=True, **_labelled(label, props))


def time_of_day(label: str, field: Field, **props: Any) -> dmc.TimeInput:
    return dmc.TimeInput(**field.control(), **_labelled(label, props))


def one_of(field: Field, choices: Mapping[str, tuple[str, str]], name: str) -> dmc.RadioGroup:
    """The choices have a label and a description."""
    radios = [dmc.Radio(value=value, label=label, description=more) for value, (label, more) in choices.items()]
    return dmc.RadioGroup(
        html.Div(radios, className="stack"), **field.control(redraws=True), **attributes(aria_label=name)
    )


def action(label: Children, look: str = "", **props: Any) -> html.Button:
    return html.Button(label, className=f"button {look}", **props)


def remover(field: Field, name: str) -> html.Button:
    return action(icon("close"), "quiet", **attributes(aria_label=f"Remove {name}"), **field.becomes(None))


def row(*controls: Children) -> html.Div:
    return html.Div(list(controls), className="fields")


def folded(title: str, *children: Children, is_open: bool = False) -> html.Details:
    return html.Details([html.Summary(title), html.Div(list(children), className="stack")], open=is_open)


def _labelled(label: str, props: dict[str, Any]) -> dict[str, Any]:
    if props.pop("unlabelled", False):
        return attributes(aria_label=label) | props
    return {"label": label, "inputWrapperOrder": ["label", "input", "description", "error"]} | props
