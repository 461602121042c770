"""What all of Today's tabs share: the heading, the choice of a team or an owner, and the tabs themselves."""

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.selection import CHANGES
from dashboard.pages.panels.filter_bar import chosen_values, filter_bar, link_with
from dashboard.pages.today import saved_views
from dashboard.pages.today.address import SECTIONS, TodayAddress, ask
from dashboard.ui.components import Children, menu, switch
from dashboard.ui.day_words import tab_meanings, tab_names
from pipeline.analysis.cases import ATTRIBUTE
from pipeline.analysis.day_list import DayList

HIDDEN_IF_EMPTY = ("later", "next", "snoozed")


def heading(context: PageContext, day: DayList) -> html.Header:
    has_views = context.selection.path != CHANGES
    controls = [_team_menu(context, day), _owner_menu(context, day), has_views and saved_views.controls(context)]
    parts = [html.H1("Today"), html.Div(list(filter(None, controls)), className="controls"), filter_bar(context)]
    return html.Header(parts, className="heading")


def tabs(context: PageContext, day: DayList) -> html.Nav:
    address, counts = TodayAddress.of(context.selection), ask(context, day, DayList.counts)
    chosen = "changes" if address.path == CHANGES else address.shown
    names = {
        tab: f"{name} ({size:,})"
        for tab, name in tab_names(context.kpi, also=chosen).items()
        if (size := count(counts, tab)) or tab == chosen or tab not in HIDDEN_IF_EMPTY
    }

    def link(tab: str) -> str:
        return address.link(path=CHANGES, page=1) if tab == "changes" else address.link_to_tab(tab)

    return switch("Lists", names | {"changes": "Changes"}, chosen, link, tab_meanings(day), look="tabs days")


def count(counts: pd.DataFrame, tab: str) -> int:
    return sum(size for section, size in counts["cases"].items() if section in SECTIONS[tab])


def _team_menu(context: PageContext, day: DayList) -> Children:
    """A team is an ordinary filter, so it stays chosen on the other pages."""
    if not (column := day.columns.team):
        return None
    selection, field = context.selection, ATTRIBUTE + column
    filters = context.app.at(link_with(selection, field, [])).selection.filters
    teams = ask(context, day.narrowed(filters, day.owner), DayList.loads, "team")

    def name(team: str) -> str:
        return context.names.value(column, team) or "No team"

    links = [(f"{name(team)} ({listed})", link_with(selection, field, [team])) for team, listed in teams.items()]
    label = ", ".join(map(name, chosen_values(selection, field))) or "All teams"
    return menu(label, [("All teams", link_with(selection, field, [])), *links], name="team")


def _owner_menu(context: PageContext, day: DayList) -> Children:
    if not day.has_owners and day.owner is None:
        return None
    address = TodayAddress.of(context.selection)
    owners = ask(context, day.narrowed(address.filters, None), DayList.loads, "owner")

    def name(owner: str) -> str:
        return owner_name(context, day, owner) or "No owner"

    links = [(f"{name(owner)} ({listed})", address.link_to_owner(owner)) for owner, listed in owners.items()]
    label = "All owners" if day.owner is None else name(day.owner)
    return menu(label, [("All owners", address.link_to_owner(None)), *links], name="owner")


def owner_name(context: PageContext, day: DayList, owner: str) -> str:
    return context.names.value(day.columns.owner, owner) if day.columns.owner else owner
