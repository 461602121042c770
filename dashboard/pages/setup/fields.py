"""Form controls. Each names a place in the Draft, where assets/setup.js writes what the user chooses."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Dash, Input, Output, State, dcc, html

from dashboard.pages.setup.draft import Draft
from dashboard.ui.components import Children, attributes, icon

DRAFT = "draft"
"""A store with the text of the Draft, as the form now stands."""


@dataclass(frozen=True)
class Field:
    """A place in a draft and the value there: `Field(draft)["reading"]["timezone"]`."""

    value: Any
    path: str = ""

    def __getitem__(self, key: str | int) -> "Field":
        value = self.value.get(key) if isinstance(self.value, dict) else getattr(self.value, str(key), None)
        # Dash cannot have a dot in an id.
        return Field(value, f"{self.path}/{quote(str(key), safe='').replace('.', '%2E')}")

    def control(self, *, redraws: bool = False, keeps_blank: bool = False) -> dict[str, Any]:
        """Return a control's id and value. An emptied control goes back to its default, unless it `keeps_blank`."""
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        return {"id": {"field": self.path, "redraws": redraws, "keeps_blank": keeps_blank}, "value": value}

    def guessed(self, guess: object) -> "Field":
        return Field(guess if self.value is None else self.value, self.path)

    def becomes(self, value: object) -> dict[str, Any]:
        """Return the attribute of a button that sets this field; None resets it."""
        return {"data-sets": json.dumps([self.path, value])}


def leads_to(step: str) -> dict[str, Any]:
    """Return the attribute of a button that draws a step with the draft as it then stands."""
    return attributes(data_step=step)


def draft_store(draft: Draft) -> dcc.Store:
    return dcc.Store(id=DRAFT, data=draft.text)


def register(app: Dash) -> None:
    app.clientside_callback(
        ClientsideFunction("casecast", "edit"),
        Output(DRAFT, "data"),
        Input({"field": ALL, "redraws": ALL, "keeps_blank": ALL}, "value"),
        State(DRAFT, "data"),
        prevent_initial_call=True,
    )


def select(
    label: str, field: Field, choices: Iterable[str] | Mapping[Any, str], *, optional: bool = False, **props: Any
) -> dmc.Select:
    labels = dict(choices) if isinstance(choices, Mapping) else {name: name for name in choices}
    labels = {field.value: field.value} | labels if field.value and field.value not in labels else labels
    control = field.control(redraws=props.pop("redraws", True), keeps_blank=optional)
    return dmc.Select(
        **control | {"value": _as_text(field.value) or None},
        data=[{"value": _as_text(value), "label": text} for value, text in labels.items()],
        searchable=len(labels) > 8,
        clearable=optional,
        allowDeselect=False,
        **_labelled(label, {"placeholder": "None" if optional else "Choose"} | props),
    )


def select_several(label: str, field: Field, choices: Iterable[str], **props: Any) -> dmc.MultiSelect:
    data = list(dict.fromkeys([*choices, *(field.value or ())]))
    return dmc.MultiSelect(
        **field.control(redraws=props.pop("redraws", False)),
        data=data,
        searchable=True,
        limit=200,
        hidePickedOptions=True,
        **_labelled(label, props),
    )


def tags(label: str, field: Field, suggestions: Iterable[str] = (), **props: Any) -> dmc.TagsInput:
    data = list(dict.fromkeys(suggestions))
    return dmc.TagsInput(**field.control(), data=data, splitChars=[], limit=200, **_labelled(label, props))


def number(label: str, field: Field, **props: Any) -> dmc.NumberInput:
    control = field.control() | {"value": "" if field.value is None else field.value}
    return dmc.NumberInput(**control, hideControls=True, **_labelled(label, {"allowNegative": False} | props))


def text(label: str, field: Field, **props: Any) -> dmc.TextInput:
    return dmc.TextInput(**field.control() | {"value": field.value or ""}, **_labelled(label, props))


def day(label: str, field: Field, **props: Any) -> dmc.DateInput:
    control = field.control() | {"value": field.value and str(field.value)}
    return dmc.DateInput(**control, valueFormat="D MMM YYYY", clearable=True, **_labelled(label, props))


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


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


def _labelled(label: str, props: dict[str, Any]) -> dict[str, Any]:
    if props.pop("unlabelled", False):
        return attributes(aria_label=label) | props
    return {"label": label, "inputWrapperOrder": ["label", "input", "description", "error"]} | props
