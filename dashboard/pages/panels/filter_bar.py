"""The filters in force, and the way to add one. Any page of cases can show it."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import dash_mantine_components as dmc
import numpy as np
import pandas as pd
import pyarrow as pa
from dash import ClientsideFunction, Dash, Input, Output, State, html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import ADDRESS
from dashboard.frame.selection import NO_FILTERS, Selection
from dashboard.ui.components import as_button, icon, removable_chip, tip
from dashboard.ui.kpi_words import words
from pipeline.analysis.cases import ATTRIBUTE, Cases
from pipeline.analysis.filters import write_filter_value
from pipeline.features.keys import label_of

FIELD, VALUE = "filter-field", "filter-value"
LAST_ACTIVITY = "activity"
EMPTY = "(empty)"
MAX_LISTED_NUMBERS = 12
"""A column with more is offered in ranges first."""


def filter_bar(context: PageContext) -> html.Div:
    selection = context.selection
    chips = [
        removable_chip(text, selection.link(**change), "Remove filter", **tip(text))
        for text, change in filters_in_force(context)
    ]
    clear = html.A("Clear all", href=selection.link(**NO_FILTERS)) if len(chips) > 1 else None
    # A new key closes and empties the picker once it has led somewhere.
    picker = html.Div(_picker(context), key=selection.link())
    return html.Div([*chips, clear, picker], className="controls", id="filters")


def register(dash: Dash, app: AppContext) -> None:
    dash.clientside_callback(ClientsideFunction("casecast", "go"), Input(VALUE, "value"), prevent_initial_call=True)

    @dash.callback(
        Output(VALUE, "data"),
        Output(VALUE, "disabled"),
        Input(FIELD, "value"),
        Input(VALUE, "searchValue"),
        State(ADDRESS, "data"),
        prevent_initial_call=True,
    )
    def offer_values(field: str | None, typed: str | None, address: str) -> tuple[list[dict[str, str]], bool]:
        return (value_options(app, app.at(address).selection, field, typed or "") if field else []), not field


def value_options(app: AppContext, selection: Selection, field: str, typed: str) -> list[dict[str, str]]:
    """Return a field's values, each leading to the address that adds it. Those of one field are alternatives, so the
    field's own filter is lifted for the counts."""
    context, attribute = app.at(link_with(selection, field, ())), attribute_of(field)
    values, name = context.ask(Cases.values, attribute, typed), partial(context.names.value, attribute)
    if typed:
        common = context.ask(Cases.values, attribute, "")
        by_name = common.loc[[typed.casefold() in name(value).casefold() for value in common["value"]]]
        values = pd.concat([by_name, values]).drop_duplicates()
    if attribute and context.cases.is_number(attribute) and (typed or len(values) > MAX_LISTED_NUMBERS):
        number = pd.to_numeric(typed.replace(",", ""), errors="coerce")
        values = pd.concat(
            [context.ask(Cases.ranges, attribute, float(number) if np.isfinite(number) else None), values]
        )

    def link(value: str) -> str:
        return link_with(selection, field, dict.fromkeys([*chosen_values(selection, field), value]))

    return [
        {"label": f"{write_filter_value(name(value)) or EMPTY} ({cases:,})", "value": link(value)}
        for value, cases in zip(values["value"], values["cases"], strict=True)
    ]


def filter_fields(context: PageContext) -> dict[str, str]:
    """Return the title of each field that cases can be filtered or grouped by."""
    names = [name for name, kind in context.cases.attribute_types.items() if not pa.types.is_timestamp(kind)]
    return {LAST_ACTIVITY: "Last activity"} | {ATTRIBUTE + name: context.names.column(name) for name in names}


def attribute_of(field: str) -> str | None:
    return None if field == LAST_ACTIVITY else field.removeprefix(ATTRIBUTE)


def chosen_values(selection: Selection, field: str) -> list[str]:
    if field == LAST_ACTIVITY:
        return list(selection.activity)
    return [value for name, value in selection.pairs if name == attribute_of(field)]


def link_with(selection: Selection, field: str, values: Iterable[str]) -> str:
    """Return the address at which a field's filter has just these values."""
    if (attribute := attribute_of(field)) is None:
        return selection.link(activity=tuple(values))
    others = [pair for pair in selection.pairs if pair[0] != attribute]
    return selection.link(**_pairs([*others, *((attribute, value) for value in values)]))


def _pairs(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    return {"attribute": tuple(name for name, _ in pairs), "value": tuple(value for _, value in pairs)}


def filters_in_force(context: PageContext) -> list[tuple[str, dict[str, Any]]]:
    """Return each filter in words, with the change that removes it."""
    selection, names = context.selection, context.names
    texts = {
        "influencer": partial(label_of, currency=context.kpi.currency, names=names),
        "activity": lambda activity: f"Last activity is {names.activity(activity)}",
        "label": lambda label: f"Predicted: {context.outcome(label)}",
        "status": words(context.kpi).statuses(context.is_running).get,
    }
    removals: list[tuple[Any, dict[str, Any]]] = [
        (write(value), selection.toggled(name, value))  # type: ignore[operator]
        for name, write in texts.items()
        for value in getattr(selection, name)
    ]
    removals += [
        (
            f"{names.column(name)} is {write_filter_value(names.value(name, value)) or EMPTY}",
            _pairs([pair for pair in selection.pairs if pair != (name, value)]),
        )
        for name, value in selection.pairs
    ]
    return removals + [(f"Case contains {selection.find}", {"find": ""})] * bool(selection.find)


def _picker(context: PageContext) -> dmc.Popover:
    fields = [{"label": title, "value": field} for field, title in filter_fields(context).items()]
    # In a portal, a click on an option would count as one outside the popover, and close it.
    common: dict[str, Any] = {"searchable": True, "comboboxProps": {"withinPortal": False}, "size": "xs"}
    form = [
        dmc.Select(id=FIELD, label="Filter by", placeholder="Choose a column", data=fields, **common),
        dmc.Select(
            id=VALUE,
            label="Value",
            placeholder="Choose or type a value",
            filter={"function": "asOffered"},
            data=[],
            disabled=True,
            nothingFoundMessage="No such value",
            mt="xs",
            **common,
        ),
    ]
    target = dmc.PopoverTarget([icon("filter"), "Add filter"], boxWrapperProps=as_button())
    return dmc.Popover(
        [target, dmc.PopoverDropdown(form)],
        width=300,
        position="bottom-end",
        shadow="md",
        trapFocus=True,
    )
